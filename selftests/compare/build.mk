# SPDX-License-Identifier: GPL-2.0-only
# Random mixed loads, on threads and as tasks. apps/compare.sh runs a few.

# $(call compare-sources,NAMES)
compare-sources = $(1:%=selftests/compare/%.c)

build/compare/compare: $(call objects,$(call compare-sources,main guest measure verdict load))
build/compare/pthreads: $(call objects,$(call compare-sources,pthreads workers load))
build/compare/verdict_test: $(call objects,$(call compare-sources,verdict_test verdict load))
build/compare/compare build/compare/pthreads build/compare/verdict_test:
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $^ -lm
$(eval $(call program,build/compare/spawned,$(call compare-sources,spawned workers load)))
$(call objects,$(call compare-sources,verdict_test)): | $(kselftest)

compare-programs := $(addprefix build/compare/,compare pthreads spawned)
test-programs: $(compare-programs)
thread-test-programs: build/compare/verdict_test

# SEEDS and VM have defaults that are meant for other targets.
compare-option = $(if $(filter file undefined,$(origin $(1))),$(2),$($(1)))

.PHONY: compare
compare: $(compare-programs) lib build/kloom ## Compare work and lateness of random loads on threads and as tasks
## SEEDS=200 says how many, from FIRST=1; VERBOSE=1 prints all figures; VM adds options for scripts/vm
	+@VERBOSE='$(filter-out 0,$(VERBOSE))' selftests/compare/run.sh '$(call compare-option,FIRST,1)' \
		'$(call compare-option,SEEDS,200)' $(call compare-option,VM)
