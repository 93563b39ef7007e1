# The model store's jobs that `make test` leaves out.

# Signatures both ways with the format's reference tool, which has an environment of its own.
$(eval $(call python_environment,signing))

.PHONY: test-signing bench-reload bench-loads
test-signing: venv-signing
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(PYTHON_signing) $(PYTEST) tests/signing $(PYTEST_FLAGS)

DEBIAN_test += aria2
DEBIAN_bench += rsync
BENCHMARKS += bench-reload
bench-reload: deps-bench venv-models
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(PYTHON_models) -m tests.bench.reload

BENCHMARKS += bench-loads
bench-loads: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(PYTHON_test) -m tests.bench.loads $(BENCH_FLAGS)

FUZZ_COVERS_config := $(wildcard model_store/config/*.c)
FUZZ_COVERS_safetensors := engine/formats/safetensors.c model_store/kinds/program/weights.c
FUZZ_COVERS_npy := engine/formats/npy.c engine/formats/elements.c
FUZZ_COVERS_text_tensor := $(wildcard client/text_*.c)
FUZZ_COVERS_signature := model_store/signatures/signature.c
