# SPDX-License-Identifier: GPL-2.0-only
# NAME.c becomes build/selftests/policy/NAME, with the module's own policy in it. It needs no VM.

policy-objects := $(call objects,$(wildcard kmod/policy/*.c selftests/policy/lib/*.c))
policy-guesses := $(call objects,kmod/policy/guess.c)
policy-sources := $(wildcard selftests/policy/*.c)
policy-tests := $(policy-sources:%.c=build/%)

# The kernel's source package has its lists and helpers in a form for user space.
policy-headers := build/selftests/policy/kernel
$(policy-headers):
	$(call step,LN) ln -sfn "$$(scripts/kernel source)/tools/include" $@

$(policy-objects) $(call objects,$(policy-sources)): | $(policy-headers) $(kselftest)
$(policy-objects) $(call objects,$(policy-sources)): \
	private cppflags += -Ikmod -isystem $(policy-headers) -fno-strict-aliasing \
	-Wno-missing-field-initializers

$(filter-out %/unguessed,$(policy-tests)): $(policy-guesses)
$(policy-tests): build/%: build/obj/%.c.o $(filter-out $(policy-guesses),$(policy-objects))
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $^

selftests: $(policy-tests)
lint-headers: $(policy-headers)
