# Every tests/fuzz/fuzz_NAME.c is a libFuzzer target, built with AddressSanitizer and UBSan.
#
#   make fuzz                  runs each for FUZZ_SECONDS; make fuzz-NAME runs one
#   make test-fuzzers          runs each on a few thousand inputs, from a fixed seed
#   make test-address          runs `make test` on the build that test-fuzzers uses
#   make fuzz-coverage-NAME    reports the lines of FUZZ_COVERS_NAME that its corpus reaches
#
# A target starts from tests/fuzz/seeds/NAME/ and the folders in FUZZ_SEEDS_NAME, and uses
# tests/fuzz/NAME.dict if there is one. What it finds, crashes too, goes to build/fuzz/NAME/.

DEBIAN_fuzz += $(DEBIAN_test) clang libclang-rt-dev llvm

FUZZ_SECONDS ?= 300
FUZZ_FLAGS ?= -timeout=20 -max_len=16384
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

fuzz_seeds = $(wildcard tests/fuzz/seeds/$(1)) $(FUZZ_SEEDS_$(1))
fuzz_build = $(MAKE) $(SUBMAKE_FLAGS) CC=clang BUILD=$(1) $(2) $(1)/fuzz_$(3)

FUZZ_BUILD := build/fuzz
FUZZ_OPTIONS := SANITIZE=fuzzer-no-link,address,undefined

# The tests and the brief fuzzing share one build. It counts edges, which costs a test little, but
# does not trace comparisons, which would cost much.
ADDRESS_BUILD := build/address
ADDRESS_OPTIONS := SANITIZE=address,undefined COUNT_EDGES=1
EDGE_COUNTERS := inline-8bit-counters,pc-table

# No branch of a kernel is worth steering towards, and counting them would slow every input.
ifneq ($(findstring fuzzer,$(SANITIZE)),)
$(ISA_OBJECTS): CPPFLAGS += -fno-sanitize=fuzzer-no-link
else ifdef COUNT_EDGES
CPPFLAGS += -fsanitize-coverage=$(EDGE_COUNTERS)
$(ISA_OBJECTS): CPPFLAGS += -fno-sanitize-coverage=$(EDGE_COUNTERS)
endif

.PHONY: fuzz test-address test-fuzzers $(FUZZERS:%=fuzz-%) $(FUZZERS:%=fuzz-coverage-%)
fuzz: $(FUZZERS:%=fuzz-%)

test-fuzzers: FUZZ_FLAGS += -seed=1 -runs=5000 -verbosity=0
test-fuzzers: FUZZ_BUILD := $(ADDRESS_BUILD)
test-fuzzers: FUZZ_OPTIONS := $(ADDRESS_OPTIONS)
test-fuzzers: fuzz

test-address: deps-fuzz
	@$(MAKE) --no-print-directory CC=clang BUILD=$(ADDRESS_BUILD) $(ADDRESS_OPTIONS) test

$(FUZZERS:%=$(BUILD)/fuzz_%): $(BUILD)/%: $(BUILD)/obj/tests/fuzz/%.o $(ARCHIVES)
	@$(LINK) -fsanitize=fuzzer $^ $(LIBS_server) $(LIBS_client) -o $@

$(FUZZERS:%=fuzz-%): fuzz-%: deps-fuzz
	+@$(call fuzz_build,$(FUZZ_BUILD),$(FUZZ_OPTIONS),$*)
	@mkdir -p build/fuzz/$*/corpus
	$(FUZZ_BUILD)/fuzz_$* $(FUZZ_FLAGS) -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build/fuzz/$*/ \
	  $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) build/fuzz/$*/corpus $(call fuzz_seeds,$*)

COVERED := build/fuzz-coverage
$(FUZZERS:%=fuzz-coverage-%): fuzz-coverage-%: deps-fuzz
	+@$(call fuzz_build,$(COVERED),CFLAGS="-O0 -fprofile-instr-generate -fcoverage-mapping" \
	  LDFLAGS=-fprofile-instr-generate ISA_LEVEL="$(ISA_COMPACT)" SANITIZE=,$*)
	@LLVM_PROFILE_FILE=$(COVERED)/$*.profraw $(COVERED)/fuzz_$* -runs=0 \
	  $(wildcard build/fuzz/$*/corpus) $(call fuzz_seeds,$*) 2>$(COVERED)/$*.log
	@llvm-profdata merge $(COVERED)/$*.profraw -o $(COVERED)/$*.profdata
	@llvm-cov report $(COVERED)/fuzz_$* -instr-profile=$(COVERED)/$*.profdata \
	  -show-region-summary=false -show-branch-summary=false $(FUZZ_COVERS_$*)

# The program fuzzer starts from the programs of the unit tests, one to a file.
FUZZ_SEEDS_program += build/fuzz/program/seeds
FUZZ_COVERS_program := engine/front_ends engine/mlir engine/dialects

fuzz-program fuzz-coverage-program: build/fuzz/program/seeds
build/fuzz/program/seeds: $(shell find tests/engine -name '*.mlir' 2>/dev/null)
	@rm -rf $@ && mkdir -p $@
	@for file in $^; do \
	  csplit --quiet --digits=3 --prefix=$@/$$(basename $$file .mlir)- $$file '/^\/\/ -----$$/' '{*}'; \
	done
