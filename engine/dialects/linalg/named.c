/* The named contractions, convolutions and pools. Each is a row with a formula for its subscripts.
 *
 * A formula has a word for each operand, with the output last, and a letter for each axis. A letter
 * is a loop. In an input, a capital such as H stands for H * stride + h * dilation. A dash is a
 * scalar.
 */
#include <ctype.h>
#include <string.h>

#include "engine/dialects/linalg/linalg.h"

/* name, operand count, body, how inputs are read unless the op says, formula, attributes */
#define STEPS "strides dilations"
#define PRODUCT(X, name, formula) \
  X(name, 3, multiply_add, TD_AS_SIGNED, formula, "cast indexing_maps")
#define SLIDING(X, name, formula) X(name, 3, multiply_add, TD_AS_SIGNED, formula, STEPS)
#define QUANTISED(X, name, inputs, output, attributes) \
  X(name, 5, multiply_add, TD_AS_SIGNED, inputs " - - " output, attributes)
#define POOL(X, name, body, signedness, formula) \
  X("pooling_" name, 3, body, signedness, formula, STEPS)
#define POOLS(X, layout, formula)                         \
  POOL(X, layout "_sum", pool_sum, TD_AS_SIGNED, formula) \
  POOL(X, layout "_max", pool_max, TD_AS_SIGNED, formula)

/* clang-format off */
#define NAMED_OPS(X)                                                                     \
  PRODUCT(X, "dot",                           "k k -")                                   \
  PRODUCT(X, "matvec",                        "mk k m")                                  \
  PRODUCT(X, "vecmat",                        "k kn n")                                  \
  PRODUCT(X, "matmul",                        "mk kn mn")                                \
  PRODUCT(X, "matmul_transpose_a",            "km kn mn")                                \
  PRODUCT(X, "matmul_transpose_b",            "mk nk mn")                                \
  PRODUCT(X, "mmt4d",                         "mkac nkbc mnab")                          \
  PRODUCT(X, "batch_matvec",                  "bmk bk bm")                               \
  PRODUCT(X, "batch_vecmat",                  "bk bkn bn")                               \
  PRODUCT(X, "batch_matmul",                  "bmk bkn bmn")                             \
  PRODUCT(X, "batch_matmul_transpose_a",      "bkm bkn bmn")                             \
  PRODUCT(X, "batch_matmul_transpose_b",      "bmk bnk bmn")                             \
  PRODUCT(X, "batch_mmt4d",                   "zmkac znkbc zmnab")                       \
  PRODUCT(X, "batch_reduce_matmul",           "bmk bkn mn")                              \
  PRODUCT(X, "contract",                      NULL)                                      \
  SLIDING(X, "conv_1d",                       "W w W")                                   \
  SLIDING(X, "conv_1d_ncw_fcw",               "ncW fcw nfW")                             \
  SLIDING(X, "conv_1d_nwc_wcf",               "nWc wcf nWf")                             \
  SLIDING(X, "conv_2d",                       "HW hw HW")                                \
  SLIDING(X, "conv_2d_nchw_fchw",             "ncHW fchw nfHW")                          \
  SLIDING(X, "conv_2d_ngchw_fgchw",           "ngcHW fgchw ngfHW")                       \
  SLIDING(X, "conv_2d_ngchw_gfchw",           "ngcHW gfchw ngfHW")                       \
  SLIDING(X, "conv_2d_nhwc_fhwc",             "nHWc fhwc nHWf")                          \
  SLIDING(X, "conv_2d_nhwc_hwcf",             "nHWc hwcf nHWf")                          \
  SLIDING(X, "conv_2d_nhwgc_gfhwc",           "nHWgc gfhwc nHWgf")                       \
  SLIDING(X, "conv_3d",                       "DHW dhw DHW")                             \
  SLIDING(X, "conv_3d_ncdhw_fcdhw",           "ncDHW fcdhw nfDHW")                       \
  SLIDING(X, "conv_3d_ndhwc_dhwcf",           "nDHWc dhwcf nDHWf")                       \
  SLIDING(X, "depthwise_conv_1d_ncw_cw",      "ncW cw ncW")                              \
  SLIDING(X, "depthwise_conv_1d_nwc_wc",      "nWc wc nWc")                              \
  SLIDING(X, "depthwise_conv_1d_nwc_wcm",     "nWc wcm nWcm")                            \
  SLIDING(X, "depthwise_conv_2d_nchw_chw",    "ncHW chw ncHW")                           \
  SLIDING(X, "depthwise_conv_2d_nhwc_hwc",    "nHWc hwc nHWc")                           \
  SLIDING(X, "depthwise_conv_2d_nhwc_hwcm",   "nHWc hwcm nHWcm")                         \
  SLIDING(X, "depthwise_conv_3d_ncdhw_cdhw",  "ncDHW cdhw ncDHW")                        \
  SLIDING(X, "depthwise_conv_3d_ndhwc_dhwc",  "nDHWc dhwc nDHWc")                        \
  SLIDING(X, "depthwise_conv_3d_ndhwc_dhwcm", "nDHWc dhwcm nDHWcm")                      \
  QUANTISED(X, "quantized_matmul",              "mk kn", "mn", "")                       \
  QUANTISED(X, "quantized_batch_matmul",        "bmk bkn", "bmn", "")                    \
  QUANTISED(X, "conv_2d_nchw_fchw_q",           "ncHW fchw", "nfHW", STEPS)              \
  QUANTISED(X, "conv_2d_ngchw_gfchw_q",         "ngcHW gfchw", "ngfHW", STEPS)           \
  QUANTISED(X, "conv_2d_nhwc_fhwc_q",           "nHWc fhwc", "nHWf", STEPS)              \
  QUANTISED(X, "conv_2d_nhwc_hwcf_q",           "nHWc hwcf", "nHWf", STEPS)              \
  QUANTISED(X, "conv_2d_nhwgc_gfhwc_q",         "nHWgc gfhwc", "nHWgf", STEPS)           \
  QUANTISED(X, "conv_3d_ndhwc_dhwcf_q",         "nDHWc dhwcf", "nDHWf", STEPS)           \
  QUANTISED(X, "depthwise_conv_2d_nhwc_hwc_q",  "nHWc hwc", "nHWc", STEPS)               \
  QUANTISED(X, "depthwise_conv_2d_nhwc_hwcm_q", "nHWc hwcm", "nHWcm", STEPS)             \
  POOLS(X, "ncw",   "ncW w ncW")                                                         \
  POOLS(X, "nwc",   "nWc w nWc")                                                         \
  POOLS(X, "nchw",  "ncHW hw ncHW")                                                      \
  POOLS(X, "nhwc",  "nHWc hw nHWc")                                                      \
  POOLS(X, "ndhwc", "nDHWc dhw nDHWc")                                                   \
  POOL(X, "nwc_min",           pool_min, TD_AS_SIGNED,   "nWc w nWc")                    \
  POOL(X, "nhwc_min",          pool_min, TD_AS_SIGNED,   "nHWc hw nHWc")                 \
  POOL(X, "ndhwc_min",         pool_min, TD_AS_SIGNED,   "nDHWc dhw nDHWc")              \
  POOL(X, "nwc_max_unsigned",  pool_max, TD_AS_UNSIGNED, "nWc w nWc")                    \
  POOL(X, "nwc_min_unsigned",  pool_min, TD_AS_UNSIGNED, "nWc w nWc")                    \
  POOL(X, "nhwc_max_unsigned", pool_max, TD_AS_UNSIGNED, "nHWc hw nHWc")                 \
  POOL(X, "nhwc_min_unsigned", pool_min, TD_AS_UNSIGNED, "nHWc hw nHWc")                 \
  X("matmul_unsigned", 3, multiply_add, TD_AS_UNSIGNED, "mk kn mn", "")
/* clang-format on */

/* ---- Bodies ---------------------------------------------------------------------------------- */

/* The zero points, if there are any, follow the two inputs. */
static bool multiply_add(td_site *site, td_node *const *elements, td_node **yielded) {
  td_graph *graph = site->graph;
  td_signedness signedness = td_get_cast(site, (td_signedness)site->def->variant);
  td_node *factors[2];
  for (int i = 0; i < 2; i++) {
    factors[i] = td_cast_element(site, elements[i], signedness);
    if (site->operand_count == 5)
      factors[i] = td_combine_pointwise(site, TD_OP_SUBTRACT, factors[i],
                                        td_cast_element(site, elements[2 + i], signedness));
  }
  *yielded = td_build_binary(graph, TD_OP_ADD, elements[site->operand_count - 1],
                             td_combine_pointwise(site, TD_OP_MULTIPLY, factors[0], factors[1]));
  return true;
}

/* The second input only gives the window its size. */
static td_node *pool(td_site *site, td_scalar_op op, td_node *const *elements) {
  td_signedness signedness = (td_signedness)site->def->variant;
  td_node *term = td_cast_element(site, elements[0], signedness);
  return op == TD_OP_ADD ? td_build_binary(site->graph, op, elements[2], term)
                         : td_binary_as(site->graph, op, elements[2], term, signedness);
}

static bool pool_sum(td_site *site, td_node *const *elements, td_node **yielded) {
  *yielded = pool(site, TD_OP_ADD, elements);
  return *yielded != NULL;
}

static bool pool_max(td_site *site, td_node *const *elements, td_node **yielded) {
  *yielded = pool(site, TD_OP_MAX, elements);
  return *yielded != NULL;
}

static bool pool_min(td_site *site, td_node *const *elements, td_node **yielded) {
  *yielded = pool(site, TD_OP_MIN, elements);
  return *yielded != NULL;
}

/* ---- Formulas -------------------------------------------------------------------------------- */

typedef struct {
  char letters[TD_MAX_RANK + 1]; /* of the loops so far */
  int64_t strides[TD_MAX_SPATIAL_RANK], dilations[TD_MAX_SPATIAL_RANK];
} formula_reader;

static int loop_of(formula_reader *reader, char letter) {
  size_t loop = strcspn(reader->letters, (char[]){letter, 0});
  reader->letters[loop] = letter;
  return (int)loop;
}

static bool get_steps(td_site *site, const char *name, int64_t *steps, size_t count) {
  if (!td_get_integers_or(site, name, steps, count, 1))
    return false;
  for (size_t i = 0; i < count; i++)
    if (steps[i] < 1)
      return td_invalid(site, "%s must be positive", name);
  return true;
}

static bool index_by_word(td_structured *op, formula_reader *reader, size_t operand,
                          const char *word) {
  int rank = (int)strcspn(word, " -");
  if (!td_check_rank(op->site, operand, rank))
    return false;
  for (int axis = 0, spatial = 0; axis < rank; axis++) {
    bool slides = isupper(word[axis]) && operand < op->input_count;
    td_add_to_subscript(op, operand, axis, loop_of(reader, word[axis]),
                        slides ? reader->strides[spatial] : 1);
    if (slides)
      td_add_to_subscript(op, operand, axis, loop_of(reader, (char)tolower(word[axis])),
                          reader->dilations[spatial++]);
  }
  return true;
}

/* The output's loops come first. */
static bool index_by_formula(td_structured *op, const char *formula) {
  const char *output = strrchr(formula, ' ') + 1;
  size_t spatial_rank = 0;
  for (const char *letter = output; *letter; letter++)
    spatial_rank += isupper(*letter) != 0;
  formula_reader reader = {0};
  bool ok = (!spatial_rank || (get_steps(op->site, "strides", reader.strides, spatial_rank) &&
                               get_steps(op->site, "dilations", reader.dilations, spatial_rank))) &&
            index_by_word(op, &reader, op->input_count, output);
  for (size_t i = 0; ok && i < op->input_count; i++, formula = strchr(formula, ' ') + 1)
    ok = index_by_word(op, &reader, i, formula);
  return ok;
}

/* ---- The table ------------------------------------------------------------------------------- */

#define AS_DEFINITION(name, operands, body, signedness, formula, names) {body, formula},

static const struct {
  td_body_fn *body;
  const char *formula; /* NULL if the op must bring its own maps */
} definitions[] = {NAMED_OPS(AS_DEFINITION)};

static bool lower_named(td_site *site) {
  size_t row = (size_t)(site->def - td_linalg_named_ops.rows);
  const char *formula = definitions[row].formula;
  td_structured op;
  if (site->result_count != 1)
    return td_invalid(site, "must have 1 result, not %zu", site->result_count);
  return td_start_structured(site, definitions[row].body, &op) &&
         (formula && !td_op_attr(site->op, "indexing_maps") ? index_by_formula(&op, formula)
                                                            : td_index_by_maps(&op)) &&
         td_give_structured(&op);
}

#define AS_ROW(name, operands, body, signedness, formula, names) \
  {"linalg." name,                                               \
   NULL,                                                         \
   operands,                                                     \
   TD_ANY,                                                       \
   TD_ANY,                                                       \
   lower_named,                                                  \
   signedness,                                                   \
   .parse = td_parse_named_op,                                   \
   .attributes = (names)},

static const td_op_def rows[] = {NAMED_OPS(AS_ROW)};

const td_op_table td_linalg_named_ops = TD_OP_TABLE(rows);
