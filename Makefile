# `make` builds the programs, `make run` serves the example and `make test` runs the tests.
# Each further job (checks, fuzzing, benchmarks) has its own file in mk/.

# A sanitised build, such as SANITIZE=address,undefined, gets a folder of its own.
comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))

PACKAGES_engine := libcjson
PACKAGES_store := libuv
PACKAGES_server := libmicrohttpd gnutls zlib
PACKAGES_client := libcurl stb
PACKAGES := $(PACKAGES_engine) $(PACKAGES_store) $(PACKAGES_server) $(PACKAGES_client)

FORTRAN_RUNTIME := -l:libgfortran.so.5

# Libraries are looked up late (=), because `make run` may have to install them first.
LIBS_engine = $(shell pkg-config --libs $(PACKAGES_engine)) $(FORTRAN_RUNTIME) -lm
LIBS_store = $(shell pkg-config --libs $(PACKAGES_store)) -lmbedcrypto $(LIBS_engine)
LIBS_server = $(shell pkg-config --libs $(PACKAGES_server)) $(LIBS_store)
LIBS_client = $(shell pkg-config --libs $(PACKAGES_client)) $(LIBS_store)

CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g1
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# No contraction: an answer's bits must not depend on where the compiler saw a chance for an FMA.
LANGUAGE = -std=c11 -D_GNU_SOURCE -ffp-contract=off -pthread -I. \
           $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(if $(WERROR),-Werror) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) -pthread $(SANITIZERS) $(LDFLAGS) -Wl,--as-needed

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# engine/kernels/isa/ is compiled once for each instruction set.
MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null || true)
ISAS := portable $(if $(filter x86_64%,$(MACHINE)),avx2 avx512) $(if $(filter aarch64%,$(MACHINE)),neon)
ISA_FLAGS_neon := -DTD_ISA=neon -DTD_ISA_NEON
ISA_FLAGS_portable := -DTD_ISA=portable
ISA_FLAGS_avx2 := -DTD_ISA=avx2 -DTD_ISA_AVX2 -mavx2 -mfma
ISA_FLAGS_avx512 := -DTD_ISA=avx512 -DTD_ISA_AVX512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma
ISA_SOURCES := $(call sources,engine/kernels/isa)
ISA_OBJECTS := $(foreach isa,$(ISAS),$(ISA_SOURCES:%.c=$(BUILD)/obj/%.$(isa).o))

LAPACK_SOURCES := $(call sources,engine/graph/routines/lapack)
LAPACK_OBJECT := $(BUILD)/obj/private_lapack.o

ENGINE_SOURCES := $(filter-out $(ISA_SOURCES) $(LAPACK_SOURCES),$(call sources,engine))
ENGINE_OBJECTS := $(call objects,$(ENGINE_SOURCES)) $(ISA_OBJECTS) $(LAPACK_OBJECT)
STORE_OBJECTS := $(call objects,$(call sources,model_store))
SERVER_OBJECTS := $(call objects,$(filter-out %/main.c,$(call sources,server)))
CLIENT_OBJECTS := $(call objects,$(filter-out %/main.c,$(call sources,client)))

# Everything but the two main functions, for the programs and the unit tests to link against.
ARCHIVES := $(BUILD)/libserver.a $(BUILD)/libclient.a $(BUILD)/libstore.a $(BUILD)/libtensord.a
PROGRAMS := $(if $(wildcard server/main.c),$(BUILD)/tensord) $(if $(wildcard client/main.c),$(BUILD)/tensorctl)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules

all: $(BUILD)/libtensord.a $(PROGRAMS)

clean:
	rm -rf build

$(BUILD)/tensord: $(BUILD)/obj/server/main.o $(filter-out %/libclient.a,$(ARCHIVES))
	@echo "LINK $@"
	@$(LINK) $^ $(LIBS_server) -o $@

$(BUILD)/tensorctl: $(BUILD)/obj/client/main.o $(filter-out %/libserver.a,$(ARCHIVES))
	@echo "LINK $@"
	@$(LINK) $^ $(LIBS_client) -o $@

$(BUILD)/libtensord.a: $(ENGINE_OBJECTS)
$(BUILD)/libstore.a: $(STORE_OBJECTS)
$(BUILD)/libserver.a: $(SERVER_OBJECTS)
$(BUILD)/libclient.a: $(CLIENT_OBJECTS)
$(ARCHIVES):
	@mkdir -p $(@D) && rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D) && echo "CC $<"
	@$(COMPILE) -c $< -o $@

# The parts of the reference LAPACK and BLAS that we call are linked into one object, where our own
# routines come first and so take the place of theirs. All Fortran names are then made local. So the
# system's choice of BLAS changes no answer, and a program that embeds the library keeps its own.
NETLIB = $(shell pkg-config --variable=libdir lapack-netlib)
LAPACK_ARCHIVES ?= $(NETLIB)/lapack/liblapack.a $(NETLIB)/blas/libblas.a
OBJCOPY ?= objcopy
$(LAPACK_OBJECT): $(call objects,$(LAPACK_SOURCES))
	@echo "LINK $@"
	@$(LD) -r --allow-multiple-definition $^ $(LAPACK_ARCHIVES) -o $@
	@$(OBJCOPY) --wildcard --localize-symbol='[a-z]*_' --localize-symbol='__la_*' $@

# gcc keeps a register tile in registers only at -O3.
ISA_COMPACT := -O1 -DTD_COMPACT_KERNELS
ISA_LEVEL ?= $(if $(SANITIZE),$(ISA_COMPACT),-O3)
define isa_rule
$$(BUILD)/obj/%.$(1).o: %.c
	@mkdir -p $$(@D) && echo "CC $$< ($(1))"
	@$$(COMPILE) $$(ISA_LEVEL) -fno-math-errno -fno-trapping-math $$(ISA_FLAGS_$(1)) -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rule,$(isa))))

include mk/deps.mk $(filter-out mk/deps.mk,$(sort $(wildcard mk/*.mk)))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
