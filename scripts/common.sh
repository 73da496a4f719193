# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What every host-side script starts with.

set -euo pipefail
shopt -s inherit_errexit nullglob

top=$(realpath "${BASH_SOURCE[0]%/*}/..")
# Unlike $HOME, the tilde works in a service too.
cache=~/.cache
cache=$(realpath -m "${XDG_CACHE_HOME:-$cache}/kloom")
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit "${failure_status:-1}"
}

# A script's help is its opening comment.
show_help() {
	sed -n '3,/^$/s/^# \?//p' "$0"
	exit 0
}

bad_usage() {
	say "$* (see $0 --help)"
	exit 2
}

# need_number OPTION VALUE MIN MAX
need_number() {
	if [[ ! $2 =~ ^(0|[1-9][0-9]{0,8})$ ]] || (($2 < $3 || $2 > $4)); then
		bad_usage "$1 takes a number from $3 to $4, not '$2'"
	fi
}

need_packages() {
	"$top/scripts/packages" "$@"
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "there is no sudo here; run this as root, then try again: $*"
	fi
}

digest() {
	sha256sum | cut -c1-12
}

# The project's own make, on all CPUs unless a calling make has been told how many to use.
user_make() {
	[[ ${MAKEFLAGS-} == *-j* ]] || set -- -j"$(nproc)" "$@"
	make -s -C "$top" "$@"
}

# A make that neither inherits the variables and job server of a calling one, nor its ARCH or CC.
# It runs under the command in $enter, if any.
enter=()
kernel_make() {
	env -u MAKEFLAGS -u MAKELEVEL -u ARCH -u CC "${enter[@]}" make -j"$(nproc)" "$@"
}
