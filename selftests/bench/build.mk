# SPDX-License-Identifier: GPL-2.0-only
# The programs of each runtime, in build/bench/. main.py asks for those that a run needs.

bench-dir := selftests/bench/programs
bench-libs-st := -lst
# libuv's look-ups of users, which we never call, would each earn a warning in a static program.
bench-libs-libuv := -luv -Wl,--no-warnings
bench-libs-io_uring := -luring

bench-loads := $(filter-out $(bench-dir)/load/on_%,$(wildcard $(bench-dir)/load/*.c))

$(eval $(call program,build/bench/kloom,$(bench-loads) \
	$(addprefix $(bench-dir)/,kloom.c stalls.c meter.c load/on_kloom.c)))
$(eval $(call program,build/bench/files, \
	$(addprefix $(bench-dir)/,files.c meter.c load/files.c load/load.c load/on_kloom.c)))
$(eval $(call program,build/bench/memory,$(bench-dir)/memory.c $(bench-dir)/meter.c))
$(eval $(call program,build/bench/scaling,$(bench-dir)/scaling.c $(bench-dir)/meter.c))

build/bench/sharing.so: $(wildcard selftests/bench/plugin/*)
	$(call step,CC) $(CC) $(cppflags) $(cflags) -shared -fPIC $(LDFLAGS) -o $@ $(filter %.c,$^)

build/bench/threads: $(call objects,$(bench-loads) $(bench-dir)/load/on_threads.c)

$(addprefix build/bench/,client entries threads epoll st): build/bench/%: \
		$(call objects,$(bench-dir)/%.c $(bench-dir)/meter.c)
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $^ $(bench-libs-$*)

# The other peers are built in a newer Debian, and are static so that they run outside it. They are
# always rebuilt, since that Debian or GO may have changed.
.PHONY: $(addprefix build/bench/,go tokio libuv io_uring)
among-peers = peers=$$(scripts/root peers) && \
	bwrap --dev-bind / / --ro-bind "$$peers/usr" /usr --setenv PATH /usr/bin

build/bench/libuv build/bench/io_uring: build/bench/%:
	$(call step,CC) $(among-peers) gcc $(cppflags) $(cflags) -static -o $@ \
		$(bench-dir)/$*.c $(bench-dir)/meter.c $(bench-libs-$*)

build/bench/go:
	$(call step,GO) CGO_ENABLED=0 GOCACHE='$(CURDIR)/build/bench/go-cache' GO111MODULE=off \
		$(if $(GO),'$(GO)',"$$(scripts/root peers)/usr/bin/go") build -o $@ ./$(bench-dir)/go

# The crate is built in a copy, since cargo writes a lock file beside the manifest.
build/bench/tokio:
	$(call step,CARGO) mkdir -p $@-crate && cp -p $(bench-dir)/tokio/* $@-crate && \
		rm -f $@-crate/Cargo.lock && $(among-peers) --chdir '$(CURDIR)/$@-crate' env -u MAKEFLAGS \
		CARGO_HOME=home RUSTFLAGS='-Clinker=gcc -Ctarget-feature=+crt-static -Alinker-messages' \
		cargo build --quiet --release --offline \
		--config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="/usr/share/cargo/registry"' && \
		cp $@-crate/target/release/tokio $@

test-programs: $(addprefix build/bench/,kloom files memory scaling client entries threads epoll)

.PHONY: bench
bench: ## Measure kloom and its peers, and write tables and charts to build/bench/
## BENCH="echo yield", PEERS="go tokio" and MODES=icount narrow it; GO=PATH picks another Go
	+@scripts/packages bench && GO='$(GO)' /usr/bin/python3 -B selftests/bench/main.py \
		$(if $(PEERS),--peers '$(PEERS)') $(if $(MODES),--modes '$(MODES)') $(BENCH)
