# Every tests/**/test_*.c is a cmocka program. tests/support/ holds what they share.

UNIT_SOURCES := $(sort $(shell find tests -name 'test_*.c' 2>/dev/null))
UNIT_PROGRAMS := $(UNIT_SOURCES:%.c=$(BUILD)/%)

$(BUILD)/libsupport.a: $(call objects,$(call sources,tests/support))
	@mkdir -p $(@D) && rm -f $@
	@$(AR) qcs $@ $^

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libsupport.a $(ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS_server) $(LIBS_client) $(shell pkg-config --libs cmocka) -o $@

# This one makes each allocation fail in turn.
$(BUILD)/tests/engine/runtime/test_stand_ins: LINK += -Wl,--wrap=td_budget_charge

.PHONY: unit-test $(UNIT_PROGRAMS:=.run)
test-programs: $(UNIT_PROGRAMS)
unit-test: $(UNIT_PROGRAMS:=.run)

$(UNIT_PROGRAMS:=.run): %.run: %
	@echo $< && $<
