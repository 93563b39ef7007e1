# What an instruction set's kernels use beyond the extensions that it is named for. kernels.c checks
# that the CPU has each.
ISA_FLAGS_avx2 += -mf16c
