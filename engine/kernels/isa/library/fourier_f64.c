#define REAL_BITS 64
#define PARTS 1
#define KERNELS td_fourier_f64
#include "engine/kernels/isa/library/fourier.h"
