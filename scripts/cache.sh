# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh comes first
# Filling the cache from Debian's archive, for scripts/kernel and scripts/root.

# provide ENTRY FUNCTION [ARGUMENT...]: print the entry's directory, which FUNCTION fills if need be.
provide() {
	local dir=$cache/$1

	if [[ ! -d $dir ]]; then
		mkdir -p "$cache"
		exec 9>"$dir.lock"
		flock -n 9 || { say "waiting for another process to prepare $1" && flock 9; }
	fi
	if [[ ! -d $dir ]]; then
		unfinished=$dir.new
		trap 'rm -rf --one-file-system "$unfinished"' EXIT
		rm -rf --one-file-system "$unfinished"
		mkdir "$unfinished"
		"$2" "$unfinished" "${@:3}" >&2 </dev/null
		rm -rf "$unfinished/apt"
		mv "$unfinished" "$dir"
	fi
	echo "$dir"
}

# mirror_of CODENAME: where the host's apt gets that suite, if it does.
mirror_of() {
	# shellcheck disable=SC2016 # apt's own syntax
	env -u APT_CONFIG apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
		awk -v suite="$1" '$1 == suite && !found++ { sub("/$", "", $2); print $2 }'
}

main_mirror() {
	local suite mirror

	command -v apt-get >/dev/null || die "this takes Debian's apt-get"
	for suite in bookworm oldstable oldoldstable stable trixie; do
		mirror=$(mirror_of $suite)
		[[ -z $mirror ]] || { echo "$mirror" && return; }
	done
	die "apt's sources name no mirror of Debian 12"
}

# use_archive ARCH SUITE...: point apt at fresh lists, since old versions leave the archive. They
# are lists of our own, which takes no root and leaves the host's apt as it is.
use_archive() {
	local apt=$unfinished/apt main suite mirror
	local keyring=/usr/share/keyrings/debian-archive-keyring.gpg

	main=$(main_mirror)
	rm -rf "$apt"
	mkdir -p "$apt"/{lists,archives}/partial
	for suite in "${@:2}"; do
		mirror=$main
		[[ $suite != *-security ]] || mirror=$(mirror_of "$suite")
		echo "deb [signed-by=$keyring] ${mirror:-$main-security} $suite main"
	done >"$apt/sources.list"
	: >"$apt/status"
	export APT_CONFIG=$apt/config
	cat >"$APT_CONFIG" <<-END
		Dir::Cache "$apt";
		Dir::State::Lists "$apt/lists";
		Dir::State::status "$apt/status";
		Dir::Etc::SourceList "$apt/sources.list";
		Dir::Etc::SourceParts "/dev/null";
		APT::Architecture "$1";
		APT::Architectures { "$1"; };
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Debug::NoLocking "true";
	END
	apt-get update -qq --error-on=any || die "could not read Debian's lists; check the network"
}

use_debian_12() {
	use_archive "$1" bookworm bookworm-security
}

# extract DIR: the packages that have been downloaded. None of their scripts runs.
extract() {
	local deb

	mkdir -p "$1"
	for deb in "$unfinished"/apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -C "$1" -x --keep-directory-symlink
		rm "$deb"
	done
}

# unpack DIR PACKAGE...
unpack() {
	say "downloading ${*:2}"
	(cd "$unfinished/apt/archives" && apt-get download -q "${@:2}") ||
		die "could not download ${*:2}; check the network"
	extract "$1"
}
