# The readers of MLIR bytecode and of serialised JAX exports.
#
#   make conformance-vhlo CORPUS=DIR   StableHLO's compatibility files against their text twins
#   make binary-seeds                  writes the fuzzers' seeds again, which tests read too

.PHONY: conformance-vhlo same-tree binary-seeds

SAME_TREE := $(BUILD)/tests/conformance/same_tree

$(SAME_TREE): $(BUILD)/obj/tests/conformance/same_tree.o $(BUILD)/libsupport.a $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS_engine) -o $@

test-programs: $(SAME_TREE)
same-tree: deps-test
	@$(MAKE) $(SUBMAKE_FLAGS) $(SAME_TREE)

VHLO_FILES = $(if $(CORPUS),$(sort $(shell find "$(CORPUS)/" -path '*/vhlo/*.mlir.bc')))

conformance: conformance-vhlo
conformance-vhlo: same-tree
	@$(if $(VHLO_FILES),$(SAME_TREE) $(foreach file,$(VHLO_FILES),$(basename $(file)) $(file)),\
	  echo "stablehlo/vhlo: no files")

binary-seeds: venv-models
	@$(PYTHON_models) -m tests.fuzz.binary_seeds

FUZZ_COVERS_bytecode := engine/mlir/bytecode engine/dialects/encodings engine/dialects/vhlo \
                        $(wildcard engine/mlir/print*.c)
FUZZ_COVERS_jax_export := engine/dialects/jax_export.c
