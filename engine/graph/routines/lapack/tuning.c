/* What LAPACK asks about its surroundings. Its own answers compare many strings, which is much of
 * the time that a small matrix takes, and its block sizes are for a slower product than ours. */
#include <float.h>
#include <stddef.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* no C calls these */

/* LAPACK reports a bad argument by calling this, and its own version ends the process. The builder
 * passes none, but LAPACK also finds some in its own intermediate values. It then sets a status. */
void xerbla_(void) {}

/* Whether two letters are the same but for their case. */
int lsame_(const char *a, const char *b) {
  return (*a | ('a' - 'A')) == (*b | ('a' - 'A'));
}

/* The properties of a float format, by their letters. R says that arithmetic rounds. */
#define PROPERTIES(T)                                                                          \
  {                                                                                            \
    ['E' % 32] = T##_EPSILON / 2, ['P' % 32] = T##_EPSILON, ['S' % 32] = T##_MIN,              \
           ['U' % 32] = T##_MIN, ['O' % 32] = T##_MAX, ['B' % 32] = FLT_RADIX, ['R' % 32] = 1, \
           ['N' % 32] = T##_MANT_DIG, ['M' % 32] = T##_MIN_EXP, ['L' % 32] = T##_MAX_EXP       \
  }

float slamch_(const unsigned char *letter) {
  static const float properties[32] = PROPERTIES(FLT);
  return properties[*letter % 32];
}

double dlamch_(const unsigned char *letter) {
  static const double properties[32] = PROPERTIES(DBL);
  return properties[*letter % 32];
}

/* The parameters of the QR iteration, which stay LAPACK's. */
int iparmq_(const int *question, const char *routine, const char *options, const int *n,
            const int *low, const int *high, const int *work_count, size_t routine_length,
            size_t options_length);

enum {
  BLOCK_SIZE = 1,
  SMALLEST_BLOCK = 2,
  UNBLOCKED_SIZE = 3,
  SVD_CROSSOVER = 6, /* the length from which an SVD starts with a QR factorisation */
  LARGEST_UNDIVIDED = 9,
  FIRST_OF_QR_ITERATION = 12,
};

int ilaenv_(const int *question, const char *routine, const char *options, const int *n1,
            const int *n2, const int *n3, const int *n4, size_t routine_length,
            size_t options_length) {
  switch (*question) {
  case BLOCK_SIZE:
    return 16;
  case SMALLEST_BLOCK:
    return 2;
  case UNBLOCKED_SIZE:
    return 24;
  case SVD_CROSSOVER:
    return (int)((float)(*n1 < *n2 ? *n1 : *n2) * 1.6F);
  case LARGEST_UNDIVIDED:
    return 25;
  default: /* the questions in between are whether NaN and infinity can be trusted */
    return *question < FIRST_OF_QR_ITERATION ? 1
                                             : iparmq_(question, routine, options, n1, n2, n3, n4,
                                                       routine_length, options_length);
  }
}
