# The server's embedded files, its tests against other people's clients, and its benchmarks.

$(BUILD)/obj/server/http/operation/pages.o: server/http/operation/openapi.json server/http/operation/ui.html

# perf_analyzer and MLServer each need versions that the others cannot live with.
$(foreach name,interop perf_analyzer mlserver,$(eval $(call python_environment,$(name))))

DEBIAN_interop += $(DEBIAN_test) libb64-0d chromium chromium-driver
DEBIAN_bench += wrk nginx-light

# Unpacked, because installing its package would start a Prometheus service.
PROMTOOL ?= build/promtool
build/promtool: | deps-interop
	@mkdir -p $(@D) && cd $(@D) && apt-get download prometheus
	@dpkg-deb --fsys-tarfile $(@D)/prometheus_*.deb | tar -xO ./usr/bin/promtool >$@
	@chmod +x $@ && rm $(@D)/prometheus_*.deb

# The server again, with allocations that tests/server/test_faults.py makes fail.
TEST_PROGRAMS += $(BUILD)/tests/server/failing_allocations
$(BUILD)/tests/server/failing_allocations: $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/server/main.o $(ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) $(foreach name,malloc calloc strdup mmap,-Wl,--wrap=$(name)) $^ $(LIBS_server) -o $@

.PHONY: test-interop test-threads

test-interop: deps-interop venv-interop venv-perf_analyzer $(PROMTOOL)
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@PERF_ANALYZER_VENV=$(VENV_perf_analyzer) PROMTOOL=$(PROMTOOL) \
	  $(PYTHON_interop) $(PYTEST) tests/interop $(PYTEST_FLAGS)

THREADED_UNIT_TESTS := $(addprefix build/thread/tests/engine/,base/test_budget base/test_pool \
                         base/test_turns runtime/test_batcher)

test-threads: export TSAN_OPTIONS += suppressions=$(CURDIR)/tests/server/tsan.supp
test-threads: deps-test
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=thread $(THREADED_UNIT_TESTS)
	@set -e; for test in $(THREADED_UNIT_TESTS); do $$test; done
	@$(MAKE) --no-print-directory python-test SANITIZE=thread PYTEST_FLAGS='tests/server tests/model_store/test_reload.py tests/model_store/test_control.py tests/model_store/test_holdback.py tests/model_store/test_many_models.py $(PYTEST_FLAGS)'

FUZZ_COVERS_request := $(wildcard $(addprefix engine/formats/,decimal* json* protocol* wire_type*)) \
                       server/calls/classify.c server/http/compression.c

SERVING_BENCHMARKS := bench-batching bench-tiny bench-overload bench-fairness
BENCHMARKS += bench-json $(SERVING_BENCHMARKS)
.PHONY: bench-json $(SERVING_BENCHMARKS)

$(BUILD)/tests/bench/json_tensors $(BUILD)/tests/bench/statistics_cost: $(BUILD)/%: $(BUILD)/obj/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS_server) -o $@

bench-json: deps-build
	@$(MAKE) $(SUBMAKE_FLAGS) --silent $(BUILD)/tests/bench/json_tensors
	@$(BUILD)/tests/bench/json_tensors

bench-tiny: venv-mlserver
$(SERVING_BENCHMARKS): bench-%: deps-bench venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(BUILD)/tests/bench/statistics_cost
	@MLSERVER_VENV=$(VENV_mlserver) $(PYTHON_test) -m tests.bench.$* $(BENCH_FLAGS)

.PHONY: soak
soak: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(PYTHON_test) -m tests.soak $(SOAK_FLAGS)
