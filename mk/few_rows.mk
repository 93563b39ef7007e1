# For another case: make bench-few-rows BENCH_FLAGS='--rows 4 --threads 2 --isa avx2'

BENCHMARKS += bench-few-rows
.PHONY: bench-few-rows

$(BUILD)/obj/tests/bench/bare_read.o: CFLAGS += -O3 -march=native
$(BUILD)/tests/bench/bare_read: $(BUILD)/obj/tests/bench/bare_read.o $(BUILD)/libtensord.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS_engine) -o $@

bench-few-rows: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent $(BUILD)/tests/bench/engine $(BUILD)/tests/bench/bare_read
	@$(PYTHON_test) -m tests.bench.few_rows $(BENCH_FLAGS)
