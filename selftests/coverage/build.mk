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

.PHONY: coverage
coverage: ## Measure which lines of kmod/ and userlib/ the C selftests run
## ONLY=kmod or ONLY=userlib, and TESTS="a b", narrow it
	+@selftests/coverage/measure.sh $(if $(ONLY),--only '$(ONLY)') $(TESTS)
