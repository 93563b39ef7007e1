#define REAL_BITS 32
#define PARTS 1
#define KERNELS td_fourier_f32
#include "engine/kernels/isa/library/fourier.h"
