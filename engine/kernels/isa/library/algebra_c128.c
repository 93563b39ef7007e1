#define REAL_BITS 64
#define PARTS 2
#define KERNELS td_algebra_c128
#include "engine/kernels/isa/library/algebra.h"
