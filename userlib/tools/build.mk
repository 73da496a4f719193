# SPDX-License-Identifier: MIT

tool-libs := -ldw -lelf -ljson-c -ltracefs -ltraceevent -lseccomp
tool-objects := $(call objects,$(wildcard userlib/tools/*.c))
tool-lacks := $(strip $(foreach lib,$(tool-libs:-l%=lib%.so), \
	$(if $(filter /%,$(shell $(CC) -print-file-name=$(lib) 2>/dev/null)),,$(lib))))
tool-advice := The command kloom needs $(tool-lacks): run scripts/packages tools

.PHONY: tools tools-at-hand
tools: build/kloom ## Build the command that looks into running programs, build/kloom

$(tool-objects): cppflags += -DKLOOM_VERSION='"$(version)"'
build/obj/userlib/tools/main.c.o: scripts/packaging/version

all test-programs: tools-at-hand
ifeq ($(tool-lacks),)
# The headers of libtracefs expect to find those of libtraceevent beside them.
$(tool-objects): cppflags += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libtracefs))
tools-at-hand: build/kloom
build/kloom: $(tool-objects) $(call objects,userlib/base/quota.c)
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $^ $(tool-libs)
else
tools-at-hand:
	@echo '$(tool-advice)' >&2
build/kloom:
	@echo '$(tool-advice)' >&2; exit 1
endif
