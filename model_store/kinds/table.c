#include "model_store/kinds/kind.h"
#include "model_store/kinds/program/program.h"

const td_servable_kind *const td_servable_kinds[] = {
    &td_program_kind,
    NULL,
};
