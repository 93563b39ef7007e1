# `make lint` runs every static check, and `make format` mends what the formatters can.
# One file: `make build/lint/engine/base/arena.tidy`.

C_FOLDERS := $(wildcard engine model_store server client tests examples)
C_FILES := $(sort $(shell find $(C_FOLDERS) -name '*.[ch]'))
TIDY_SOURCES := $(filter-out $(ISA_SOURCES),$(filter %.c,$(C_FILES)))
TIDIED := build/lint$(if $(LONG),-long)
TIDY_STAMPS := $(TIDY_SOURCES:%.c=$(TIDIED)/%.tidy) \
               $(foreach isa,$(ISAS),$(ISA_SOURCES:%.c=$(TIDIED)/%.$(isa).tidy))

# How far the static analyser follows a function's paths. Its own default, for LONG=1, takes six
# times as long.
ANALYSER_FLAGS := $(if $(LONG),,-Xclang -analyzer-config -Xclang max-nodes=10000)

# The examples include the header as it is installed.
$(TIDIED)/examples/%.tidy: LANGUAGE += -isystem engine

.PHONY: lint lint-format lint-includes lint-python lint-tidy format

lint: deps-lint venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync lint-format lint-includes lint-python lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-includes:
	@$(PYTHON_test) scripts/check_includes.py

lint-python:
	@$(PYTHON_test) -m ruff check --quiet
	@$(PYTHON_test) -m ruff format --quiet --diff
	@$(PYTHON_test) -m mypy

lint-tidy: $(TIDY_STAMPS)

format: deps-lint venv-test
	@clang-format -i $(C_FILES)
	@$(PYTHON_test) -m ruff check --quiet --fix-only
	@$(PYTHON_test) -m ruff format --quiet

# $(call tidy_rule,SUFFIX,FLAGS). A stamp is out of date once its source or a header of it changes.
define tidy_rule
$$(TIDIED)/%$(1).tidy: %.c .clang-tidy .clang-query
	@mkdir -p $$(@D) && echo "TIDY $$*$(1)"
	@$$(CC) $$(LANGUAGE) $(2) -MM -MP -MT $$@ -MF $$@.d $$<
	@clang-tidy --quiet $$< -- $$(LANGUAGE) $$(WARNINGS) $$(ANALYSER_FLAGS) -fno-caret-diagnostics $(2)
	@clang-query -f .clang-query $$< -- $$(LANGUAGE) -w $(2) >$$@.matches
	@! grep -A 2 'binds here' $$@.matches
	@touch $$@
endef
$(eval $(call tidy_rule,,))
$(foreach isa,$(ISAS),$(eval $(call tidy_rule,.$(isa),$(ISA_FLAGS_$(isa)))))

-include $(wildcard $(TIDY_STAMPS:=.d))
