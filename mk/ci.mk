# `.ci/run` has the checks of every change. These targets serve it, and run what it leaves out.

.PHONY: ci-packages test-long

# All that CI fetches. Its stages run side by side, and only one program at a time can install.
DEBIAN_ci = $(sort $(DEBIAN_lint) $(DEBIAN_fuzz) $(DEBIAN_arm) $(DEBIAN_interop) $(DEBIAN_deploy))
CI_ENVIRONMENTS := models test interop perf_analyzer signing

ci-packages: deps-ci
	@$(MAKE) $(SUBMAKE_FLAGS) $(CI_ENVIRONMENTS:%=venv-%) $(PROMTOOL) $(KUBERNETES) $(IMAGE_BASE)

LONG_JOBS := lint test test-frameworks test-examples test-networks test-deploy test-address \
             test-arm test-compilers test-install

test-long:
	@set -e; for job in $(LONG_JOBS); do \
	  printf '\n== %s\n' $$job; $(MAKE) --no-print-directory LONG=1 $$job; done
