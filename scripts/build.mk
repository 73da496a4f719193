# SPDX-License-Identifier: MIT

.PHONY: run lint format lint-headers
run: ## Boot a VM and show kloom at work; installs what that takes
## PROG=my.c runs your own program there instead, with ARGS and LDLIBS if given
	+@scripts/run $(if $(PROG),'$(PROG)' $(ARGS))

lint: ## Check style and types; FILES="a.c b.sh" narrows it
	+@scripts/lint $(FILES)

format: ## Lay out user code as `make lint` wants it; takes FILES too
	@scripts/lint --format $(FILES)

# For scripts/lint, which compiles the tests.
lint-headers: $(kselftest)
