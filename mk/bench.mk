# `make bench` runs every benchmark, one after another. A file in mk/ adds its own to BENCHMARKS.
# For a part: make bench-networks BENCH_FLAGS='--suites peers --networks resnet50 --threads 1'

NETWORK_BENCHMARKS := bench-startup bench-variants bench-shapes bench-hbir bench-scaling bench-workloads
BENCHMARKS += bench-networks bench-f64 $(NETWORK_BENCHMARKS)

.PHONY: bench bench-networks bench-f64 $(NETWORK_BENCHMARKS)

bench: deps-bench
	@set -e; for benchmark in $(BENCHMARKS); do \
	  printf '\n== %s\n' $$benchmark; $(MAKE) --no-print-directory $$benchmark; done

BENCH_PROGRAMS := $(BUILD)/tests/bench/engine $(BUILD)/tests/bench/fma_peak

$(BUILD)/obj/tests/bench/fma_peak.o: CFLAGS += -march=native -ffp-contract=fast
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS_engine) -o $@

$(BUILD)/tests/bench/hide_avx512.so: tests/bench/hide_avx512.c
	@mkdir -p $(@D)
	@$(COMPILE) -shared -fPIC $< -o $@

# The peers join the environment that has the frameworks.
VENV_peers = $(or $(VENV_models),.venv/models)
$(eval $(call python_environment,peers))

bench-networks: venv-peers
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(BENCH_PROGRAMS) $(BUILD)/tests/bench/hide_avx512.so
	@$(PYTHON_peers) -m tests.bench.networks $(BENCH_FLAGS)

$(NETWORK_BENCHMARKS): bench-%: venv-models
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(BENCH_PROGRAMS)
	@$(PYTHON_models) -m tests.bench.$* $(if $(filter workloads,$*),$(BENCH_FLAGS))

bench-f64: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent $(BUILD)/tests/bench/engine
	@$(PYTHON_test) -m tests.bench.f64
