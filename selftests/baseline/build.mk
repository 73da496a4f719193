# SPDX-License-Identifier: GPL-2.0-only

build/libkloom.abi: build/libkloom.so
	$(call step,ABI) abidw --suppressions selftests/baseline/private.abignore --drop-undefined-syms \
		--no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
		--no-parameter-names --type-id-style hash --out-file $@ $<

.PHONY: baseline
baseline: build/libkloom.abi ## Record the library's present ABI as the one that must be kept
	cp $< selftests/baseline/libkloom.abi
