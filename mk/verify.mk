# Checks against other people's answers. docs/correctness.md describes them.
#
#   make conformance CORPUS=DIR    the public test suites; CHECK_FLAGS goes to `tensorctl check`
#   make conformance-jax           JAX's cases for its primitives; PRIMITIVE_FLAGS='fft lu'
#   make differential              random programs; DIFFERENTIAL_FLAGS='--first 7 --count 1'
#   make differential-xla          the same, against XLA
#   make accuracy                  the errors of random long sums, against XLA's; same flags

.PHONY: accuracy conformance differential differential-xla differential-runner

conformance: deps-test
	@test -n "$(CORPUS)" || { echo "Name the suites' folder: make conformance CORPUS=DIR" >&2; exit 2; }
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(SYSTEM_PYTHON) -m tests.conformance.run "$(CORPUS)" $(CHECK_FLAGS)
	@$(SYSTEM_PYTHON) -m tests.conformance.exports "$(CORPUS)"

DIFFERENTIAL_RUNNER := $(BUILD)/tests/differential/runner

$(DIFFERENTIAL_RUNNER): $(BUILD)/obj/tests/differential/runner.o $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS_engine) -o $@

# The quick shares are Python tests.
test-programs: $(DIFFERENTIAL_RUNNER)
python-test test-frameworks: | differential-runner

differential-runner: deps-test
	@$(MAKE) $(SUBMAKE_FLAGS) $(DIFFERENTIAL_RUNNER)

differential: venv-test differential-runner
	@$(PYTHON_test) -m tests.differential.compare --count 10000 $(DIFFERENTIAL_FLAGS)

differential-xla: venv-models differential-runner
	@$(PYTHON_models) -m tests.differential.compare --xla --count 1000 $(DIFFERENTIAL_FLAGS)

accuracy: venv-models differential-runner
	@$(PYTHON_models) -m tests.differential.accuracy --xla $(DIFFERENTIAL_FLAGS)

.PHONY: bench-compile bench-growth
BENCHMARKS += bench-compile bench-growth
bench-compile: deps-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(SYSTEM_PYTHON) -m tests.bench.compile_time

bench-growth: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(PYTHON_test) -m tests.bench.growth

PRIMITIVES := $(BUILD)/jax-primitives

.PHONY: conformance-jax
conformance-jax: venv-models
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@rm -rf $(PRIMITIVES)
	@$(PYTHON_models) -m tests.conformance.jax_primitives $(PRIMITIVES) $(PRIMITIVE_FLAGS)
	@$(BUILD)/tensorctl check $(CHECK_FLAGS) $(PRIMITIVES)/*.mlir
