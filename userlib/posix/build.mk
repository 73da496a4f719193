# SPDX-License-Identifier: MIT

posix-soname := libkloom-posix.so.0
posix-objects := $(call objects,$(wildcard userlib/posix/*.c userlib/posix/*-$(ARCH).S))

lib: build/libkloom-posix.so

# A cancel unwinds through its functions.
$(posix-objects): cflags += -fPIC -fvisibility=hidden -fno-plt -fno-lto -fexceptions

# The module holds addresses in it for as long as the process lives.
build/$(posix-soname): $(posix-objects)
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -shared -o $@ $^ \
		-Wl,-soname,$(posix-soname),-z,defs,-z,nodelete

build/libkloom-posix.so: build/$(posix-soname)
	$(call step,LN) ln -sf $(posix-soname) $@
