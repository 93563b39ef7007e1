/* Values in f32 that a type of 16 bits holds exactly. */
#ifndef TD_RUNTIME_STEPS_EXACT_FLOATS_H
#define TD_RUNTIME_STEPS_EXACT_FLOATS_H

#include "engine/base/dtype.h"

/* bf16 or f16 if that holds all the values and none is a NaN, and else f32. */
td_dtype td_narrowest_float(const float *values, size_t count);

/* As td_store_float but far quicker, for such a type. */
void td_store_exactly(td_dtype dtype, void *element, float value);

#endif
