# SPDX-License-Identifier: MIT
# The rules that all directories share. Each directory's own are in its build.mk.
# `make help` shows each comment that starts with two hash signs.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

ARCH ?= $(shell uname -m)
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

# Rules use these, so that CFLAGS and the like stay the user's. A build.mk may add to them per file.
cppflags = -D_GNU_SOURCE -I. -Iuserlib/include $(CPPFLAGS)
cflags = -std=gnu11 -Wall -Wextra -pthread $(CFLAGS)
cxxflags = -std=gnu++17 -Wall -Wextra -pthread $(CXXFLAGS)

# $(call step,LABEL) goes before a command that makes $@. V=1 shows the command, not the label.
ifeq ($(V),1)
step = mkdir -p $(@D);
else
step = @mkdir -p $(@D); printf '  %-7s %s\n' $(1) $@;
endif

# $(call objects,SOURCES)
objects = $(patsubst %,build/obj/%.o,$(1))

# $(eval $(call program,OUTPUT,SOURCES,FLAGS,LIBS)) makes a program with the static library in it.
# FLAGS are for compiling and linking both.
define program
$(call objects,$(2)): private cflags += $(3)
$(call objects,$(2)): private cxxflags += $(3)
$(1): $(call objects,$(2)) build/libkloom.a
	$$(call step,LD) $(if $(filter %.cc,$(2)),$$(CXX) $$(cxxflags),$$(CC) $$(cflags)) $(3) \
		$$(LDFLAGS) -o $$@ $$(filter %.o,$$^) build/libkloom.a $(4)
endef

.PHONY: all clean help
all: lib ## Build the library, the examples and, given its headers, the running kernel's module

build/obj/%.c.o: %.c
	$(call step,CC) $(CC) $(cppflags) $(cflags) -MMD -MP -c -o $@ $< $(finish-object)

build/obj/%.S.o: %.S
	$(call step,AS) $(CC) $(cppflags) $(cflags) -MMD -MP -c -o $@ $< $(finish-object)

build/obj/%.cc.o: %.cc
	$(call step,CXX) $(CXX) $(cppflags) $(cxxflags) -MMD -MP -c -o $@ $<

# These come first, because the others may use their variables.
first := userlib/build.mk userlib/examples/build.mk selftests/build.mk
include $(first) $(filter-out $(first) build/%,$(sort $(wildcard */build.mk */*/build.mk)))
-include $(shell find build/obj -name '*.d' 2>/dev/null)

clean: ## Remove build/ (the cached kernels stay)
	rm -rf build

help: ## Show this list
	@sed -n -e 's/^\([a-z-]*\):.* ## /\1|/p' -e 's/^## /|  /p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "%-12s %s\n", $$1, substr($$0, length($$1) + 2) }'
