# What each job needs from Debian and from PyPI. The jobs install it by themselves.

# `make deps-JOB` installs DEBIAN_JOB. A file in mk/ may add to these lists, or start another.
DEBIAN_build += gcc libc6-dev pkg-config libcjson-dev libuv1-dev libmicrohttpd-dev libgnutls28-dev \
                libmbedtls-dev libblas-dev liblapack-dev liblapacke-dev zlib1g-dev \
                libcurl4-openssl-dev libstb-dev ca-certificates curl
DEBIAN_test += $(DEBIAN_build) libcmocka-dev python3-venv openssl
DEBIAN_lint += $(DEBIAN_test) clang-format clang-tidy clang-tools
DEBIAN_bench += $(DEBIAN_test)

.PHONY: deps
deps: deps-build

deps-%:
	@scripts/install-packages $(DEBIAN_$*)

# A job installs first and builds in a second make, which then finds the libraries. That one uses
# every core, unless this one was given -j.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# $(call python_environment,NAME) defines the environment of requirements/NAME.txt:
#   VENV_NAME    its folder; set it to use one that exists elsewhere
#   PYTHON_NAME  its interpreter
#   venv-NAME    the target that creates it, or brings it up to date
# The stamp holds the requirements' text, so a new clone can reuse an environment.
SYSTEM_PYTHON ?= /usr/bin/python3
define python_environment
VENV_$(1) ?= .venv/$(1)
PYTHON_$(1) = $$(VENV_$(1))/bin/python
.PHONY: venv-$(1)
venv-$(1): deps-test
	@cat requirements/*.txt | cmp -s - $$(VENV_$(1))/$(1).installed || { \
	  echo "Installing requirements/$(1).txt from PyPI into $$(VENV_$(1))" && \
	  { test -x $$(VENV_$(1))/bin/pip || $$(SYSTEM_PYTHON) -m venv $$(VENV_$(1)); } && \
	  $$(PYTHON_$(1)) -m pip install --quiet --no-compile -r requirements/$(1).txt && \
	  cat requirements/*.txt >$$(VENV_$(1))/$(1).installed; }
endef

# "test" is light. "models" adds JAX, PyTorch and ONNX Runtime: several gigabytes.
$(foreach name,test models,$(eval $(call python_environment,$(name))))
