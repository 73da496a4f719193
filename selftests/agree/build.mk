# SPDX-License-Identifier: GPL-2.0-only
# Random pthread programs, with nothing of kloom in them. apps/agree.sh runs a few.

agree-objects := $(call objects,$(wildcard selftests/agree/*.c))

# A step's function has a role whether it needs one or not.
$(agree-objects): private cflags += -Wno-unused-parameter
build/agree/programs: $(agree-objects)
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $^ -lm

test-programs: build/agree/programs

SEED ?= 1
SEEDS ?= 100

.PHONY: agree
agree: build/agree/programs lib build/kloom ## Compare random pthread programs natively and as tasks
## SEEDS=100 says how many, from SEED=1; VM gives other options for scripts/vm
	+@scripts/vm --timeout $$((300 + 20 * $(SEEDS))) $(VM) -- \
		selftests/agree/compare.sh '$(SEED)' '$(SEEDS)' build/kloom run --
