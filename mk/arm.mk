# `make test-arm` cross-compiles the tests of kernels, passes and products, and runs them under qemu.

DEBIAN_arm += $(DEBIAN_test) gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user libcmocka-dev:arm64

KERNEL_TESTS := $(filter $(addprefix $(BUILD)/tests/engine/,kernels/% passes/% runtime/test_products),\
                  $(patsubst %.c,$(BUILD)/%,$(shell find tests/engine -name 'test_*.c' 2>/dev/null)))

.PHONY: test-arm emulated-tests $(KERNEL_TESTS:=.emulate)

test-arm: deps-arm
	@$(MAKE) $(SUBMAKE_FLAGS) --output-sync CC=aarch64-linux-gnu-gcc BUILD=build/arm64 PACKAGES= emulated-tests

# These tests read no files, so they need none of the libraries.
$(BUILD)/libcompiler.a: $(filter-out $(LAPACK_OBJECT) $(addprefix $(BUILD)/obj/engine/,dialects/% formats/% mlir/% profile/%),$(ENGINE_OBJECTS))
	@rm -f $@ && $(AR) qcs $@ $^

$(KERNEL_TESTS:=.bare): $(BUILD)/%.bare: $(BUILD)/obj/%.o $(BUILD)/libsupport.a $(BUILD)/libcompiler.a
	@mkdir -p $(@D)
	@$(LINK) $^ -lcmocka -lm -o $@

emulated-tests: $(KERNEL_TESTS:=.emulate)
$(KERNEL_TESTS:=.emulate): %.emulate: %.bare
	@echo $< && qemu-aarch64 $<
