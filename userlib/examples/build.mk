# SPDX-License-Identifier: MIT
# NAME.c, or the C files of the directory NAME, become build/examples/NAME.

# These get the code in common/ too.
example-servers := httpd kv proxy

# As pkg-config gives it to any program.
build/obj/userlib/examples/%.o: cflags += -fstack-clash-protection

# The libraries of each example. Their packages go under "examples" in scripts/packages.list.
example-libs-httpd := -lhttp_parser
example-libs-kv := -lhiredis
example-libs-fetch := -lcurl -lsqlite3

example-names := $(sort $(basename $(notdir $(wildcard userlib/examples/*.c))) \
	$(notdir $(patsubst %/main.c,%,$(wildcard userlib/examples/*/main.c))))
examples := $(example-names:%=build/examples/%)

example-sources = $(wildcard userlib/examples/$(1).c userlib/examples/$(1)/*.c \
	$(if $(filter $(1),$(example-servers)),userlib/examples/common/*.c))

# The compiler prints a whole path only for a library that it finds.
example-lacks = $(strip $(foreach lib,$(example-libs-$(1):-l%=lib%.so), \
	$(if $(filter /%,$(shell $(CC) -print-file-name=$(lib) 2>/dev/null)),,$(lib))))
example-advice = The example $(1) needs $(call example-lacks,$(1)): run scripts/packages examples
examples-lacking := $(foreach name,$(example-names),$(if $(call example-lacks,$(name)),$(name)))

$(foreach name,$(filter-out $(examples-lacking),$(example-names)),$(eval $(call program, \
	build/examples/$(name),$(call example-sources,$(name)),,$(example-libs-$(name)))))

$(examples-lacking:%=build/examples/%): build/examples/%:
	@echo '$(call example-advice,$*)' >&2; exit 1

.PHONY: examples examples-at-hand
examples: $(examples) ## Build the examples into build/examples/

# Plain `make` does without the examples that it cannot link.
all: examples-at-hand
examples-at-hand: $(filter-out $(examples-lacking:%=build/examples/%),$(examples))
	@$(foreach name,$(examples-lacking),echo '$(call example-advice,$(name))' >&2;) :
