/* What the files of the dialect framework share among themselves. */
#ifndef TD_DIALECTS_LOWERING_H
#define TD_DIALECTS_LOWERING_H

#include "engine/dialects/dialect.h"
#include "engine/dialects/module.h"
#include "engine/front_ends/front_end.h"

typedef struct {
  td_program base;
  td_module module; /* whose arena holds everything else here */
  size_t max_ops;
  uint64_t verify_timeout_ms;
  td_table symbols; /* ops by name */
  const td_op *entry;
  TD_LIST(td_type) declared; /* the signature's inputs and outputs, at their capacities */

  /* An export for several platforms takes the platform as its first argument. */
  bool takes_platform;
  int64_t platform;
} td_mlir_program;

/* As td_program_lower. */
TD_NODISCARD bool td_lower_mlir_program(const td_mlir_program *program, td_graph *graph,
                                        td_node *const *arguments, td_error *err);

/* Fills in the signature of program->entry. */
TD_NODISCARD bool td_describe_entry(td_mlir_program *program, td_error *err);

/* Lowers the program on placeholders, as dialect.h describes, and fills in input_is_size. */
TD_NODISCARD bool td_verify_program(td_mlir_program *program, td_error *err);

/* The same, once it has chosen the CPU among the platforms of an export for several. */
TD_NODISCARD bool td_verify_for_cpu(td_mlir_program *program, td_error *err);

/* Checks that a function has a body, which agrees with its declared type. */
TD_NODISCARD bool td_check_function(const td_op *function, td_error *err);

/* The declared type of a function that has passed that check. */
const td_ir_type *td_function_type(const td_op *function);

/* The state of the lowering that verifies a program, as dialect.h describes. */
typedef struct {
  td_node *unknown; /* the parameter, after the inputs, that placeholders are made from */
  bool *input_is_size;
  td_table traced;        /* nodes whose inputs have been noted there */
  td_table data;          /* for each node that was asked about: itself if it depends on data */
  bool fails_at_any_size; /* the recorded failure is not due to a guess */
  bool wants_value;       /* it failed for want of a value that only a request can give */
} td_verification;

typedef struct td_lowering {
  const td_mlir_program *program;
  td_arena arena;

  /* The nodes of each value, by its id. One array serves all calls, since none is recursive. */
  td_node ***values;
  td_table known;   /* the elements of constant expressions, by node */
  td_table slow;    /* constant expressions too costly to be shape arithmetic */
  td_table ranges;  /* those that td_note_range has been told, by node */
  bool has_bundles; /* some value has had a length; see length.h */
  size_t op_count, depth;
  const struct td_open_region *open; /* the regions that are being lowered */
  bool failure_is_named;             /* its message says which op it arose in */
  td_verification *verification;     /* NULL unless verifying */
} td_lowering;

/* Records a failure that was reported through a td_error, and returns false. */
bool td_record_error(td_site *site, const td_error *err);

/* Fails with TD_LIMIT, for the limit that a setting gives. */
bool td_past_limit(td_site *site, td_setting setting, const char *format, ...) TD_PRINTF(3, 4);

/* Marks the failure that has just been recorded as one that no guessed size is to blame for, so
 * that verifying reports it. Returns false. */
bool td_fail_at_any_size(td_site *site);

/* td_invalid, with its failure so marked. */
#define td_invalid_at_any_size(site, ...) \
  ((void)td_invalid(site, __VA_ARGS__), td_fail_at_any_size(site))

/* While verifying, notes the inputs that a size depends on, for td_program_input_is_size. */
void td_note_size_inputs(td_site *site, td_node *size);

/* A leaf is what is left when tuples are flattened. This is the type of the node that holds one.
 * Dynamic sizes stay so. */
td_type td_leaf_type(const td_ir_type *leaf);

/* The flattened types of values. */
TD_NODISCARD bool td_list_leaves(td_site *site, const td_values *values, td_ir_types *leaves);

/* The flattened nodes of values that have been lowered. */
TD_NODISCARD bool td_read_values(td_site *site, const td_values *values, td_nodes *nodes);

/* Checks nodes, which a message calls what, against the values' types and binds them. */
TD_NODISCARD bool td_bind_values(td_site *site, const char *what, const td_values *values,
                                 td_node *const *nodes, size_t count);

/* Lowers a block's ops into graph. *terminator is the last if that ends the block, else NULL. */
TD_NODISCARD bool td_lower_block(td_site *site, const td_block *block, td_graph *graph,
                                 const td_op **terminator);

/* Lowers the rest of a region whose entry block has been lowered and ends in a branch. */
TD_NODISCARD bool td_lower_branches(td_site *site, const td_region *region, td_graph *graph,
                                    td_nodes *results);

#endif
