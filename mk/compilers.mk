# `make test-compilers` builds everything with the newest gcc and clang, with warnings as errors, and
# runs the unit tests. The compilers come from conda-forge; headers and libraries are this system's.

COMPILERS ?= build/compilers/bin
build/compilers/bin:
	@echo "Installing gcc 15 and clang 21 from conda-forge into $(@D), with micromamba"
	@micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge gcc=15 clang=21

SYSTEM_LIBRARIES = /usr/lib/$(shell gcc -print-multiarch)
NEW_gcc = $(abspath $(COMPILERS))/gcc --sysroot=/ -isystem /usr/include/$(shell gcc -print-multiarch) \
          -B/usr/bin -B$(SYSTEM_LIBRARIES)
NEW_clang = $(abspath $(COMPILERS))/clang --no-default-config --target=$(MACHINE) --sysroot=/ -B/usr/bin

.PHONY: test-compilers
test-compilers: test-compiler-gcc test-compiler-clang

test-compiler-%: deps-test $(COMPILERS)
	@$(MAKE) $(SUBMAKE_FLAGS) CC="$(NEW_$*)" BUILD=build/new-$* WERROR=1 test-programs unit-test
