# SPDX-License-Identifier: GPL-2.0-only

# The C selftests again, linked with a library that counts its lines.
counted-objects := $(lib-objects:build/obj/%=build/coverage/userlib/%)

$(counted-objects): build/coverage/userlib/%.o: % $(shell find userlib/ uapi/ -name '*.h')
	$(call step,CC) rm -f $(@:.o=.gcda); $(CC) $(cppflags) $(cflags) -fPIC -fno-plt --coverage \
		-fprofile-update=atomic -fno-reorder-functions -fno-reorder-blocks-and-partition \
		-c -o $@ $< && $(OBJCOPY) --rename-section .text=kloom_text $@

build/coverage/bin/%: build/obj/selftests/%.c.o build/obj/selftests/coverage/exit.c.o \
		$(counted-objects)
	$(call step,LD) $(CC) $(cflags) --coverage -Wl,--wrap=_exit -o $@ $^ $(selftest-libs-$(*F))
.SECONDARY: build/obj/selftests/coverage/exit.c.o

# libkloom-posix again, counting its lines. A copy of the command finds it there, beside itself.
counted-layer-objects := $(patsubst %,build/coverage/userlib/%.o, \
	$(wildcard userlib/posix/*.c userlib/posix/*-$(ARCH).S))

$(counted-layer-objects): build/coverage/userlib/%.o: % $(shell find userlib/ uapi/ -name '*.h')
	$(call step,CC) rm -f $(@:.o=.gcda); $(CC) $(cppflags) $(cflags) -fPIC -fvisibility=hidden \
		-fno-plt -fexceptions --coverage -fprofile-update=atomic -c -o $@ $<

build/obj/selftests/coverage/layer_exit.c.o: cflags += -fPIC
build/coverage/libkloom-posix.so.0: $(counted-layer-objects) \
		build/obj/selftests/coverage/layer_exit.c.o
	$(call step,LD) $(CC) $(cflags) --coverage -shared -o $@ $^ -Wl,-soname,$(@F),-z,defs,-z,nodelete

build/coverage/kloom: build/kloom
	$(call step,COPY) cp $< $@

build/coverage/bin/posix/%: build/selftests/% build/coverage/kloom
	$(call step,GEN) sed 's,build/kloom ,build/coverage/kloom ,' $< >$@ && chmod +x $@

.PHONY: coverage
coverage: ## Measure which lines of kmod/ and userlib/ the C selftests run, under kloom run too
## ONLY=kmod or ONLY=userlib, and TESTS="a b", narrow it
	+@selftests/coverage/measure.sh $(if $(ONLY),--only '$(ONLY)') $(TESTS)
