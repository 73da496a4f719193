# SPDX-License-Identifier: GPL-2.0-only
# What the rows of `make test-unmodified` run, in build/unmodified/. main.py asks for what it needs.

unmodified := selftests/unmodified/programs

build/unmodified/echo_c: $(call objects,$(unmodified)/echo.c)
build/unmodified/echo_client: $(call objects,$(unmodified)/echo_client.c)
build/unmodified/pthreads: $(call objects,$(unmodified)/pthreads.c)
build/unmodified/short_waits: $(call objects,$(unmodified)/short_waits.c)
build/unmodified/costs: $(call objects,$(unmodified)/costs.c)
$(addprefix build/unmodified/,costs echo_c echo_client pthreads short_waits):
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $^

# These two are for apps/kloom_run_preloads.sh.
test-programs: build/unmodified/short_waits build/unmodified/short_waits_asan

build/unmodified/short_waits_asan: $(unmodified)/short_waits.c
	$(call step,CC) $(CC) $(cppflags) $(cflags) -fsanitize=address $(LDFLAGS) -o $@ $<

build/unmodified/echo_cxx: $(call objects,$(unmodified)/echo.cc)
	$(call step,LD) $(CXX) $(cxxflags) $(LDFLAGS) -o $@ $^

build/unmodified/echo_rust: $(unmodified)/echo.rs
	$(call step,RUSTC) /usr/bin/rustc --edition 2021 -O -D warnings -o $@ $<

build/unmodified/cgo: $(unmodified)/cgo.go
	$(call step,GO) GOCACHE=$(abspath build/unmodified/go-cache) CGO_ENABLED=1 /usr/bin/go build -o $@ $<

build/unmodified/java: $(unmodified)/Threads.java
	$(call step,JAVAC) rm -rf $@ && /usr/bin/javac -Xlint -Werror -d $@ $<

# The program itself calls little of the layer, which the linker must keep all the same.
build/unmodified/pq_deadline: $(call objects,$(unmodified)/pq_deadline.c) | lib
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $< -Lbuild -Wl,-rpath,'$$ORIGIN/..' \
		-Wl,--no-as-needed -lkloom-posix -lkloom -lpq

# These packages are only unpacked, since installing them would start their servers on this machine.
$(addprefix build/unmodified/,apache2-bin chrony memcached postgresql-15 varnish):
	$(call step,UNPACK) rm -rf $@.new && mkdir $@.new && cd $@.new && \
		apt-get -qq -o APT::Sandbox::User=root download $(@F) && dpkg-deb -x ./*.deb . && \
		rm ./*.deb && mv ../$(@F).new ../$(@F)

build/unmodified/postgresql.tar: | build/unmodified/postgresql-15
$(addprefix build/unmodified/,mariadb.tar postgresql.tar text): selftests/unmodified/prepare.py
	$(call step,DATA) /usr/bin/python3 -B $< $@

.PHONY: test-unmodified
test-unmodified: ## Run threaded programs in VMs, natively and under `kloom run`, and compare them
## ROWS="echo mariadb" narrows it; SIDES=native measures that side again, which is otherwise kept
	+@scripts/packages bench && /usr/bin/python3 -B selftests/unmodified/main.py \
		$(if $(SIDES),--sides '$(SIDES)') $(ROWS)
