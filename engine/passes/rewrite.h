/* The machinery that the passes share. A pass is a table of rules, applied to each node after its
 * operands. Nodes are immutable, so a pass builds new ones and points the results at them.
 *
 * Errors are sticky, as in build.h.
 */
#ifndef TD_PASSES_REWRITE_H
#define TD_PASSES_REWRITE_H

#include "engine/graph/build.h"
#include "engine/kernels/kernels.h"

/* A loop's counter, which is `first` in the first of so many iterations. */
typedef struct {
  td_node *counter;
  int64_t first, iterations;
} td_counting;

typedef struct {
  td_graph *graph; /* where to build */
  td_table users;  /* of rewritten nodes, by id */
  const td_kernels *kernels;
  td_precision precision;
  bool in_loop;         /* graph is the body of a while */
  td_counting counting; /* of that loop; its counter is NULL unless there is one */
  bool on_reference;    /* graph is, or lies in, a combiner or a comparator, which get no plan */
} td_rewriter;

/* apply returns what replaces node, or NULL if the rule does not match. The first match wins. */
typedef struct {
  td_node_kind kind;
  td_node *(*apply)(td_rewriter *rewriter, td_node *node);
} td_rule;

/* Each list ends in a NULL apply. */
extern const td_rule td_simplify_rules[], td_expand_rules[], td_layout_rules[], td_absorb_rules[];
extern const td_rule td_quantise_rules[], td_narrow_rules[];
extern const td_rule td_product_rules[], td_indexing_rules[], td_reduction_rules[];
extern const td_rule td_loop_rules[];

/* What the simplify pass would make of a node that a later pass has built. node may be NULL. */
td_node *td_simplify(td_rewriter *rewriter, td_node *node);

/* Whether nothing but the node being rewritten needs this operand, or this operand of one. */
bool td_has_one_user(const td_rewriter *rewriter, const td_node *node);

/* A node like model in another graph, which may have another store. operands includes captures. */
td_node *td_clone_node(td_graph *graph, const td_node *model, td_node *const *operands);

/* Builds a body's nodes, simplified, in the rewriter's graph. arguments includes captures. Returns
 * an array with a node for each result, which lives as long as the graph. */
td_node **td_inline_body(td_rewriter *rewriter, const td_graph *body, td_node *const *arguments);

/* Whether a body is all elementwise ops on scalars, so that td_apply_body can take it. */
bool td_is_scalar_body(const td_graph *body);

/* Applies a scalar body to each element of tensors of one shape, one for each parameter. Returns
 * an array with a node for each result, which lives as long as graph. */
td_node **td_apply_body(td_graph *graph, const td_graph *body, td_node *const *arguments);

/* Whether factors can change places in a product without making it overflow or vanish. */
bool td_are_modest_factors(const float *factors, size_t count);

/* Rules of the simplify pass, which give the op that a formula stands for. */
td_node *td_raise_activation(td_rewriter *rewriter, td_node *node);
td_node *td_raise_function(td_rewriter *rewriter, td_node *node);

/* Rules of the expand pass, which compute in a wider float type. */
td_node *td_widen_product(td_rewriter *rewriter, td_node *node);
td_node *td_widen_elementwise(td_rewriter *rewriter, td_node *node);
td_node *td_widen_reduction(td_rewriter *rewriter, td_node *node);
td_node *td_widen_scatter(td_rewriter *rewriter, td_node *node);

/* A rule of the absorb pass, for contractions. */
td_node *td_multiply_before_loop(td_rewriter *rewriter, td_node *node);

#endif
