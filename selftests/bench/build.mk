# SPDX-License-Identifier: GPL-2.0-only
# One program for each runtime, in build/bench/. main.py asks for those that a run needs.

bench-dir := selftests/bench/programs
bench-libs-st := -lst
bench-libs-libuv := -luv
bench-libs-io_uring := -luring

bench-loads := $(filter-out $(bench-dir)/load/on_%,$(wildcard $(bench-dir)/load/*.c))

$(eval $(call program,build/bench/kloom,$(bench-loads) \
	$(addprefix $(bench-dir)/,kloom.c stalls.c meter.c load/on_kloom.c)))

build/bench/threads: $(call objects,$(bench-loads) $(bench-dir)/load/on_threads.c)

$(addprefix build/bench/,threads epoll io_uring st libuv): build/bench/%: \
		$(call objects,$(bench-dir)/%.c $(bench-dir)/meter.c)
	$(call step,LD) $(CC) $(cflags) $(LDFLAGS) -o $@ $^ $(bench-libs-$*)

GO ?= /usr/bin/go

# Always asked, since GO may have changed; Go's own cache makes that quick.
.PHONY: build/bench/go
build/bench/go:
	$(call step,GO) CGO_ENABLED=0 GOCACHE='$(CURDIR)/build/bench/go-cache' GO111MODULE=off \
		'$(GO)' build -o $@ ./$(bench-dir)/go

# Debian's compiler and crates, in a copy, since cargo writes a lock file beside the manifest.
build/bench/tokio: $(wildcard $(bench-dir)/tokio/*)
	$(call step,CARGO) mkdir -p $@-crate && cp $^ $@-crate && cd $@-crate && \
		CARGO_HOME=$$PWD/home RUSTC=/usr/bin/rustc /usr/bin/cargo build --quiet --release \
		--offline --config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="/usr/share/cargo/registry"' && \
		cp target/release/tokio ../tokio

test-programs: $(addprefix build/bench/,kloom threads epoll)

.PHONY: bench
bench: ## Measure kloom and its peers in VMs, and write tables and charts to build/bench/
## BENCH="echo yield", PEERS="go tokio" and MODES=icount narrow it; GO=PATH picks another Go
	+@scripts/packages bench && GO='$(GO)' /usr/bin/python3 -B selftests/bench/main.py \
		$(if $(PEERS),--peers '$(PEERS)') $(if $(MODES),--modes '$(MODES)') $(BENCH)
