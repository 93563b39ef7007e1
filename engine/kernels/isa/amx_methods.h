/* The rows of the table of product methods that run on AMX. */
#ifndef TD_KERNELS_ISA_AMX_METHODS_H
#define TD_KERNELS_ISA_AMX_METHODS_H

#define TD_AMX_METHODS

#endif
