/* How quantised weights lie in a panel, and what they stand for. Each is a small integer, its code,
 * that goes through up to three stages:
 *
 *   weight = (code - zero point) * scale + minimum
 *
 * A group is a run of terms in which each column has one value of those three parameters. A panel
 * is its groups, one after another. A group has a row for each parameter, and then rows of 32-bit
 * words. A word holds one column's codes for neighbouring terms, the first in its lowest bits.
 *
 * Sizes and offsets are in bytes for one column, so a panel's are that many times its width.
 */
#ifndef TD_KERNELS_CODE_FORMAT_H
#define TD_KERNELS_CODE_FORMAT_H

#include "engine/base/common.h"
#include "engine/base/dtype.h"

typedef enum { TD_ZERO_POINT, TD_SCALE, TD_MINIMUM, TD_STAGE_COUNT } td_code_stage;

enum {
  TD_GROUP_STEP = 8,     /* terms, which fill whole words */
  TD_CODE_SUBTOTAL = 32, /* the most terms in a subtotal of a method for few rows */
  TD_LARGEST_CODE = 256, /* in magnitude, so that even bf16 holds every code */
  TD_PANEL_SLACK = 256,  /* the bytes past a narrow last panel that a kernel may read and ignore */
};

typedef struct {
  bool is_present;
  td_dtype stored_as; /* this and the next are f32, f16 or bf16 */
  td_dtype rounds_to; /* the stage's result */
  size_t offset;      /* in a group */
} td_code_parameter;

typedef struct {
  size_t bits;         /* 4 or 8 */
  size_t group_terms;  /* a multiple of TD_GROUP_STEP. The last group may have fewer */
  size_t header_size;  /* of a group's parameters */
  float lowest;        /* the code that bits of 0 stand for */
  uint8_t lowest_byte; /* the same before any zero point was taken into it, for unpacking */
  td_code_parameter parameters[TD_STAGE_COUNT];
  bool has_whole_zeros; /* integers that keep codes within TD_LARGEST_CODE, or none at all */
  bool can_scale_sums;  /* so it has, and no minimum, and no rounding to less than f32 */
} td_code_format;

enum { TD_WORD_BITS = 32, TD_WORD_SIZE = sizeof(uint32_t) };

static inline size_t td_group_size(const td_code_format *format) {
  return format->header_size + format->group_terms * format->bits / 8;
}

/* Where the word that holds a term lies in its group, whose terms count from 0. */
static inline size_t td_word_offset(const td_code_format *format, size_t term) {
  return format->header_size + term * format->bits / TD_WORD_BITS * TD_WORD_SIZE;
}

/* The longest subtotal that fits evenly into a group. */
static inline size_t td_code_subtotal(const td_code_format *format) {
  return td_min(format->group_terms & -format->group_terms, TD_CODE_SUBTOTAL);
}

/* Some terms of a panel of weights that are narrower than the inputs. */
typedef struct {
  const char *panel;
  size_t width; /* with its padding */
  size_t first_term, terms;
  size_t size;                  /* of those terms in bytes, roughly; only for prefetching */
  const td_code_format *format; /* if the weights are quantised */
} td_narrow_block;

#endif
