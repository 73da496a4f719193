# SPDX-License-Identifier: GPL-2.0-only
# NAME.c or NAME.cc becomes build/selftests/posix_NAME, with nothing of kloom in it, and the script
# build/selftests/posix_NAME_tasks, which starts that under `kloom run`.

posix-sources := $(wildcard selftests/posix/*.c selftests/posix/*.cc)
posix-tests := $(patsubst selftests/posix/%,build/selftests/posix_%,$(basename $(posix-sources)))

# A thread's function has a parameter whether it needs one or not.
$(call objects,$(posix-sources)): private cflags += -Wno-unused-parameter
$(call objects,$(posix-sources)): | $(kselftest)

build/selftests/posix_%: build/obj/selftests/posix/%.c.o
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $< -lm

build/selftests/posix_%: build/obj/selftests/posix/%.cc.o
	$(call step,LD) $(CXX) $(cxxflags) $(LDFLAGS) -o $@ $<

$(posix-tests:=_tasks): %_tasks: %
	$(call step,GEN) printf '#!/bin/sh\nKLOOM_TEST_AS_TASKS=1 exec build/kloom run -- %s "$$@"\n' \
		$< >$@ && chmod +x $@

build/selftests/posix_storage: | build/selftests/plugins/thread_local.so build/selftests/plugins/demanding.so

selftests: $(posix-tests) $(posix-tests:=_tasks)
