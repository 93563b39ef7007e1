/* Attributes and types that go through the text reader: those that the file holds as text, and
 * rare binary ones, which are spelt out first. Both readers then agree on them by construction. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/mlir/bytecode/file.h"
#include "engine/mlir/parser.h"

/* The parser fills in its error even where it goes on to recover, so it has one of its own. */
static const void *from_text(td_decoder *in, const char *text, size_t length, bool is_type) {
  if (!text || !td_decoder_ok(in))
    return NULL;
  td_error err;
  td_parser parser = td_parser_start(in->module, text, length, &err);
  parser.depth = in->file->depth;
  const void *term = is_type ? (const void *)td_parse_type(&parser) : td_parse_attribute(&parser);
  if (term && parser.cursor.at < parser.end) {
    td_set_expected(&parser, "nothing more");
    term = NULL;
  }
  td_arena_free(&parser.scratch);
  if (!term) {
    *in->err = err;
    in->err->location = (td_location){0}; /* it was a place in the term, not in the file */
    td_wrap(in->err, "in %.*s", (int)td_min(length, 100), text);
  }
  return term;
}

const td_attr *td_attribute_from_text(td_decoder *in, const char *text, size_t length) {
  return from_text(in, text, length, false);
}

const td_ir_type *td_type_from_text(td_decoder *in, const char *text, size_t length) {
  return from_text(in, text, length, true);
}

const td_ir_type *td_type_named(td_decoder *in, const char *spelling) {
  return td_type_from_text(in, spelling, strlen(spelling));
}

/* ---- Templates ------------------------------------------------------------------------------- */

static void spell_item(td_decoder *in, td_printer *printer, char letter) {
  if (letter == 'a') {
    const td_attr *attr = td_take_attribute(in);
    if (attr)
      td_print_attribute(printer, attr);
  } else if (letter == 't' || letter == 'T') {
    const td_ir_type *type = td_take_type(in);
    if (type)
      td_print_type(printer, type);
  } else if (letter == 'i') {
    td_print(printer, "%" PRId64, td_take_signed(in));
  } else if (letter == '_') {
    td_take_varint(in);
  } else {
    int64_t size = td_take_size(in);
    if (size == TD_DYNAMIC)
      td_print(printer, "?");
    else
      td_print(printer, "%" PRId64, size);
    td_print(printer, "%s", letter == 'x' ? "x" : "");
  }
}

static void spell_template(td_decoder *in, td_printer *printer, const char *template) {
  while (*template) {
    int length = (int)strcspn(template, "%");
    td_print(printer, "%.*s", length, template);
    if (!template[length])
      return;
    char letter = template[length + 1];
    size_t count = strchr("Txd", letter) ? td_take_count(in) : 1;
    for (size_t i = 0; i < count && td_decoder_ok(in); i++) {
      td_print(printer, "%s", i && letter != 'x' ? ", " : "");
      spell_item(in, printer, letter);
    }
    template += length + 2;
  }
}

/* The caller frees the text, which is NULL after a failure. */
static char *spell_out(td_decoder *in, td_spell_fn *spell, const char *template, size_t *length) {
  char *text = NULL;
  size_t room = in->file->allowance;
  td_printer printer = {.module = in->module, .out = open_memstream(&text, length), .room = room};
  if (printer.out)
    spell(in, &printer, template);
  if (!printer.out || fclose(printer.out) != 0)
    td_out_of_memory(in->err);
  if (td_charge_allowance(in, printer.has_stopped ? SIZE_MAX : room - printer.room))
    return text;
  free(text);
  return NULL;
}

const td_ir_type *td_spell_type(td_decoder *in, td_spell_fn *spell, const char *template) {
  size_t length = 0;
  char *text = spell_out(in, spell, template, &length);
  const td_ir_type *type = td_type_from_text(in, text, length);
  free(text);
  return type;
}

const td_ir_type *td_decode_spelt_type(td_decoder *in, const char *template) {
  return td_spell_type(in, spell_template, template);
}

const td_ir_type *td_decode_opaque_type(td_decoder *in, const char *template) {
  in->at = in->end;
  return td_type_named(in, template);
}

const td_attr *td_decode_spelt(td_decoder *in, const td_attr_encoding *row) {
  size_t length = 0;
  char *text = spell_out(in, spell_template, row->detail, &length);
  const td_attr *attr = td_attribute_from_text(in, text, length);
  free(text);
  return attr;
}

const td_attr *td_decode_opaque(td_decoder *in, const td_attr_encoding *row) {
  size_t length = 0;
  char *text = spell_out(in, spell_template, row->detail, &length);
  const td_attr *attr =
      text ? td_make_text(in->module, TD_ATTR_OPAQUE, text, length, in->err) : NULL;
  free(text);
  in->at = in->end;
  return attr;
}
