/* The narrow pass gives products operands of 16 or 8 bits, where a product method takes those.
 * These are its parts.
 *
 * The nodes made here have operands narrower than their results, which only the runtime's product
 * steps understand. So this pass comes last, and makes none where the reference evaluator may
 * run: in constant expressions, combiners and comparators.
 */
#ifndef TD_PASSES_NARROW_H
#define TD_PASSES_NARROW_H

#include "engine/graph/product_form.h"
#include "engine/passes/rewrite.h"

/* How many nodes back a search for a narrow value goes. */
enum { TD_NARROW_SEARCH = 10 };

/* Each returns what replaces a product, or NULL. */
td_node *td_narrow_integers(td_rewriter *rewriter, td_node *product);
td_node *td_multiply_as_bytes(const td_rewriter *rewriter, const td_node *product);
td_node *td_multiply_in_bf16(const td_rewriter *rewriter, const td_node *product);
td_node *td_multiply_before_scaling(td_rewriter *rewriter, const td_node *product);

/* A rule for the result of a max pool. */
td_node *td_pool_before_scaling(td_rewriter *rewriter, td_node *result);

/* A number of bits that holds the magnitude of every element. */
int td_magnitude_bits(const td_node *x);

/* The form that a product would have in other types. */
td_product_form td_narrow_form(const td_node *product, td_dtype inputs, td_dtype weights,
                               td_dtype sums);

/* The method that would run the product on operands of these types and sums in i32, or NULL. */
const td_product_method *td_find_integer_method(const td_rewriter *rewriter, const td_node *product,
                                                td_dtype inputs, td_dtype weights);

/* The product with operands for a method. It pads their summed axis to the method's depth step. */
td_node *td_build_narrow_product(td_graph *graph, const td_node *product, td_node *lhs,
                                 td_node *rhs, const td_product_method *method);

/* The same with the product's own operands converted, and its result converted back. */
td_node *td_restate_product(td_graph *graph, const td_node *product,
                            const td_product_method *method);

#endif
