# SPDX-License-Identifier: MIT

lib-soname := libkloom.so.0

# From the top down. A file calls only into its own folder and those after it.
lib-layers := $(addprefix userlib/,extra run io sync core backend/threads backend/device \
	backend/device/pthread backend/device/carrier backend base)
lib-objects := $(call objects,$(wildcard $(lib-layers:=/*.c) $(lib-layers:=/*-$(ARCH).S)))

.PHONY: lib
lib: build/libkloom.a build/libkloom.so ## Build the library, which takes only a C compiler

$(lib-objects): cflags += -fPIC -fvisibility=hidden -fno-plt -fno-lto -fno-function-sections

# A kill must not strike inside the library, so all its code goes in a section with known ends.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
$(lib-objects): finish-object = && $(OBJCOPY) $(foreach name,.text .text.hot .text.unlikely \
	.text.startup .text.exit,--rename-section $(name)=kloom_text) $@
$(lib-objects): userlib/build.mk

# Or each atomic operation would be a call into libgcc, whose code is outside that section.
ifeq ($(ARCH),aarch64)
$(lib-objects): cflags += -mno-outline-atomics
endif

# Appending (q) keeps both members if two folders have a file of one name.
build/libkloom.a: $(lib-objects)
	$(call step,AR) rm -f $@; $(AR) qcs $@ $^

build/$(lib-soname): $(lib-objects) userlib/libkloom.map
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -shared -o $@ $(lib-objects) \
		-Wl,-soname,$(lib-soname),-z,defs,--version-script=userlib/libkloom.map

build/libkloom.so: build/$(lib-soname)
	$(call step,LN) ln -sf $(lib-soname) $@
