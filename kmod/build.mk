# SPDX-License-Identifier: GPL-2.0-only

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: module no-module
module: ## Build the module into build/kmod/RELEASE/, without loading it
## KDIR=DIR names the kernel's build tree, by default the running kernel's
	+@scripts/module '$(KDIR)'

all: $(if $(wildcard $(KDIR)/Makefile),module,no-module)
no-module:
	@echo 'No kernel headers in $(KDIR), so no module for this kernel; `make run` needs none.'
