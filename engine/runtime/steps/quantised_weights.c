#include "engine/runtime/steps/quantised_weights.h"

#include <math.h>
#include <string.h>

#include "engine/graph/quantised.h"
#include "engine/graph/view.h"
#include "engine/passes/rewrite.h"
#include "engine/runtime/stand_in.h"
#include "engine/runtime/steps/exact_floats.h"

enum { NIBBLE_VALUES = 16 };

/* It ends the blob, where later compiles find it. */
typedef struct {
  char slack[TD_PANEL_SLACK];
  td_code_format format;
} trailer;

/* The codes as bytes, or a parameter in f32 with a row for each group. */
typedef struct {
  td_node *node; /* NULL for a stage that is left out */
  td_view view;
  td_blob *source;
} plane;

typedef struct {
  td_planner *planner;
  td_packed_weights *packed;
  td_quantised found;
  plane planes[TD_PLANE_COUNT];
  char *out;
} packer;

/* ---- Structure ------------------------------------------------------------------------------- */

static const td_quantised_part *part_for(const packer *p, td_weights_plane which) {
  return which == TD_CODES ? &p->found.codes : &p->found.parameters[which];
}

/* Builds the planes in the shape of the weights. Equal weights have equal planes, however their
 * program converts them, so a table and a product can share their panels. */
static td_fingerprint find_planes(packer *p) {
  td_fingerprint key = td_packing_key(p->packed, (td_fingerprint){0});
  for (td_weights_plane which = 0; which < TD_PLANE_COUNT; which++) {
    const td_quantised_part *part = part_for(p, which);
    td_node *node = part->node ? td_build_quantised_part(p->planner->graph, &p->found, part) : NULL;
    p->planes[which].node = node;
    td_fingerprint_add(&key, node ? node->fingerprint.low : 0);
    td_fingerprint_add(&key, node ? node->fingerprint.high : 0);
    td_fingerprint_add(&key, (uint64_t)part->rounds_to << 1 | part->is_negated);
  }
  return key;
}

/* The first term of each group, in f32. */
static td_node *sample_groups(td_graph *graph, td_node *x, size_t group_terms, bool negates) {
  int64_t steps[TD_MAX_RANK];
  for (int axis = 0; axis < x->type.rank; axis++)
    steps[axis] = axis == x->type.rank - 2 ? (int64_t)group_terms : 1;
  x = td_build_slice(graph, x, (int64_t[TD_MAX_RANK]){0}, x->type.dims, steps);
  if (!x)
    return NULL;
  td_viewed viewed = td_as_view(x);
  td_node *wide = td_build_convert(graph, viewed.source, TD_F32);
  if (negates)
    wide = td_build_unary(graph, TD_OP_NEGATE, wide);
  return td_build_view(graph, wide, &x->type, &viewed.view);
}

static bool fold_plane(packer *p, td_weights_plane which) {
  td_graph *graph = p->planner->graph;
  plane *each = &p->planes[which];
  if (!each->node)
    return true;
  each->node = which == TD_CODES ? td_build_code_bytes(graph, each->node)
                                 : sample_groups(graph, each->node, p->packed->format.group_terms,
                                                 part_for(p, which)->is_negated);
  if (!td_graph_ok(graph, p->planner->err))
    return false;
  td_viewed viewed = td_as_view(each->node);
  each->view = viewed.view;
  each->source = td_plan_fold(p->planner, viewed.source);
  return each->source != NULL;
}

/* ---- Values ---------------------------------------------------------------------------------- */

static size_t count_floats(const plane *parameter) {
  return parameter->source->size / sizeof(float);
}

/* Narrows the codes' range to their values, if those fit four bits. */
static td_integer_range measure_codes(const packer *p) {
  enum { BYTES_AT_ONCE = 4096 };
  td_integer_range known = p->found.range;
  if (known.highest - known.lowest < NIBBLE_VALUES)
    return known;
  const td_blob *source = p->planes[TD_CODES].source;
  uint8_t least = UINT8_MAX, most = 0;
  for (size_t first = 0; first < source->size; first += BYTES_AT_ONCE) {
    const uint8_t *bytes = (const uint8_t *)source->data + first;
    for (size_t i = 0; i < td_min(source->size - first, BYTES_AT_ONCE); i++) {
      uint8_t above = (uint8_t)(bytes[i] - (uint8_t)known.lowest);
      least = above < least ? above : least;
      most = above > most ? above : most;
    }
    if (most - least >= NIBBLE_VALUES)
      return known;
  }
  return (td_integer_range){known.lowest + least, known.lowest + most};
}

/* False unless they are all small integers. */
static bool measure_zeros(const plane *zeros, td_integer_range *range) {
  const float *values = zeros->source->data;
  float least = values[0], most = values[0];
  for (size_t i = 0; i < count_floats(zeros); i++) {
    if (!(fabsf(values[i]) <= 2 * TD_LARGEST_CODE) || values[i] != (float)(int)values[i])
      return false;
    least = values[i] < least ? values[i] : least;
    most = values[i] > most ? values[i] : most;
  }
  *range = (td_integer_range){(int64_t)least, (int64_t)most};
  return true;
}

/* One whole zero point for all codes needs no room. False if the program subtracts integers, and
 * that may not give what subtracting floats does. */
static bool describe_zeros(packer *p, td_integer_range codes) {
  td_code_format *format = &p->packed->format;
  plane *zeros = &p->planes[TD_ZERO_POINT];
  td_integer_range range = {0};
  bool are_integers = !zeros->node || measure_zeros(zeros, &range);
  td_integer_range differences = {codes.lowest - range.highest, codes.highest - range.lowest};
  format->has_whole_zeros = are_integers && td_range_is_within(differences, TD_LARGEST_CODE);
  if (!zeros->node)
    return true;
  if (format->has_whole_zeros && range.lowest == range.highest) {
    format->lowest = (float)differences.lowest;
    zeros->node = NULL;
  }
  td_dtype dtype = p->found.parameters[TD_ZERO_POINT].node->type.dtype;
  return td_dtype_is(dtype, TD_FLOAT) ||
         (format->has_whole_zeros && td_range_fits(differences, dtype));
}

/* So far from overflow that the kernels need not look for infinities or NaN. */
static bool are_bounded(const plane *parameter) {
  const float *values = parameter->source->data;
  bool bounded = true;
  for (size_t i = 0; i < count_floats(parameter); i++)
    bounded &= fabsf(values[i]) <= 0x1p50F;
  return bounded;
}

static bool describe_parameters(packer *p) {
  td_code_format *format = &p->packed->format;
  for (td_code_stage stage = 0; stage < TD_STAGE_COUNT; stage++) {
    const plane *each = &p->planes[stage];
    td_code_parameter *parameter = &format->parameters[stage];
    *parameter = (td_code_parameter){.stored_as = TD_F32, .rounds_to = TD_F32};
    if (!each->node)
      continue;
    if (!are_bounded(each))
      return false;
    *parameter =
        (td_code_parameter){.is_present = true,
                            .stored_as = td_narrowest_float(each->source->data, count_floats(each)),
                            .rounds_to = p->found.parameters[stage].rounds_to,
                            .offset = format->header_size};
    format->header_size += td_dtype_size(parameter->stored_as);
  }
  return true;
}

/* Whether the weights fit the format, which it then completes. */
static bool describe_values(packer *p) {
  td_code_format *format = &p->packed->format;
  td_integer_range codes = measure_codes(p);
  format->bits = codes.highest - codes.lowest < NIBBLE_VALUES ? 4 : 8;
  format->lowest = (float)codes.lowest;
  format->lowest_byte = (uint8_t)codes.lowest;
  if (!describe_zeros(p, codes) || !describe_parameters(p))
    return false;
  const plane *scales = &p->planes[TD_SCALE];
  format->can_scale_sums =
      format->has_whole_zeros && !format->parameters[TD_MINIMUM].is_present &&
      format->parameters[TD_SCALE].rounds_to == TD_F32 &&
      (!scales->node || td_are_modest_factors(scales->source->data, count_floats(scales)));
  return true;
}

/* ---- Panels ---------------------------------------------------------------------------------- */

static size_t parameter_offset(const td_code_format *format, td_code_stage stage, size_t width,
                               size_t group, size_t column) {
  const td_code_parameter *parameter = &format->parameters[stage];
  return (group * td_group_size(format) + parameter->offset) * width +
         column * td_dtype_size(parameter->stored_as);
}

/* Of the row of words that holds a term. */
static size_t words_offset(const td_code_format *format, size_t width, size_t term) {
  size_t group = td_quotient(term, format->group_terms);
  return (group * td_group_size(format) +
          td_word_offset(format, term - group * format->group_terms)) *
         width;
}

static void pack_parameter(const td_code_format *format, td_code_stage stage, char *panel,
                           size_t width, const td_matrix *values) {
  for (size_t group = 0; group < values->rows; group++) {
    const float *row = (const float *)values->data + (ptrdiff_t)group * values->row_stride;
    for (size_t column = 0; column < values->columns; column++)
      td_store_exactly(format->parameters[stage].stored_as,
                       panel + parameter_offset(format, stage, width, group, column),
                       row[(ptrdiff_t)column * values->column_stride]);
  }
}

static void pack_codes(const td_code_format *format, char *panel, size_t width, td_matrix codes) {
  size_t bits = format->bits, per_word = TD_WORD_BITS / bits;
  uint8_t lowest = format->lowest_byte;
  for (size_t term = 0; term < codes.rows; term += per_word) {
    char *words = panel + words_offset(format, width, term);
    const uint8_t *first = (const uint8_t *)codes.data + (ptrdiff_t)term * codes.row_stride;
    size_t count = td_min(per_word, codes.rows - term);
    for (size_t column = 0; column < codes.columns; column++, first += codes.column_stride) {
      uint32_t word = 0;
      for (size_t i = count; i-- > 0;)
        word = word << bits | (uint8_t)(first[(ptrdiff_t)i * codes.row_stride] - lowest);
      memcpy(words + column * sizeof word, &word, sizeof word);
    }
  }
}

static void pack_panel(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const packer *p = context;
  const td_packed_weights *packed = p->packed;
  size_t item = task / td_panel_count(packed);
  size_t column = task % td_panel_count(packed) * packed->panel_width;
  size_t width = td_padded_panel_columns(packed, column);
  char *panel = p->out + td_panel_offset(packed, item, column);
  if (width > td_panel_columns(packed, column))
    memset(panel, 0, width * packed->column_size);
  for (td_weights_plane which = 0; which < TD_PLANE_COUNT; which++) {
    const plane *each = &p->planes[which];
    if (!each->node)
      continue;
    td_matrix source =
        td_panel_source(packed, &each->node->type, &each->view, each->source->data, item, column);
    if (which == TD_CODES)
      pack_codes(&packed->format, panel, width, source);
    else
      pack_parameter(&packed->format, (td_code_stage)which, panel, width, &source);
  }
}

static void unpack_codes(const td_code_format *format, const char *panel, size_t width,
                         td_writable_matrix out) {
  uint32_t mask = (1U << format->bits) - 1;
  for (size_t term = 0; term < out.rows; term++) {
    const char *words = panel + words_offset(format, width, term);
    uint8_t *code = (uint8_t *)out.data + (ptrdiff_t)term * out.row_stride;
    size_t shift = term * format->bits % TD_WORD_BITS;
    for (size_t column = 0; column < out.columns; column++, code += out.column_stride) {
      uint32_t word;
      memcpy(&word, words + column * sizeof word, sizeof word);
      *code = (uint8_t)((word >> shift & mask) + format->lowest_byte);
    }
  }
}

void td_unpack_column(uint8_t *out, const td_narrow_block *block, size_t column) {
  td_code_format format = *block->format;
  size_t per_word = TD_WORD_BITS / format.bits;
  uint32_t mask = (1U << format.bits) - 1;
  for (size_t first = 0; first < block->terms; first += per_word) {
    const char *words = block->panel + words_offset(&format, block->width, first);
    uint32_t word;
    memcpy(&word, words + column * sizeof word, sizeof word);
    size_t end = td_min(first + per_word, block->terms);
    for (size_t term = first; term < end; term++, word >>= format.bits)
      out[term] = (uint8_t)((word & mask) + format.lowest_byte);
  }
}

void td_unpack_plane(const td_packed_weights *packed, const char *panel, size_t width,
                     const td_writable_matrix *out) {
  const td_code_format *format = &packed->format;
  if (packed->plane == TD_CODES) {
    unpack_codes(format, panel, width, *out);
    return;
  }
  td_code_stage stage = (td_code_stage)packed->plane;
  for (size_t group = 0; group < out->rows; group++) {
    float *row = (float *)out->data + (ptrdiff_t)group * out->row_stride;
    for (size_t column = 0; column < out->columns; column++)
      row[(ptrdiff_t)column * out->column_stride] =
          (float)td_load_float(format->parameters[stage].stored_as,
                               panel + parameter_offset(format, stage, width, group, column));
  }
}

/* ---- Whole weights --------------------------------------------------------------------------- */

static void set_geometry(td_packed_weights *packed) {
  const td_code_format *format = &packed->format;
  size_t groups = td_divide_up(packed->terms, format->group_terms);
  size_t words = td_divide_up(packed->terms * format->bits, TD_WORD_BITS);
  packed->column_size = groups * format->header_size + words * TD_WORD_SIZE;
  packed->term_step = packed->method->stream ? TD_CODE_SUBTOTAL : 1;
}

static td_blob *pack_planes(packer *p) {
  td_packed_weights *packed = p->packed;
  set_geometry(packed);
  size_t size = td_panel_offset(packed, packed->items, 0);
  td_blob *blob = td_blob_create(size + sizeof(trailer), p->planner->err);
  if (!blob)
    return NULL;
  p->out = blob->data;
  td_pool_for(p->planner->target->pool, packed->items * td_panel_count(packed), pack_panel, p);
  memcpy(p->out + size, &(trailer){.format = packed->format}, sizeof(trailer));
  return blob;
}

static bool offer_planes(const packer *p, td_blob *blob) {
  td_packed_weights packed = *p->packed;
  packed.is_exact_in = TD_F32;
  for (packed.plane = 0; packed.plane < TD_STAGE_COUNT; packed.plane++) {
    td_node *node = p->planes[packed.plane].node;
    if (node && !td_offer_stand_in(p->planner, node, blob, &packed))
      return false;
  }
  const plane *codes = &p->planes[TD_CODES];
  packed.plane = TD_CODES;
  return td_offer_codes(p->planner, codes->node, codes->source, blob, &packed);
}

static bool pack_anew(packer *p, td_fingerprint key, const td_blob **panels) {
  p->packed->format.group_terms = td_find_group_terms(p->planner->graph, &p->found);
  if (!p->packed->format.group_terms)
    return true;
  for (td_weights_plane which = 0; which < TD_PLANE_COUNT; which++)
    if (!fold_plane(p, which))
      return false;
  if (!describe_values(p))
    return true;
  td_blob *blob = td_plan_keep(p->planner, key, pack_planes(p));
  *panels = blob;
  return blob && offer_planes(p, blob);
}

bool td_keep_quantised(td_planner *planner, td_packed_weights *packed, td_node *weights,
                       const td_blob **panels) {
  packer p = {.planner = planner, .packed = packed};
  *panels = NULL;
  if (!td_find_quantised(weights, &p.found))
    return true;
  td_fingerprint key = find_planes(&p);
  if (!td_graph_ok(planner->graph, planner->err))
    return false;
  td_blob *known = td_constants_find(planner->target->constants, key, TD_ANY_SIZE);
  if (known) {
    trailer end;
    memcpy(&end, (const char *)known->data + known->size - sizeof end, sizeof end);
    packed->format = end.format;
    set_geometry(packed);
    *panels = td_plan_keep(planner, key, td_blob_retain(known));
    return *panels != NULL;
  }
  bool ok = pack_anew(&p, key, panels);
  for (td_weights_plane which = 0; which < TD_PLANE_COUNT; which++)
    td_blob_release(p.planes[which].source);
  return ok;
}
