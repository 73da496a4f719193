# SPDX-License-Identifier: MIT

version := $(shell cat scripts/packaging/version)

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
# Where udev and systemd look for rules, groups and modules to load. Of the prefixes, they search
# only /usr and /usr/local.
RULESDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),$(PREFIX:/=)/lib,/etc)

install-env = DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' BINDIR='$(BINDIR)' LIBDIR='$(LIBDIR)' \
	INCLUDEDIR='$(INCLUDEDIR)' DATADIR='$(DATADIR)' RULESDIR='$(RULESDIR)' KDIR='$(KDIR)'

.PHONY: man install install-lib install-tools install-man install-rules install-module uninstall deb
man: ## Make the manual pages from docs/, into build/man/
	@scripts/packaging/man

install: lib build/kloom man module ## Install the library, tool, manual, udev rule and module
## PREFIX is /usr/local by default; DESTDIR stages the files; KDIR chooses the kernel
	@$(install-env) scripts/packaging/install lib tools man rules module

install-lib: lib ## Install only the library, which takes neither kernel headers nor root
install-tools: build/kloom
install-man: man
install-module: module
install-lib install-tools install-man install-rules install-module:
	@$(install-env) scripts/packaging/install $(@:install-%=%)

uninstall: ## Remove what `make install` put there
	@$(install-env) scripts/packaging/install --remove lib tools man rules module

deb: ## Build Debian packages into build/, and check them with lintian
	@scripts/packaging/deb
