# For the tests, the AMX kernels are built over a model of their instructions, as two more
# instruction sets. One runs anywhere. The other has the vector code that runs beside real tiles.

OVER_AMX_MODEL := -include tests/support/amx_model_isa.h
ISA_FLAGS_model := -DTD_ISA=model -DTD_COMPACT_KERNELS -O1 $(OVER_AMX_MODEL)
ISA_FLAGS_model_avx512 := $(subst =avx512,=model_avx512,$(ISA_FLAGS_avx512)) $(OVER_AMX_MODEL)

AMX_MODELS := model $(if $(filter avx512,$(ISAS)),model_avx512)
AMX_SOURCES := $(filter engine/kernels/isa/amx_%,$(ISA_SOURCES))

$(foreach isa,$(AMX_MODELS),$(eval $(call isa_rule,$(isa))))
$(BUILD)/libsupport.a: $(foreach isa,$(AMX_MODELS),$(AMX_SOURCES:%.c=$(BUILD)/obj/%.$(isa).o))
