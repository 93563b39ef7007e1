# `make test` runs the quick tests: cmocka programs, then pytest. The jobs below it need JAX and
# PyTorch, and download pretrained models.
# PYTEST_FLAGS is passed on, as in PYTEST_FLAGS='-k reload -x'. LONG=1 adds the slow repetitions.

# Python tests and benchmarks find the programs here.
export TENSORD_BUILD = $(abspath $(BUILD))

# Importing the frameworks takes three times as long from their sources as from bytecode.
export PYTHONPYCACHEPREFIX ?= $(abspath build/python)
unexport PYTHONDONTWRITEBYTECODE

# Instrumented and emulated tests are several times slower, so they run fewer random cases.
ifeq ($(LONG),)
ifneq ($(SANITIZE)$(filter emulated-tests,$(MAKECMDGOALS)),)
export FEW_SEEDS := 1
endif
endif

PYTEST = -m pytest $(if $(LONG),--long) $(WORKERS)

.PHONY: test test-programs python-test test-examples test-frameworks test-networks

# These tests spend half their time waiting for a server.
test python-test: WORKERS = -n $$((2 * $$(nproc))) --maxprocesses=8 --dist=worksteal

test: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) --output-sync test-programs unit-test
	@$(PYTHON_test) $(PYTEST) $(PYTEST_FLAGS)

python-test: venv-test
	@$(MAKE) $(SUBMAKE_FLAGS) all $(TEST_PROGRAMS)
	@$(PYTHON_test) $(PYTEST) $(PYTEST_FLAGS)

test-programs: all $(TEST_PROGRAMS)

# Most of their time is the frameworks' compiling, on one core. A worker takes up to 2 GB.
test-examples test-frameworks: WORKERS = -n $(shell nproc) --maxprocesses=4 --dist=worksteal

test-examples test-frameworks test-networks: test-%: venv-models
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(PYTHON_models) $(PYTEST) tests/$* $(PYTEST_FLAGS)
