# make, make check, make tidy, make install. V=1 shows commands; BUILD=DIR builds elsewhere.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -flto=auto
WERROR ?=
ARCH ?= $(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),arm64,x86)
Q := $(if $(V),,@)

PACKAGES := libbpf libelf libdw libzstd jansson libpq ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-unused-parameter $(WERROR)
PACKAGE_FLAGS := $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))))
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -isystem $(BUILD) $(PACKAGE_FLAGS) $(WARNINGS)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(ARCH) -I. -Iinclude $(WARNINGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lpg_query -lm -pthread

SOURCES := $(wildcard src/*.c src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
BPF_OBJECTS := $(BUILD)/bpf/probes.bpf.o $(BUILD)/bpf/sampler.bpf.o
SKELETON := $(BUILD)/probes.skel.h
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)

.PHONY: all check tidy clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/pgiotop

$(BUILD)/pgiotop: $(OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.bpf.o: %.bpf.c
	@echo "  BPF   $<"
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -MD -MP -c -o $@ $<

$(SKELETON): $(BPF_OBJECTS)
	@echo "  SKEL  $@"
	$(Q)$(BPFTOOL) gen object $(BUILD)/probes.o $^
	$(Q)$(BPFTOOL) gen skeleton $(BUILD)/probes.o name probes_bpf >$@

$(filter $(BUILD)/src/live/%,$(OBJECTS)): $(SKELETON)

$(BUILD)/%.o: %.c
	@echo "  CC    $<"
	@mkdir -p $(@D)
	$(Q)$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# From an archive, a test takes only the modules that it uses.
$(BUILD)/modules.a: $(filter-out %/main.o,$(OBJECTS))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/modules.a
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

check: $(UNIT_TESTS)
	$(Q)for test in $^; do $$test || exit 1; done

tidy: $(addprefix tidy/,$(SOURCES) $(UNIT_SOURCES) $(BPF_SOURCES))

tidy/bpf/%:
	$(Q)clang-tidy --quiet bpf/$* -- $(BPF_FLAGS)

tidy/%: $(SKELETON)
	$(Q)clang-tidy --quiet $* -- $(HOST_FLAGS)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d) $(UNIT_TESTS:=.d)
