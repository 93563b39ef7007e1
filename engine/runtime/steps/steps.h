/* The kinds of step. Each function adds the steps that compute a group or a node, falling back on
 * the reference evaluator for forms that it does not cover. */
#ifndef TD_RUNTIME_STEPS_STEPS_H
#define TD_RUNTIME_STEPS_STEPS_H

#include "engine/runtime/planner.h"

bool td_plan_map(td_planner *planner, const td_group *group);
bool td_plan_product(td_planner *planner, const td_group *group);

/* Finds runs of groups that are best made one step, and links each to the one before it through
 * td_group.producer. td_plan_chain then plans such a run, given its last group. */
void td_link_chains(const td_groups *groups);
bool td_plan_chain(td_planner *planner, const td_group *last);

/* Inside a loop, a group of small values becomes instructions; see compact/compact.h. Such a value
 * gets a buffer only when another kind of step reads it. */
bool td_is_compact_group(const td_planner *planner, const td_group *group);
bool td_plan_compact(td_planner *planner, const td_group *group);
bool td_is_compact_value(const td_planner *planner, const td_node *node);
td_buffer *td_store_compact_value(td_planner *planner, const td_node *node);

typedef bool td_node_planner(td_planner *planner, td_node *node);

td_node_planner td_plan_view, td_plan_pad, td_plan_concatenate; /* move.c */
td_node_planner td_plan_dynamic_slice, td_plan_dynamic_update;  /* move.c */
td_node_planner td_plan_gather, td_plan_scatter;                /* indexing.c */
td_node_planner td_plan_scan;                                   /* scan.c */
td_node_planner td_plan_window;                                 /* window.c */
td_node_planner td_plan_reduce;                                 /* reduce.c */
td_node_planner td_plan_thin_product;                           /* thin_product.c */
td_node_planner td_plan_sort;                                   /* sort.c */
td_node_planner td_plan_while, td_plan_case;                    /* control.c */
td_node_planner td_plan_routine, td_plan_reference;             /* library.c */

/* Starts one of node's results as a copy of value, for later steps to change. The copy costs
 * nothing if value is not needed again, as the result then takes over its memory. */
td_buffer *td_plan_take_over(td_planner *planner, td_node *node, size_t result, td_node *value);

#endif
