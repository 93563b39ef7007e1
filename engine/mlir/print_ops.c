/* Printing ops, blocks and regions. */
#include <string.h>

#include "engine/mlir/print.h"

enum { INDENT = 2, LONGEST_LINE = 64 << 20 };

typedef struct {
  td_printer printer;
  size_t *numbers; /* of the values, by id */
  size_t result_count, argument_count;
} op_printer;

static bool has_label(const td_region *region, const td_block *block) {
  return block->arguments.count || region->blocks.count > 1 || !block->ops.count;
}

static void start_line(td_printer *printer, size_t level) {
  printer->room = LONGEST_LINE;
  td_print(printer, "%*s", (int)(level * INDENT), "");
}

static void print_value(op_printer *p, const td_value *value) {
  td_print(&p->printer, "%%%s%zu", value->op ? "" : "arg", p->numbers[value->id]);
}

static void print_values(op_printer *p, const td_values *values) {
  for (size_t i = 0; i < values->count; i++) {
    td_print(&p->printer, "%s", i ? ", " : "");
    print_value(p, values->items[i]);
  }
}

static void print_types_of(td_printer *printer, const td_values *values, bool in_parentheses) {
  td_print(printer, "%s", in_parentheses ? "(" : "");
  for (size_t i = 0; i < values->count; i++) {
    td_print(printer, "%s", i ? ", " : "");
    td_print_type(printer, values->items[i]->type);
  }
  td_print(printer, "%s", in_parentheses ? ")" : "");
}

static void print_label(op_printer *p, const td_block *block, size_t level) {
  td_printer *printer = &p->printer;
  start_line(printer, level);
  td_print(printer, "^bb%zu%s", block->index, block->arguments.count ? "(" : "");
  for (size_t i = 0; i < block->arguments.count; i++) {
    const td_value *argument = block->arguments.items[i];
    p->numbers[argument->id] = p->argument_count++;
    td_print(printer, "%s", i ? ", " : "");
    print_value(p, argument);
    td_print(printer, ": ");
    td_print_type(printer, argument->type);
    if (td_attr_text(argument->loc)) {
      td_print(printer, " ");
      td_print_attribute(printer, argument->loc);
    }
  }
  td_print(printer, "%s:\n", block->arguments.count ? ")" : "");
}

static void print_block(op_printer *p, const td_block *block, size_t level);

/* The names of a region's values are free again after it, so each function starts from %0. */
static void print_region(op_printer *p, const td_region *region, size_t level) {
  size_t result_count = p->result_count, argument_count = p->argument_count;
  td_print(&p->printer, "{\n");
  for (size_t i = 0; i < region->blocks.count; i++) {
    if (has_label(region, region->blocks.items[i]))
      print_label(p, region->blocks.items[i], level);
    print_block(p, region->blocks.items[i], level + 1);
  }
  start_line(&p->printer, level);
  td_print(&p->printer, "}");
  p->result_count = result_count;
  p->argument_count = argument_count;
}

/* Attributes stand before regions, as properties do, so that a function starts with its name. */
static void print_op(op_printer *p, const td_op *op, size_t level) {
  td_printer *printer = &p->printer;
  start_line(printer, level);
  for (size_t i = 0; i < op->results.count; i++)
    p->numbers[op->results.items[i]->id] = p->result_count++;
  print_values(p, &op->results);
  td_print(printer, "%s", op->results.count ? " = " : "");
  td_print_attribute(
      printer, &(td_attr){.kind = TD_ATTR_STRING, .text = op->name, .length = strlen(op->name)});
  td_print(printer, "(");
  print_values(p, &op->operands);
  td_print(printer, ")");
  for (size_t i = 0; i < op->successors.count; i++)
    td_print(printer, "%s^bb%zu%s", i ? ", " : "[", op->successors.items[i]->index,
             i + 1 == op->successors.count ? "]" : "");
  if (op->attributes.count) {
    td_print(printer, op->regions.count ? " <{" : " {");
    td_print_fields(printer, &op->attributes);
    td_print(printer, op->regions.count ? "}>" : "}");
  }
  for (size_t i = 0; i < op->regions.count; i++) {
    td_print(printer, i ? ", " : " (");
    print_region(p, &op->regions.items[i], level);
  }
  td_print(printer, op->regions.count ? ") : " : " : ");
  print_types_of(printer, &op->operands, true);
  td_print(printer, " -> ");
  print_types_of(printer, &op->results,
                 op->results.count != 1 || op->results.items[0]->type->kind == TD_IR_FUNCTION);
  td_print(printer, "\n");
}

static void print_block(op_printer *p, const td_block *block, size_t level) {
  for (size_t i = 0; i < block->ops.count && !p->printer.has_stopped; i++)
    print_op(p, block->ops.items[i], level);
}

bool td_print_module(const td_module *module, size_t max_elements, FILE *out, td_error *err) {
  td_arena scratch = {0};
  op_printer p = {.printer = {.module = module, .out = out, .max_elements = max_elements},
                  .numbers = TD_NEW(&scratch, size_t, module->value_count, err)};
  bool ok = p.numbers;
  if (ok)
    print_block(&p, &module->top, 0);
  td_arena_free(&scratch);
  if (p.printer.has_stopped && !ferror(out))
    return td_fail_over(
        err, TD_SETTING_MAX_NESTING, TD_LIMIT,
        "an op takes more than %d MiB of text, or its attributes are nested more than "
        "%zu deep",
        LONGEST_LINE >> 20, module->max_nesting);
  return ok;
}

/* Returns the line after the block. */
static uint32_t locate_block(const td_block *block, uint32_t line, uint32_t level) {
  for (size_t i = 0; i < block->ops.count; i++) {
    td_op *op = block->ops.items[i];
    op->location = (td_location){line++, level * INDENT + 1};
    for (size_t j = 0; j < op->regions.count; j++, line++) {
      const td_region *region = &op->regions.items[j];
      for (size_t k = 0; k < region->blocks.count; k++)
        line = locate_block(region->blocks.items[k],
                            line + has_label(region, region->blocks.items[k]), level + 1);
    }
  }
  return line;
}

void td_locate_as_printed(td_module *module) {
  locate_block(&module->top, 1, 0);
}
