/* Which spellings become formulas. A miss would only be slower, so no other test would notice it.
 * test_row_formulas.py has their edge values. */
#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>

#include <cmocka.h>

#include "engine/kernels/reduction_kernels.h"
#include "tests/support/plans.h"

/* ---- Kernels that note their use ------------------------------------------------------------- */

typedef enum { NO_FORMULA, SOFTMAX, NORM, NORM_WITH_GAIN, NORM_WITH_BIAS, HARDSWISH } formula;

static _Atomic formula last_run;

static void note_softmax(const td_row_call *call) {
  last_run = SOFTMAX;
  td_usable_kernels(0)->reductions->softmax(call);
}

static void note_norm(const td_row_call *call) {
  last_run = NORM + call->formula.has_gain + call->formula.has_bias;
  td_usable_kernels(0)->reductions->normalise(call);
}

/* The spellings are within the tolerance of each other. */
static void note_hardswish(const td_block_call *block) {
  last_run = HARDSWISH;
  td_usable_kernels(0)->reductions->hardswish[0](block);
}

static const td_kernels *noting_kernels(size_t set) {
  static td_kernels kernels;
  static td_reduction_kernels reductions;
  static td_block_fn *hardswish[TD_HARDSWISH_SPELLINGS];
  if (set > 0)
    return NULL;
  for (size_t i = 0; i < TD_COUNT_OF(hardswish); i++)
    hardswish[i] = note_hardswish;
  kernels = *td_usable_kernels(0);
  reductions = *kernels.reductions;
  reductions.softmax = note_softmax;
  reductions.normalise = note_norm;
  reductions.hardswish = hardswish;
  kernels.reductions = &reductions;
  return &kernels;
}

/* ---- Spellings ------------------------------------------------------------------------------- */

enum { ROWS = 5, COLUMNS = 40 };

/* In reverse Polish notation, on the inputs x and y and numbers of one digit. The ops are below. */
static const struct {
  const char *text;
  formula becomes;
} spellings[] = {
    {"xxM-e xxM-eS /", SOFTMAX},
    {"xyM-e xyM-eS /", NO_FORMULA},
    {"xxM-e xxM-eS1+ /", NO_FORMULA},

    {"x xx*A1+r *", NORM},
    {"x xx*A1+q / y*", NORM_WITH_GAIN},
    {"x xx*A1+r y* *", NORM_WITH_GAIN},
    {"xxA- xxA-xxA-*A1+r * y* y+", NORM_WITH_BIAS},
    {"xxA- 0 xx*A xAxA* - > 1+r y* * y+", NORM_WITH_BIAS}, /* Flax */
    {"x xx*S1+r *", NO_FORMULA},
    {"y xx*A1+r *", NO_FORMULA},
    {"xxA- xx*A1+r *", NO_FORMULA},
    {"x xxA-xxA-*A1+r *", NO_FORMULA},
    {"x 0 xx*A xAxA* - > 1+r *", NO_FORMULA},
    {"xxA- 0 xx*A yAyA* - > 1+r *", NO_FORMULA},
    {"xxA- 0 yy*A xAxA* - > 1+r *", NO_FORMULA},

    {"x x3+0>6< * 6/", HARDSWISH},
    {"x 6 0 x3+0> > < 6/ *", HARDSWISH},
    {"x3+6/1<0> x*", HARDSWISH},
    {"x x3+0>6< * 16/*", HARDSWISH},
    {"x x3+0>6< 16/* *", HARDSWISH},
    {"x x16/*12/+1<0> *", HARDSWISH},
    {"x x3+0}6{ * 6/", HARDSWISH},
    {"x x3+0{6} * 6/", NO_FORMULA},
    {"x y3+0>6< * 6/", NO_FORMULA},
    {"x x2+0>6< * 6/", NO_FORMULA},
    {"x x3+0>5< * 6/", NO_FORMULA},
    {"x x3+0> * 6/", NO_FORMULA},
    {"x 6 x3+1>6</ *", NO_FORMULA},
};

static const td_scalar_op binary_ops[128] = {
    ['+'] = TD_OP_ADD,    ['-'] = TD_OP_SUBTRACT, ['*'] = TD_OP_MULTIPLY,
    ['/'] = TD_OP_DIVIDE, ['>'] = TD_OP_MAX,      ['<'] = TD_OP_MIN};
static const td_scalar_op unary_ops[128] = {
    ['e'] = TD_OP_EXP, ['q'] = TD_OP_SQRT, ['r'] = TD_OP_RSQRT};

/* A row's Maximum, Sum or Average, repeated along it. */
static td_node *reduce_rows(td_graph *graph, td_node *x, char kind) {
  td_scalar_op op = kind == 'M' ? TD_OP_MAX : TD_OP_ADD;
  td_node *reduced = td_build_reduce_with(graph, op, x, &(td_axes){1, {1}});
  if (kind == 'A')
    reduced = td_build_with_number(graph, TD_OP_DIVIDE, reduced, COLUMNS);
  return td_build_broadcast(graph, reduced, &x->type, (int64_t[]){0});
}

/* The maximum } or the minimum {, as torch-mlir's linalg has them. */
static td_node *bound_by_selecting(td_graph *graph, td_node *x, td_node *bound, char kind) {
  td_node *is_within = td_build_binary(graph, kind == '}' ? TD_OP_GE : TD_OP_LE, x, bound);
  return td_build_select(graph, td_build_unary(graph, TD_OP_NOT, is_within), bound, x);
}

static td_node *build_spelling(td_graph *graph, uint64_t *seed) {
  td_node *x = td_build_parameter(graph, F32_TYPE(ROWS, COLUMNS));
  td_node *y = td_build_parameter(graph, &x->type);
  td_node *stack[8] = {0}, **top = stack;
  for (const char *c = spellings[*seed].text; *c; c++) {
    if (*c == 'x' || *c == 'y') {
      *++top = *c == 'x' ? x : y;
    } else if (isdigit(*c)) {
      *++top = td_build_like(graph, x, *c - '0');
    } else if (isupper(*c)) {
      *top = reduce_rows(graph, *top, *c);
    } else if (islower(*c)) {
      *top = td_build_unary(graph, unary_ops[(int)*c], *top);
    } else if (*c != ' ') {
      top--;
      *top = *c == '{' || *c == '}' ? bound_by_selecting(graph, top[0], top[1], *c)
                                    : td_build_binary(graph, binary_ops[(int)*c], top[0], top[1]);
    }
  }
  return *top;
}

static void spellings_become_formulas_and_look_alikes_do_not(void **state) {
  (void)state;
  for (uint64_t i = 0; i < TD_COUNT_OF(spellings); i++) {
    last_run = NO_FORMULA;
    check_on_kernels(noting_kernels, build_spelling, i, 1e-6);
    if (last_run != spellings[i].becomes)
      fail_msg("\"%s\" ran as formula %d", spellings[i].text, (int)last_run);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(spellings_become_formulas_and_look_alikes_do_not)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
