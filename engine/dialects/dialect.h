/* What a dialect is written with. An op is one row of a table: its syntax, its arity and how it
 * lowers. registry.c lists the tables.
 *
 * Lowering also verifies: the builders check operands and attributes, and the framework checks
 * what they built against the declared results. So td_program_read lowers the program once, with
 * placeholders for the inputs. Where a size is dynamic it guesses one, and a failure may then be
 * the guess's fault. So it reports only the failures that would happen at any size: those of a
 * verify function, of match_sizes or of an attribute reader, a wrong rank or element type, and
 * TD_UNSUPPORTED.
 *
 * Errors are sticky, as in build.h: a helper that fails records why in the graph and returns NULL,
 * false or zeros. The framework puts the op's name and place before the message.
 */
#ifndef TD_DIALECTS_DIALECT_H
#define TD_DIALECTS_DIALECT_H

#include "engine/graph/intern.h"
#include "engine/mlir/parser.h"

typedef struct td_op_def td_op_def;

/* A site is one op, as it is being lowered. Every value is a list of nodes: a tensor is one, a
 * scalar is one of rank 0, a token is an empty tensor, and a tuple is its members in turn. An op
 * that declares a scalar result may give a node of any shape, so a scalar body can be run on whole
 * tensors. */
typedef struct {
  td_graph *graph;
  const td_op *op;
  const td_op_def *def;
  td_node **operands; /* never NULL, and neither is any of them */
  size_t operand_count;
  td_node **results; /* for the lowering to fill */
  size_t result_count;
  bool sees_storage; /* see td_trait */
  struct td_lowering *lowering;
  const struct td_nest *nest;    /* see nest.h; NULL unless the op is in the body of one */
  struct td_op_lengths *lengths; /* see length.h */
} td_site;

typedef bool td_lower_fn(td_site *site);
typedef void td_sizes_fn(td_site *site);

enum { TD_ANY = -1 };

/* Unless a trait says otherwise, quantised operands arrive as the floats that they stand for, and
 * quantised results are given as floats too. */
typedef enum {
  TD_STORAGE = 1,    /* quantised values come and go as their stored integers */
  TD_MOVES = 2,      /* as TD_STORAGE if all are quantised alike: the op only moves elements */
  TD_ANY_VALUES = 4, /* as TD_STORAGE, and there may be tuples and tokens */
  TD_RETURNS = 8,    /* ends a region, whose results are its operands */
  TD_BRANCHES = 16,  /* ends a block, and goes on to a successor */
} td_trait;

/* A name that starts with '@' is a target of stablehlo.custom_call. */
struct td_op_def {
  const char *name;
  const char *format;             /* for td_parse_format; NULL if only parse or the generic form */
  int operands, results, regions; /* how many, or TD_ANY */
  td_lower_fn *lower;             /* NULL for an op that can be read but not run */
  int variant;                    /* tells rows with one function apart, such as a td_scalar_op */
  unsigned traits;
  td_parse_fn *parse;
  td_lower_fn *verify;      /* optional; sees only the op, whose sizes may be dynamic */
  td_sizes_fn *match_sizes; /* optional; see sizes.h */
  const char *contract;     /* for td_verify_contract */
  const char *attributes;   /* those that format does not name; see td_check_attribute_names */
};

typedef struct {
  const td_op_def *rows;
  size_t count;
} td_op_table;

#define TD_OP_TABLE(rows) \
  { rows, TD_COUNT_OF(rows) }

/* A verify function. A contract such as "fff? -> f" gives the operands and the results.
 *
 * A letter says what a value holds: floats, integers, booleans, s for MLIR's signless integers (i
 * or b), x for f or s, complex numbers, or anything. After it, ? makes it optional and + repeats
 * it. */
bool td_verify_contract(td_site *site);

/* The framework refuses an attribute that is given twice, or that is neither an annotation nor
 * named by the row, in its format or its attributes.
 *
 * Those are words, as in "sizes numbers /first /second". One that starts with a slash is a field of
 * the attribute before it, which may then have no others; a slash alone allows none. A final *
 * stands for any ending. */
TD_NODISCARD bool td_check_attribute_names(const td_op_def *def, const td_fields *attributes,
                                           td_error *err);

/* Whether an attribute is a note that some tool has left, such as one with a dialect's prefix. */
bool td_is_annotation(const char *name);

/* ---- Finishing ------------------------------------------------------------------------------- */

/* To give a result is to set it in the site. These give the op's one result, all the results of a
 * node that has several, or a list of results. */
bool td_give(td_site *site, td_node *result);
bool td_give_all(td_site *site, td_node *node);
bool td_give_list(td_site *site, td_node *const *results, size_t count);

/* Gives the op's one result, converted to its declared element type. */
bool td_give_converted(td_site *site, td_node *result);

/* td_invalid(site, format, ...) and td_unsupported(site, format, ...) record a failure. */
#define td_invalid(site, ...) (td_build_fail((site)->graph, TD_INVALID, __VA_ARGS__), td_failed())
#define td_unsupported(site, ...) \
  (td_build_fail((site)->graph, TD_UNSUPPORTED, __VA_ARGS__), td_failed())

/* Records a failure whose message is the program's own, so that the op's name stays out of it. */
bool td_fail_without_op_name(td_site *site, const td_error *err);

/* Whether nothing has failed so far. */
bool td_site_ok(const td_site *site);

/* Zeroed memory that lasts until the whole lowering ends. */
void *td_site_alloc(td_site *site, size_t count, size_t size);
#define TD_SITE_NEW(site, type, count) ((type *)td_site_alloc(site, count, sizeof(type)))

/* Lowerings that many rows share: the scalar op in variant, and giving back the operands. */
bool td_lower_scalar_op(td_site *site);
bool td_lower_identity(td_site *site);

/* Reshapes the first operand to the sizes that the second holds. */
bool td_lower_dynamic_reshape(td_site *site);

/* Lowers the op as another row would, whose arity it must have. */
bool td_lower_as(td_site *site, const td_op_def *def);

/* ---- Types ----------------------------------------------------------------------------------- */

/* The declared type of a result that is no tuple, in the element type that the lowering is to
 * give. td_result_type may have dynamic sizes; td_static_result fails on those. */
td_type td_result_type(const td_site *site, size_t index);
TD_NODISCARD bool td_static_result(td_site *site, size_t index, td_type *type);

/* Between stored integers and the floats that they stand for. Both leave x alone if type is not
 * quantised. */
td_node *td_dequantise(td_site *site, td_node *x, const td_ir_type *type);
td_node *td_quantise(td_site *site, td_node *x, const td_ir_type *type);

/* ---- Attributes. A path is as for td_find_field. --------------------------------------------- */

/* These fail if the attribute is missing or of another kind. Text is then "". */
const td_attr *td_get_attr(td_site *site, const char *path, td_attr_kind kind);
int64_t td_get_integer(td_site *site, const char *path);
double td_get_float(td_site *site, const char *path);
const char *td_get_text(td_site *site, const char *path);

/* These fail only if it is of another kind. Booleans are integers. */
int64_t td_get_integer_or(td_site *site, const char *path, int64_t absent);
double td_get_float_or(td_site *site, const char *path, double absent);

/* Which of the NULL-terminated words an enum or string is. An absent of -1 makes it required. */
int td_get_choice(td_site *site, const char *path, const char *const *words, int absent);

/* The same for an enum that the generic form gives as its position among the words. */
int td_get_enum(td_site *site, const char *path, const char *const *words, int absent);

/* Up to TD_MAX_RANK integers. A missing attribute is an empty list. */
td_axes td_get_axes(td_site *site, const char *path);

/* Exactly count integers, nested or not. td_get_integers_or takes a missing or empty list to hold
 * absent throughout. */
bool td_get_integers(td_site *site, const char *path, int64_t *integers, size_t count);
bool td_get_integers_or(td_site *site, const char *path, int64_t *integers, size_t count,
                        int64_t absent);

/* The constant that a dense attribute or a typed number holds. Refuses elided elements. */
td_node *td_get_constant(td_site *site, const char *path);
td_node *td_lower_constant(td_site *site, const td_attr *attr);

/* ---- Values that decide shapes --------------------------------------------------------------- */

/* The count integers of a node that may depend on constants and on the inputs' shapes, but not on
 * data. Small integer inputs that it depends on are noted for td_program_input_is_size. */
TD_NODISCARD bool td_known_integers(td_site *site, td_node *node, int64_t *integers, size_t count);

/* The same for several nodes. Unlike calls in turn, it notes the inputs of them all. */
TD_NODISCARD bool td_known_lists(td_site *site, td_node *const *nodes, int64_t *const *lists,
                                 size_t list_count, size_t length);

/* The shape that a vector of such integers spells, with the element type of the op's result. */
TD_NODISCARD bool td_known_shape(td_site *site, td_node *node, td_type *shape);

/* Whether a node depends on more than those may, so that only a run can give its value. */
bool td_depends_on_data(td_site *site, td_node *node);

/* Whether an integer scalar is a constant that is quick to work out. Not a failure if it is not. */
bool td_peek_integer(td_site *site, td_node *node, int64_t *integer);

/* The elements of any such constant, or NULL. They last as long as the lowering. */
const void *td_peek_elements(td_site *site, td_node *node);

/* ---- Regions and calls ----------------------------------------------------------------------- */

/* Lowers a region into graph, which is the site's or a body within it. The results live as long as
 * the lowering. */
TD_NODISCARD bool td_lower_region(td_site *site, const td_region *region, td_graph *graph,
                                  td_node *const *arguments, size_t count, td_nodes *results);

/* A region as a finished body, whose parameters have the types of models. With models NULL they
 * have the declared types, which must be static. */
td_graph *td_lower_body(td_site *site, const td_region *region, td_node *const *models,
                        size_t count);

/* The function or global that a symbol attribute names. */
const td_op *td_find_symbol(td_site *site, const td_attr *symbol);

/* The body of such a function. */
const td_region *td_find_function(td_site *site, const td_attr *symbol);

/* Lowers a region in the op's place: it takes the operands, and gives the results. */
bool td_inline_region(td_site *site, const td_region *region);

#endif
