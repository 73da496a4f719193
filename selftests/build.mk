# SPDX-License-Identifier: GPL-2.0-only
# In api/, device/ and apps/, NAME.c or NAME.cc becomes the test build/selftests/NAME, and NAME.sh is
# a test as it stands.
# programs/NAME.c or .cc becomes build/selftests/programs/NAME, for tests to run.
# plugins/NAME.cc becomes build/selftests/plugins/NAME.so, for tests to load.
# lib/ holds what tests include or source. The tests in host/ and policy/ run outside the VM.

# Extra flags, by the program's path below build/selftests/:
#   selftest-flags-programs/overflow := -fsanitize=address
#   selftest-libs-rounding := -lm
selftest-libs-layer = -Lbuild -Wl,-rpath,'$$$$ORIGIN/..' -lkloom-posix -lcurl -lssl -lcrypto
selftest-libs-openssl := -lssl -lcrypto
selftest-libs-sqlite := -lsqlite3
selftest-libs-task_state := -lm
selftest-flags-races := -fsanitize=thread
selftest-flags-static_link := -static
selftest-flags-programs/exiting := -fsanitize=address
selftest-flags-programs/sanitized := -fsanitize=address
selftest-flags-programs/stepped := -O0 -g
selftest-flags-programs/culprits := -fno-omit-frame-pointer -fno-optimize-sibling-calls

selftest-folders := api device apps programs
selftest-sources := $(wildcard $(foreach dir,$(selftest-folders:%=selftests/%),$(dir)/*.c $(dir)/*.cc))

# $(call selftest-name,SOURCES)
selftest-name = $(foreach path,$(basename $(1:selftests/%=%)), \
	$(or $(filter programs/%,$(path)),$(notdir $(path))))

selftest-binaries := $(addprefix build/selftests/,$(call selftest-name,$(selftest-sources)))
selftest-programs := $(filter build/selftests/programs/%,$(selftest-binaries))

selftest-plugins := $(patsubst %.cc,build/%.so,$(wildcard selftests/plugins/*.cc))
selftest-programs += $(selftest-plugins)

build/obj/selftests/plugins/%.o: cxxflags += -fPIC
$(selftest-plugins): build/%.so: build/obj/%.cc.o
	$(call step,LD) $(CXX) $(cxxflags) $(LDFLAGS) -shared -o $@ $<

# The kernel's harness and runner, copied out of its source package.
kselftest := $(addprefix build/selftests/,kselftest.h kselftest_harness.h ktap_helpers.sh runner.sh)
$(kselftest) &:
	$(call step,COPY) from=$$(scripts/kernel kselftest)/tools/testing/selftests && \
		cp "$$from"/kselftest.h "$$from"/kselftest_harness.h \
		"$$from"/kselftest/ktap_helpers.sh "$$from"/kselftest/runner.sh build/selftests/

# It is searched last, or the test called mutex would stand in for C++'s <mutex>.
build/obj/selftests/%.o: cppflags += -Iselftests -idirafter build/selftests
$(call objects,$(selftest-sources)): | $(kselftest)

# A recipe of the manual is tested as it is printed: the block of C that includes NAME's headers.
recipes := openssl sqlite
$(recipes:%=build/selftests/recipes/%.h): build/selftests/recipes/%.h: docs/api/libraries.md
	$(call step,RECIPE) awk -v RS='```' 'sub(/^c\n/, "") && /#include <$*/' $< >$@
$(recipes:%=build/obj/selftests/api/%.c.o): build/obj/selftests/api/%.c.o: build/selftests/recipes/%.h
lint-headers: $(recipes:%=build/selftests/recipes/%.h)

$(foreach source,$(selftest-sources),$(foreach name,$(call selftest-name,$(source)), \
	$(eval $(call program,build/selftests/$(name),$(source), \
		$(selftest-flags-$(name)),$(selftest-libs-$(name))))))

build/selftests/layer: | build/libkloom-posix.so

.PHONY: selftests test-programs thread-test-programs test test-host test-debug test-all
selftests: $(selftest-binaries) $(selftest-plugins) $(kselftest) ## Build the tests into build/selftests/

# All that a test may run, besides itself. Another build.mk may add to it.
test-programs: thread-test-programs $(selftest-programs)
thread-test-programs: lib examples build/selftests/programs/stop_under_load $(kselftest)

test-options = $(if $(CPUS),--cpus '$(CPUS)') $(if $(JOBS),--jobs '$(JOBS)') \
	$(if $(EXCEPT),--except '$(EXCEPT)') $(TESTS)

test: ## Run the tests in VMs, each on one or two of Linux 6.1 and 6.12 with 1 CPU or 2
## TESTS="a b", KERNELS=6.12 or CPUS=1 asks for all runs that match; a folder's name stands for its tests
## EXCEPT=a leaves tests out; JOBS=1 runs one VM at a time
	+@scripts/test $(if $(TESTS)$(KERNELS)$(CPUS),,--quick) $(if $(KERNELS),--kernels '$(KERNELS)') \
		$(test-options)

test-host: ## Run the API's tests on the thread back end, with no VM and no privilege
	+@scripts/test --kernels threads $(test-options)

test-debug: ## Run the tests on a kernel with KASAN, lockdep and kmemleak
	+@scripts/test --kernels debug --cpus 2 $(test-options)

test-all: ## Run every test on every kernel, on arm64 too, and the slow ones such as installation
	+@.ci/run --extra
