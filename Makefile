# make, make check, make tidy, make install. V=1 shows commands; BUILD=DIR builds elsewhere.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -flto=auto
WERROR ?=
ARCH ?= $(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),arm64,x86)
PREFIX ?= /usr/local
ZSH_COMPLETION_DIR ?= $(PREFIX)/share/zsh/site-functions
Q := $(if $(V),,@)

PACKAGES := libbpf libelf libdw libzstd jansson libpq ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-unused-parameter $(WERROR)
PACKAGE_FLAGS := $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))))
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -isystem $(BUILD) $(PACKAGE_FLAGS) $(WARNINGS)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(ARCH) -I. -Iinclude $(WARNINGS)
# By the variable's name, so that the rules hold however BUILD is spelled next time.
DEPENDENCY_FLAGS = -MP -MT '$$(BUILD)/$(<:.c=.o)'
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lpg_query -lm -pthread

SOURCES := $(wildcard src/*.c src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
BPF_OBJECTS := $(BUILD)/bpf/probes.bpf.o $(BUILD)/bpf/sampler.bpf.o
SKELETON := $(BUILD)/probes.skel.h
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
FUZZ_SOURCES := $(wildcard tests/fuzz/fuzz_*.c)
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

.PHONY: all check fuzz fuzzers tidy install uninstall clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/pgiotop

$(BUILD)/pgiotop: $(OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.bpf.o: %.bpf.c
	@echo "  BPF   $<"
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -MD $(DEPENDENCY_FLAGS) -c -o $@ $<

$(SKELETON): $(BPF_OBJECTS)
	@echo "  SKEL  $@"
	$(Q)$(BPFTOOL) gen object $(BUILD)/probes.o $^
	$(Q)$(BPFTOOL) gen skeleton $(BUILD)/probes.o name probes_bpf >$@

$(filter $(BUILD)/src/live/%,$(OBJECTS)): $(SKELETON)

$(BUILD)/%.o: %.c
	@echo "  CC    $<"
	@mkdir -p $(@D)
	$(Q)$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD $(DEPENDENCY_FLAGS) -c -o $@ $<

# From an archive, a test takes only the modules that it uses.
$(BUILD)/modules.a: $(filter-out %/main.o,$(OBJECTS))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/modules.a
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

# cmocka 2 deprecates assertions for which cmocka 1 has no substitute.
$(UNIT_TESTS:=.o): HOST_FLAGS += -Wno-deprecated-declarations

check: $(UNIT_TESTS)
	$(Q)for test in $^; do $$test || exit 1; done

# libFuzzer needs every module compiled again, by clang and with the sanitizers.
fuzzers:
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS="$(FUZZ_FLAGS)" \
		$(FUZZ_SOURCES:%.c=$(BUILD)/fuzz/%)

$(FUZZ_SOURCES:%.c=$(BUILD)/%): %: %.o $(BUILD)/modules.a
	$(Q)$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)

FUZZ_SECONDS ?= 300
fuzz: all
	PGIOTOP=$(abspath $(BUILD))/pgiotop FUZZ_SECONDS=$(FUZZ_SECONDS) \
		/usr/bin/python3 -B -m pytest -p no:cacheprovider -rP tests/test_fuzz.py

tidy: $(addprefix tidy/,$(SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES) $(BPF_SOURCES))

tidy/bpf/%:
	$(Q)clang-tidy --quiet bpf/$* -- $(BPF_FLAGS)

tidy/%: $(SKELETON)
	$(Q)clang-tidy --quiet $* -- $(HOST_FLAGS)

# The shell leaves the tilde in PREFIX=~/opt alone, unless it is bash.
destination = "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(1))"
PROGRAM_PATH = $(call destination,$(PREFIX)/bin/pgiotop)
MANUAL_PATH = $(call destination,$(PREFIX)/share/man/man1/pgiotop.1)
BASH_PATH = $(call destination,$(PREFIX)/share/bash-completion/completions/pgiotop)
ZSH_PATH = $(call destination,$(ZSH_COMPLETION_DIR)/_pgiotop)

install: $(BUILD)/pgiotop
	install -D -m 755 $< $(PROGRAM_PATH)
	install -D -m 644 man/pgiotop.1 $(MANUAL_PATH)
	install -D -m 644 completion/pgiotop.bash $(BASH_PATH)
	install -D -m 644 completion/_pgiotop $(ZSH_PATH)

uninstall:
	rm -f $(PROGRAM_PATH) $(MANUAL_PATH) $(BASH_PATH) $(ZSH_PATH)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d) $(UNIT_TESTS:=.d) $(FUZZ_SOURCES:%.c=$(BUILD)/%.d)
