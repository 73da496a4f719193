# SPDX-License-Identifier: GPL-2.0-only

# The fuzzer is static because it forks and execs all the time. It needs muldefs because the helpers
# define the harness's symbols in each file.
fuzz-libs := -static -z muldefs
fuzz-sources := $(filter-out %/soak.c,$(wildcard selftests/fuzz/*.c))
$(eval $(call program,build/fuzz/fuzz,$(fuzz-sources),,$(fuzz-libs)))
$(eval $(call program,build/fuzz/soak,selftests/fuzz/soak.c))
$(call objects,$(wildcard selftests/fuzz/*.c)): | $(kselftest)
test-programs: build/fuzz/fuzz build/selftests/stress

DURATION ?= 60
SEED ?= 1
VM ?= --cpus 4 --parallel
debug-vm = scripts/vm --kernel debug --timeout $$(($(DURATION) + 900)) $(VM)

.PHONY: fuzz soak kcsan
fuzz: build/fuzz/fuzz ## Fuzz the module's requests on the debug kernel, guided by coverage
## DURATION=60 is in seconds, SEED=1 picks the programs, and REPLAY=FILE repeats a saved one
	+@module=$$(scripts/module --output build/kmod/kcov "$$(scripts/kernel debug)/build" \
		KCOV_INSTRUMENT=y) && $(debug-vm) --module "$$module" -- $< --seed '$(SEED)' \
		--seconds '$(DURATION)' $(if $(REPLAY),--replay '$(REPLAY)',--save build/fuzz/last-$(SEED))

soak: build/fuzz/soak ## Run a mixed load on the debug kernel for DURATION, and look for lost memory
	+@KLOOM_TEST_SEED='$(SEED)' $(debug-vm) -- $< '$(DURATION)'

kcsan: build/fuzz/fuzz build/fuzz/soak build/selftests/stress ## Look for data races in the module
	+@KLOOM_TEST_SEED='$(SEED)' scripts/vm --kernel kcsan --timeout $$((2 * $(DURATION) + 900)) $(VM) \
		-- sh -ec 'build/selftests/stress; build/fuzz/soak $(DURATION); \
		build/fuzz/fuzz --seed $(SEED) --seconds $(DURATION)'
