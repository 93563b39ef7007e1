#define REAL_BITS 32
#define PARTS 2
#define KERNELS td_algebra_c64
#include "engine/kernels/isa/library/algebra.h"
