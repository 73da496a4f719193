# SPDX-License-Identifier: MIT

.PHONY: lint format lint-headers
lint: ## Check style and types; FILES="a.c b.sh" narrows it
	+@scripts/lint $(FILES)

format: ## Lay out user code as `make lint` wants it; takes FILES too
	@scripts/lint --format $(FILES)

# For scripts/lint: compile one file with warnings as errors.
lint-headers: $(kselftest)
lint-flags = $(cppflags) -Iselftests -isystem build/selftests -Werror -S -o /dev/null
lint-compile/%.c:
	@$(CC) $(lint-flags) $(cflags) $*.c
lint-compile/%.cc:
	@$(CXX) $(lint-flags) $(cxxflags) $*.cc
