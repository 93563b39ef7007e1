/* Uniformly quantised types. They are spelt out, so that the text reader checks them. */
#include "engine/dialects/encodings/encodings.h"

enum { IS_SIGNED = 1 };

/* head ::= flags storage expressed. Returns whether we have such a type. */
static bool take_head(td_decoder *in, td_dtype *storage, td_quantisation *quantisation) {
  td_dtype_class class = td_take_varint(in) & IS_SIGNED ? TD_SIGNED : TD_UNSIGNED;
  const td_ir_type *stored = td_take_type(in), *expressed = td_take_type(in);
  if (!stored || !expressed || stored->kind != TD_IR_SCALAR || expressed->kind != TD_IR_SCALAR)
    return false;
  quantisation->expressed = expressed->shape.dtype;
  return td_dtype_is(stored->shape.dtype, TD_INTEGER) &&
         td_dtype_find(class, td_dtypes[stored->shape.dtype].bits, storage);
}

#define OTHER_STORAGE "!quant.uniform<...>"

static void spell_other_storage(td_decoder *in, td_printer *printer) {
  in->at = in->end;
  td_print(printer, OTHER_STORAGE);
}

/* per-tensor ::= head scale zero-point lowest highest */
static void spell_per_tensor(td_decoder *in, td_printer *printer, const char *template) {
  (void)template;
  td_dtype storage;
  td_quantisation quantisation = {.axis = -1, .count = 1};
  if (!take_head(in, &storage, &quantisation)) {
    spell_other_storage(in, printer);
    return;
  }
  double scale = td_take_double(in);
  int64_t zero_point = td_take_signed(in);
  quantisation.scales = &scale;
  quantisation.zero_points = &zero_point;
  quantisation.lowest = td_take_signed(in);
  quantisation.highest = td_take_signed(in);
  td_print_quantised(printer, storage, &quantisation);
}

/* per-axis ::= head axis lowest highest count scale* count zero-point* */
static void spell_per_axis(td_decoder *in, td_printer *printer, const char *template) {
  (void)template;
  td_dtype storage;
  td_quantisation quantisation = {0};
  if (!take_head(in, &storage, &quantisation)) {
    spell_other_storage(in, printer);
    return;
  }
  quantisation.axis = (int64_t)td_min(td_take_varint(in), INT64_MAX);
  quantisation.lowest = td_take_signed(in);
  quantisation.highest = td_take_signed(in);

  td_arena scratch = {0};
  size_t count = quantisation.count = td_take_count(in);
  double *scales = TD_NEW(&scratch, double, count, in->err);
  int64_t *zero_points = TD_NEW(&scratch, int64_t, count, in->err);
  for (size_t i = 0; scales && i < count; i++)
    scales[i] = td_take_double(in);
  if (td_take_count(in) != count)
    td_malformed(in, "scales and zero points differ in number");
  for (size_t i = 0; zero_points && i < count; i++)
    zero_points[i] = td_take_signed(in);
  quantisation.scales = scales;
  quantisation.zero_points = zero_points;
  if (td_decoder_ok(in))
    td_print_quantised(printer, storage, &quantisation);
  td_arena_free(&scratch);
}

const td_ir_type *td_decode_quantised(td_decoder *in, const char *template) {
  return td_spell_type(in, spell_per_tensor, template);
}

const td_ir_type *td_decode_quantised_per_axis(td_decoder *in, const char *template) {
  return td_spell_type(in, spell_per_axis, template);
}

static const td_type_encoding types[] = {
    [1] = {"!quant.any<...>", td_decode_opaque_type},
    [2] = {"!quant.any<...>", td_decode_opaque_type},
    [3] = {"!quant.calibrated<...>", td_decode_opaque_type},
    [4] = {.decode = td_decode_quantised},
    [5] = {.decode = td_decode_quantised_per_axis},
    [6] = {OTHER_STORAGE, td_decode_opaque_type},
};

const td_dialect_encoding td_quant_encoding = {"quant", TD_TYPES(types)};
