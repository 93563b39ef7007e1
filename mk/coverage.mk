# `make coverage CORPUS=DIR` reports the lines of each source folder that `make test` and
# `make conformance` run. build/coverage/html/ then shows which.

DEBIAN_coverage += $(DEBIAN_fuzz)

COVERAGE := build/coverage
# %m gives each program one file, into which all of its runs are merged.
COUNT_LINES := -fprofile-instr-generate=$(abspath $(COVERAGE))/counts/%m.profraw
COUNTED_PROGRAMS = $(patsubst $(BUILD)/%,$(COVERAGE)/%,$(PROGRAMS) $(UNIT_PROGRAMS) $(DIFFERENTIAL_RUNNER))
llvm_cov = llvm-cov $(1) -instr-profile=$(COVERAGE)/all.profdata $(firstword $(COUNTED_PROGRAMS)) \
           $(addprefix -object=,$(COUNTED_PROGRAMS)) -show-region-summary=false -show-branch-summary=false

.PHONY: coverage coverage-report
coverage: deps-coverage
	@rm -rf $(COVERAGE)/counts
	@set -e; for job in test $(if $(CORPUS),conformance); do \
	  $(MAKE) --no-print-directory CC=clang BUILD=$(COVERAGE) LDFLAGS=$(COUNT_LINES) \
	    CFLAGS="-O1 $(COUNT_LINES) -fcoverage-mapping" ISA_LEVEL="$(ISA_COMPACT)" $$job; done
	@$(MAKE) --no-print-directory coverage-report

coverage-report:
	@llvm-profdata merge $(COVERAGE)/counts/*.profraw -o $(COVERAGE)/all.profdata
	@$(call llvm_cov,show) -format=html -output-dir=$(COVERAGE)/html -ignore-filename-regex=tests/
	@for folder in engine model_store server client; do \
	  $(call llvm_cov,report) $$folder | \
	    awk -v folder=$$folder '/^TOTAL/ { printf "%-12s %s of %d lines\n", folder, $$7, $$5 }'; done
