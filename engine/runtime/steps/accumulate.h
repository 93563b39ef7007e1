#ifndef TD_RUNTIME_STEPS_ACCUMULATE_H
#define TD_RUNTIME_STEPS_ACCUMULATE_H

#include "engine/runtime/steps/steps.h"

/* For a REDUCE, WINDOW or SCAN that no more special step takes. */
td_node_planner td_plan_accumulation;

#endif
