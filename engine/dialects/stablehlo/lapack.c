/* The custom calls behind JAX's linear algebra on a CPU. Since 2024 their names end in _ffi, and
 * options are attributes. Before that, sizes and options were leading operands, and workspace was
 * among the results. */
#include <stdio.h>
#include <string.h>

#include "engine/dialects/registry.h"
#include "engine/graph/routines/routines.h"

/* How a call differs from td_build_lapack.
 *
 * settings has a letter for each leading operand of the older form, as read_setting knows them.
 * A list of results has, for each of the call's, the digit of the builder's result, or a dot for
 * zeros. The second of a pair is for complex matrices, and NULL if that is the same. */
typedef struct {
  const char *results[2];
  const char *settings, *older_results[2];
} convention;

static const convention conventions[TD_LAPACK_KIND_COUNT] = {
    [TD_LAPACK_LU] = {{"012"}, "...", {"012"}},
    [TD_LAPACK_QR] = {{"01"}, "....", {"01.."}},
    [TD_LAPACK_PIVOTED_QR] = {.results = {"012"}},
    [TD_LAPACK_REFLECT] = {{"0"}, ".....", {"01."}},
    [TD_LAPACK_MULTIPLY_BY_Q] = {.results = {"1"}},
    [TD_LAPACK_CHOLESKY] = {{"01"}, "L..", {"01"}},
    [TD_LAPACK_EIGH] = {{"012"}, "L..", {"012..", "012..."}},
    [TD_LAPACK_EIG] = {{"12345", "1345"}, "..lj", {"...12345", "..1345"}},
    [TD_LAPACK_SCHUR] = {{"031245", "03145"}, "..js", {"012345", "0.1345"}},
    [TD_LAPACK_HESSENBERG] = {{"012"}, ".<>...", {"012."}},
    [TD_LAPACK_TRIDIAGONALISE] = {{"01234"}, ".L...", {"01234."}},
    [TD_LAPACK_SVD] = {{"01234"}, "FV....", {"01234..", "01234..."}},
    [TD_LAPACK_SVD_BY_QR] = {.results = {"01234"}},
    [TD_LAPACK_TRIANGULAR_SOLVE] = {{"0"}, "SLTD....", {"0"}},
    [TD_LAPACK_TRIDIAGONAL_SOLVE] = {.results = {"01234"}},
};

static td_lapack_kind kind_of(const td_site *site) {
  return (td_lapack_kind)site->def->variant;
}

/* ---- Options --------------------------------------------------------------------------------- */

/* JAX passes LAPACK's letters by their codes. The builder refuses a question mark. */
static char as_letter(int64_t code) {
  return code >= 0 && code <= 'Z' ? (char)code : '?';
}

static int32_t as_row(int64_t number) {
  return (int32_t)td_clamp(number, INT32_MAX);
}

static bool check_unsorted(td_site *site, int64_t code) {
  return code == 0 || code == 'N' || td_unsupported(site, "eigenvalues cannot be sorted");
}

/* 0 if it is absent. */
static int64_t get_option(td_site *site, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "%s/%s",
           td_op_attr(site->op, "mhlo.backend_config") ? "mhlo.backend_config" : "backend_config",
           name);
  return td_get_integer_or(site, path, 0);
}

static td_lapack_options read_attributes(td_site *site) {
  if (kind_of(site) == TD_LAPACK_MULTIPLY_BY_Q)
    return (td_lapack_options){.side = get_option(site, "left") ? 'L' : 'R',
                               .transpose = get_option(site, "transpose") ? 'C' : 'N'};
  const char *job = kind_of(site) == TD_LAPACK_EIG ? "compute_right" : "mode";
  return (td_lapack_options){.triangle = as_letter(get_option(site, "uplo")),
                             .job = as_letter(get_option(site, job)),
                             .left_job = as_letter(get_option(site, "compute_left")),
                             .side = as_letter(get_option(site, "side")),
                             .transpose = as_letter(get_option(site, "trans_x")),
                             .diagonal = as_letter(get_option(site, "diag")),
                             .low = as_row(get_option(site, "low")),
                             .high = as_row(get_option(site, "high"))};
}

/* A dot is a size, which follows from the matrices. */
static bool read_setting(td_site *site, char meaning, td_node *operand,
                         td_lapack_options *options) {
  int64_t value;
  if (meaning == '.')
    return true;
  if (!td_known_integers(site, operand, &value, 1))
    return false;
  switch (meaning) {
  case 'L':
    options->triangle = value ? 'L' : 'U';
    return true;
  case 'S':
    options->side = value ? 'L' : 'R';
    return true;
  case 'T':
    options->transpose = value >= 0 && value < 3 ? "NTC"[value] : '?';
    return true;
  case 'D':
    options->diagonal = value ? 'U' : 'N';
    return true;
  case 'F': /* full_matrices */
    options->job = value ? 'A' : 'S';
    return true;
  case 'V': /* compute_uv */
    options->job = value ? options->job : 'N';
    return true;
  case 'j':
    options->job = as_letter(value);
    return true;
  case 'l':
    options->left_job = as_letter(value);
    return true;
  case '<':
    options->low = as_row(value);
    return true;
  case '>':
    options->high = as_row(value);
    return true;
  default:
    return check_unsorted(site, value);
  }
}

/* ---- Lowering -------------------------------------------------------------------------------- */

/* A result that holds nothing may have any size where its declaration leaves that open. */
static td_node *unused_result(td_site *site, size_t index) {
  td_type type = td_result_type(site, index);
  for (int axis = 0; axis < type.rank; axis++)
    type.dims[axis] = type.dims[axis] == TD_DYNAMIC ? 1 : type.dims[axis];
  return td_build_float(site->graph, &type, 0);
}

/* The singular vectors that were not asked for are declared in either of their two shapes. */
static bool is_unused(td_lapack_kind kind, td_lapack_options options, char result) {
  bool is_svd = kind == TD_LAPACK_SVD || kind == TD_LAPACK_SVD_BY_QR;
  return result == '.' || (is_svd && options.job == 'N' && (result == '2' || result == '3'));
}

static bool lower_with(td_site *site, td_lapack_options options, td_node *const *operands,
                       const char *const lists[2]) {
  bool is_complex = operands[0] && td_dtype_is(operands[0]->type.dtype, TD_COMPLEX);
  const char *list = is_complex && lists[1] ? lists[1] : lists[0];
  if (strlen(list) != site->result_count || site->op->results.count != site->result_count)
    return td_invalid(site, "gives %zu results, but declares %zu", strlen(list),
                      site->op->results.count);
  td_node *results[TD_LAPACK_MAX_RESULTS];
  if (!td_build_lapack(site->graph, kind_of(site), options, operands, results))
    return false;
  for (size_t i = 0; list[i]; i++)
    site->results[i] = is_unused(kind_of(site), options, list[i]) ? unused_result(site, i)
                                                                  : results[list[i] - '0'];
  return td_site_ok(site);
}

/* Operands after the routine's own are the results' shapes, which follow from the others. */
static bool check_operand_count(td_site *site, size_t settings) {
  size_t count = settings + td_lapack_operand_count(kind_of(site));
  return site->operand_count >= count || td_invalid(site, "expected %zu operands", count);
}

/* A target's name has a letter for its element type after the library's. */
static bool check_operands(td_site *site, size_t settings) {
  static const td_dtype dtypes[] = {
      ['s'] = TD_F32, ['d'] = TD_F64, ['c'] = TD_C64, ['z'] = TD_C128};
  td_dtype dtype = dtypes[(int)strchr(site->def->name, '_')[1]];
  return check_operand_count(site, settings) &&
         (site->operands[settings]->type.dtype == dtype ||
          td_invalid(site, "expected matrices of %s, not %s", td_dtype_name(dtype),
                     td_type_text(&site->operands[settings]->type).text));
}

static bool lower_portable_call(td_site *site) {
  return check_operand_count(site, 0) && lower_with(site, (td_lapack_options){0}, site->operands,
                                                    conventions[kind_of(site)].results);
}

/* JAX used to give trsm a factor for b, which it always made 1. */
static void apply_factor(td_site *site, td_node **b, td_node *factor) {
  *b = td_build_binary(site->graph, TD_OP_MULTIPLY, *b, factor);
}

/* The two calls behind QR kept their older results for a while after they were renamed. */
static bool keeps_workspace(const td_site *site) {
  td_lapack_kind kind = kind_of(site);
  return (kind == TD_LAPACK_QR || kind == TD_LAPACK_REFLECT) &&
         site->result_count == strlen(conventions[kind].older_results[0]);
}

static bool lower_call(td_site *site) {
  if (!check_operands(site, 0) || !check_unsorted(site, get_option(site, "sort")))
    return false;
  td_node **operands = site->operands;
  if (kind_of(site) == TD_LAPACK_TRIANGULAR_SOLVE && site->operand_count > 2 &&
      operands[2]->type.dtype == operands[0]->type.dtype)
    apply_factor(site, &operands[1], operands[2]);
  const convention *form = &conventions[kind_of(site)];
  return lower_with(site, read_attributes(site), operands,
                    keeps_workspace(site) ? form->older_results : form->results);
}

static bool lower_older_call(td_site *site) {
  const convention *form = &conventions[kind_of(site)];
  size_t count = strlen(form->settings);
  if (!check_operands(site, count))
    return false;
  td_lapack_options options = {.job = kind_of(site) == TD_LAPACK_EIGH ? 'V' : 0};
  for (size_t i = 0; i < count; i++)
    if (!read_setting(site, form->settings[i], site->operands[i], &options))
      return false;
  td_node **operands = site->operands + count;
  if (kind_of(site) == TD_LAPACK_TRIANGULAR_SOLVE)
    apply_factor(site, &operands[1], site->operands[count - 1]);
  return lower_with(site, options, operands, form->older_results);
}

/* clang-format off */
#define CALL(name, kind, options)                                                 \
  {"@lapack_" name "_ffi", NULL, TD_ANY, TD_ANY, 0, lower_call, TD_LAPACK_##kind, \
   .attributes = "backend_config " options " mhlo.backend_config " options}
#define OLDER_CALL(name, kind, library) \
  {"@" library "_" name, NULL, TD_ANY, TD_ANY, 0, lower_older_call, .variant = TD_LAPACK_##kind}
#define IN_FOUR_TYPES(ROW, real, complex, ...)            \
  ROW("s" real, __VA_ARGS__), ROW("d" real, __VA_ARGS__), \
  ROW("c" complex, __VA_ARGS__), ROW("z" complex, __VA_ARGS__)
/* clang-format on */

static const td_op_def rows[] = {
    IN_FOUR_TYPES(CALL, "getrf", "getrf", LU, "/"),
    IN_FOUR_TYPES(CALL, "geqrf", "geqrf", QR, "/"),
    IN_FOUR_TYPES(CALL, "geqp3", "geqp3", PIVOTED_QR, "/"),
    IN_FOUR_TYPES(CALL, "orgqr", "ungqr", REFLECT, "/"),
    IN_FOUR_TYPES(CALL, "ormqr", "unmqr", MULTIPLY_BY_Q, "/left /transpose"),
    IN_FOUR_TYPES(CALL, "potrf", "potrf", CHOLESKY, "/uplo"),
    IN_FOUR_TYPES(CALL, "syevd", "heevd", EIGH, "/uplo /mode"),
    IN_FOUR_TYPES(CALL, "geev", "geev", EIG, "/compute_left /compute_right"),
    IN_FOUR_TYPES(CALL, "gees", "gees", SCHUR, "/mode /sort"),
    IN_FOUR_TYPES(CALL, "gehrd", "gehrd", HESSENBERG, "/low /high"),
    IN_FOUR_TYPES(CALL, "sytrd", "hetrd", TRIDIAGONALISE, "/uplo"),
    IN_FOUR_TYPES(CALL, "gesdd", "gesdd", SVD, "/mode"),
    IN_FOUR_TYPES(CALL, "gesvd", "gesvd", SVD_BY_QR, "/mode"),
    IN_FOUR_TYPES(CALL, "trsm", "trsm", TRIANGULAR_SOLVE, "/side /uplo /trans_x /diag"),
    IN_FOUR_TYPES(CALL, "gtsv", "gtsv", TRIDIAGONAL_SOLVE, "/"),

    IN_FOUR_TYPES(OLDER_CALL, "getrf", "getrf", LU, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "geqrf", "geqrf", QR, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "orgqr", "ungqr", REFLECT, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "potrf", "potrf", CHOLESKY, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "syevd", "heevd", EIGH, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "geev", "geev", EIG, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "gees", "gees", SCHUR, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "gehrd", "gehrd", HESSENBERG, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "sytrd", "hetrd", TRIDIAGONALISE, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "gesdd", "gesdd", SVD, "lapack"),
    IN_FOUR_TYPES(OLDER_CALL, "trsm", "trsm", TRIANGULAR_SOLVE, "blas"),

    /* XLA's names for two of them, which work on every platform. */
    {"@Qr", NULL, TD_ANY, 2, 0, lower_portable_call, .variant = TD_LAPACK_QR},
    {"@ProductOfElementaryHouseholderReflectors", NULL, TD_ANY, 1, 0, lower_portable_call,
     .variant = TD_LAPACK_REFLECT},
};

const td_op_table td_lapack_ops = TD_OP_TABLE(rows);
