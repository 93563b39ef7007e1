/* Axes with a capacity, as in tensor<4096x2xui8, {dynamic_dims = [0]}>.
 *
 * An input may be shorter than that, and the program is lowered for the size that it has. A result
 * whose size depends on data, such as nonzero's, is a node of full capacity with a length beside
 * it. What lies past the length is defined but meaningless, so an op is refused unless its lowering
 * takes the length of each operand that has one.
 */
#ifndef TD_DIALECTS_LENGTH_H
#define TD_DIALECTS_LENGTH_H

#include "engine/dialects/dialect.h"

typedef struct td_length {
  td_node *count; /* an i64 scalar; NULL for a value that fills its node */
  int axis;
  const td_op *honoured_by; /* the last op that called td_take_length for it */
} td_length;

/* The axes that have a capacity, one bit each. Yields false if dynamic_dims is malformed. */
bool td_bounded_axes(const td_ir_type *type, uint32_t *axes);

/* A type's shape, with TD_DYNAMIC for each capacity. */
td_type td_open_shape(const td_ir_type *type);

/* Whether a tensor has that shape, and is within the capacities. */
bool td_fits_capacity(const td_type *tensor, const td_ir_type *type);

/* ---- For lowerings --------------------------------------------------------------------------- */

td_length td_operand_length(const td_site *site, size_t operand);
/* Declares that the op honours this operand's length. */
void td_take_length(td_site *site, size_t operand);

/* The result's type must leave that axis open. Does nothing if count is NULL. */
void td_give_length(td_site *site, size_t result, td_node *count, int axis);

/* ---- For the framework ----------------------------------------------------------------------- */

/* Refuses an op that has been lowered without taking a length. */
TD_NODISCARD bool td_check_lengths_taken(td_site *site);

/* Adds the cuts that td_program_lower describes. site is that of the entry function. */
void td_add_cuts(td_site *site);

#endif
