#include "engine/runtime/steps/steps.h"

bool td_plan_thin_product(td_planner *planner, td_node *node) {
  return td_plan_reference(planner, node);
}
