#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The guide and the reference agree with the library, and their code compiles.
# kernels: 6.12

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

pages=("$top"/docs/guide.md "$top"/docs/api/*.md)
headers=("$top"/userlib/include/{.,kloom}/*.h)
cflags=(-Wall -Werror -I"$top/userlib/include")
public_struct='/^struct kloom_[a-z_]* {/,/^};/'

# Writes each block of C to PAGE-N.c.
extract() {
	awk 'FNR == 1 { n = 0; page = FILENAME; gsub(/.*\/|\.md$/, "", page) }
		/^```$/ { file = "" }
		file { print >file }
		/^```c$/ { file = page "-" ++n ".c"; printf "#line %d \"%s\"\n", FNR + 1, FILENAME >file }' \
		"$@"
}

# Joins C code into one line, with no comments or blanks.
squeeze() {
	sed 's,/\*.*\*/,,' | tr -d ' \t\n'
}

# A name with two underscores is for debuggers, and is no part of the API.
exported() {
	nm -D --defined-only --format=just-symbols "$top/build/libkloom.so" |
		sed -n 's/^\(kloom_[a-z][a-z_]*\).*/\1/p' | sort
}

the_headers_declare_the_exports() {
	diff <(exported) <(grep -ohP '^KLOOM_(WAIT_)?API .*?\Kkloom_\w+(?=\()' "${headers[@]}" | sort)
}

each_export_has_one_entry_with_its_prototype() {
	local name

	diff <(exported) <(sed -n 's/^## \(kloom_\)/\1/p' "${pages[@]}" | tr -s ', ' '\n' | sort)
	for name in $(exported); do
		grep -qE "^[a-z].*[ *]$name\(" "${pages[@]}" || fail "$name has no prototype"
	done
}

each_name_that_is_mentioned_exists() {
	local names='\b(kloom|KLOOM)_\w+'

	expect "$(comm -23 <(grep -ohE "$names" "${pages[@]}" | sort -u) \
		<(grep -ohE "$names" "${headers[@]}" | sort -u))" ''
}

anchors_of() {
	sed -nE 's/^#+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

each_link_leads_somewhere() {
	local page link anchor target

	for page in "$top"/{README,CHANGELOG}.md "$top"/docs/{.,api}/*.md; do
		while IFS='#' read -r link anchor; do
			target=${page%/*}/${link:-${page##*/}}
			[[ -e $target ]] || fail "$page: there is no $link"
			[[ -z $anchor ]] || grep -qxF -- "$anchor" <(anchors_of "$target") ||
				fail "$page: there is no heading for $link#$anchor"
		done < <(grep -oP '\]\(\K[^):]+(?=\))' "$page")
	done
}

# A prototype that differs from the header's is a conflict. A struct would be one anyway.
each_block_compiles_and_its_structs_are_the_headers() {
	local block definition declared

	declared=$(cat "${headers[@]}" | squeeze)
	printf '#include <%s.h>\n' err fcntl inttypes kloom pthread signal stdio stdlib string \
		sys/stat sys/wait unistd >prelude.h
	cc -D_GNU_SOURCE "${cflags[@]}" prelude.h
	extract "${pages[@]}"
	for block in *.c; do
		while read -r definition; do
			[[ $declared == *"$definition"* ]] || fail "$block: no header has $definition"
		done < <(sed -n "${public_struct}p" "$block" | squeeze | sed 's/};/&\n/g')
		if grep -q '^int main(' "$block"; then
			cc "${cflags[@]}" "$block" "$top/build/libkloom.a"
		else
			sed "${public_struct}s/.*//" "$block" |
				cc -D_GNU_SOURCE "${cflags[@]}" -include prelude.h -fsyntax-only -xc -
		fi
	done
}

the_readme_shows_hello() {
	extract "$top/README.md"
	diff <(sed 1d README-1.c) <(sed 1d "$top/userlib/examples/hello.c")
}

the_guides_programs_do_what_it_says() {
	local dir=$top/build/selftests/guide

	mkdir -p "$dir"
	extract "$top/docs/guide.md"
	cc "${cflags[@]}" guide-1.c "$top/build/libkloom.a" -o "$dir/count"
	cc "${cflags[@]}" guide-2.c "$top/build/libkloom.a" -o "$dir/shout"
	cat >"$dir/session" <<-'EOF'
		set -e
		"${0%/*}/count" | sort
		"${0%/*}/shout" "127.0.0.1:$1" &
		trap 'kill $! 2>/dev/null || :' EXIT
		until exec 3<>"/dev/tcp/127.0.0.1/$1"; do kill -0 $! || exit; sleep 0.1; done 2>/dev/null
		echo hello >&3
		head -n 1 <&3
		"${0%/*}/../programs/stop_under_load" "$1" $! hel $'lo\n' $'HELLO\n'
		cat <&3
		wait $!
	EOF
	KLOOM_BACKEND=threads bash "$dir/session" "$(free_port)" >output
	expect "$(xargs <output)" '1 2 3 slept HELLO BYE'
	"$top/scripts/vm" --kernel "$kernel" -- bash "$dir/session" 7000 >output
	expect "$(xargs <output)" '1 2 3 slept HELLO BYE'
}

run_cases the_headers_declare_the_exports each_export_has_one_entry_with_its_prototype \
	each_name_that_is_mentioned_exists each_link_leads_somewhere \
	each_block_compiles_and_its_structs_are_the_headers the_readme_shows_hello \
	the_guides_programs_do_what_it_says
