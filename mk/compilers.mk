# `make test-compilers` builds everything with the newest gcc and clang, with warnings as errors, and
# runs the unit tests. The compilers come from conda-forge; headers and libraries are this system's.

COMPILERS ?= build/compilers/bin
build/compilers/bin:
	@echo "Installing gcc 15 and clang 21 from conda-forge into $(@D), with micromamba"
	@micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge \
	  gcc_impl_linux-64=15 clang=21

MULTIARCH = $(shell gcc -print-multiarch)
NEW_gcc = $(abspath $(COMPILERS))/x86_64-conda-linux-gnu-gcc --sysroot=/ \
          -isystem /usr/include/$(MULTIARCH)
NEW_clang = $(abspath $(COMPILERS))/clang --no-default-config --target=$(MULTIARCH) --sysroot=/
SYSTEM_LINKER = -B/usr/bin -B/usr/lib/$(MULTIARCH)

.PHONY: test-compilers
test-compilers: test-compiler-gcc test-compiler-clang

test-compiler-%: deps-test $(COMPILERS)
	@$(MAKE) $(SUBMAKE_FLAGS) CC="$(NEW_$*)" LDFLAGS="$(SYSTEM_LINKER)" BUILD=build/new-$* \
	  WERROR=1 --output-sync test-programs unit-test
