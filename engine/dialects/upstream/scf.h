/* What the files of the scf dialect share. */
#ifndef TD_DIALECTS_UPSTREAM_SCF_H
#define TD_DIALECTS_UPSTREAM_SCF_H

#include "engine/dialects/dialect.h"

/* `(%name = %value, ...)`. The values become operands, and the names arguments. */
TD_NODISCARD bool td_parse_assignments(td_parser *parser, td_op *op, td_arguments *arguments);

/* A loop's state begins with whether to go on, and ends with the op's results. A step fills in the
 * next state. Within a nest, its site masks the points that are done. */
typedef bool td_scf_step_fn(td_site *site, td_node *const *state, td_node **next,
                            const void *context);

bool td_give_scf_loop(td_site *site, td_node **state, size_t count, td_scf_step_fn *step,
                      const void *context);

#endif
