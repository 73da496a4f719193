# SPDX-License-Identifier: MIT

posix-soname := libkloom-posix.so.0
posix-objects := $(call objects,$(wildcard userlib/posix/*.c userlib/posix/*-$(ARCH).S))

lib: build/libkloom-posix.so

# It defines what libc's headers would check, rename or take for granted.
$(posix-objects): cflags += -fPIC -fvisibility=hidden -fno-plt -fno-lto -U_FORTIFY_SOURCE \
	-fno-delete-null-pointer-checks -Wno-nonnull-compare
ifeq ($(ARCH),aarch64)
$(posix-objects): cflags += -mno-outline-atomics
endif

# Its functions call each other, whatever else is preloaded. It finds the library beside itself.
build/$(posix-soname): $(posix-objects) build/libkloom.so
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -shared -o $@ $(posix-objects) -Lbuild -lkloom \
		-Wl,-soname,$(posix-soname),-z,defs,-z,nodelete,-Bsymbolic-functions $(POSIX_RPATH)

POSIX_RPATH ?= -Wl,-rpath,'$$ORIGIN'

build/libkloom-posix.so: build/$(posix-soname)
	$(call step,LN) ln -sf $(posix-soname) $@
