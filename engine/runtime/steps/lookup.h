/* Gathering rows of a quantised table, which stays narrow. */
#ifndef TD_RUNTIME_STEPS_LOOKUP_H
#define TD_RUNTIME_STEPS_LOOKUP_H

#include "engine/runtime/planner.h"

/* Plans any GATHER: as a lookup if it can, and else with td_plan_gather. */
bool td_plan_lookup_or_gather(td_planner *planner, td_node *node);

#endif
