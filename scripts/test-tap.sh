# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The part of scripts/test that reads what scripts/test-runner prints. That is TAP with a line for
# each program, and each program's own TAP in its comments.

# show_result VERDICT BATCH TEST SUMMARY [DETAILS], in one write so that jobs do not mix their lines.
show_result() {
	local text

	printf -v text '%-4s %-28s %-22s %s' "${@:1:4}"
	[[ -z ${5-} ]] || text+=$'\n'"     | ${5//$'\n'/$'\n'     | }"
	cat <<<"$text"
}

start_program() {
	name=$1 planned='' passed=0 failed=0 skipped=0 seconds=0 pending='' details=''
}

# What a case prints comes before its result, and is worth showing only if it fails.
read_program_line() {
	case $1 in
	1..[0-9]*) planned=${1#1..} planned=${planned%%[^0-9]*} ;;
	'ok '*'# SKIP'*) skipped=$((skipped + 1)) details+=$1$'\n' pending='' ;;
	'ok '*) passed=$((passed + 1)) pending='' ;;
	'not ok '*) failed=$((failed + 1)) details+=$pending$1$'\n' pending='' ;;
	'TAP version'* | '# Totals:'*) ;;
	*) ((${#pending} > 20000)) || pending+=$1$'\n' ;;
	esac
}

# end_program BATCH DIR RESULT-LINE
end_program() {
	local verdict=ok reported=$((passed + failed + skipped)) problem=''

	if [[ $3 == 'not ok'* ]] && [[ $failed == 0 || $3 != *'# exit=1' ]]; then
		problem=${3##*# }
	elif [[ $3 == *'# SKIP' ]] && ((reported == 0)); then
		skipped=1 details=$pending
	elif [[ $planned != "$reported" ]] || ((reported == 0)); then
		problem="planned ${planned:-no} cases, reported $reported"
	fi
	if [[ -n $problem ]]; then
		failed=$((failed + 1)) details+=$pending$problem
	fi
	((passed)) || verdict=skip
	((failed == 0)) || verdict=FAIL
	echo "$passed $failed $skipped" >"$2/${name//\//-}.count"
	show_result "$verdict" "$1" "$name" \
		"$(printf '%3d of %-3d %6s s' "$passed" $((passed + failed)) "$seconds")" \
		"${details%$'\n'}"
	name=''
}

# read_tap BATCH DIR COPY SECONDS: to the end of the input; fails if that is silent for SECONDS.
read_tap() {
	local name='' planned passed failed skipped seconds pending details line status=0

	while IFS= read -r -t "$4" line || ! status=$?; do
		printf '%s\n' "$line" >&4
		case $name:$line in
		':# selftests: '*) start_program "${line#* * }" && name=${name%%:*} ;;
		:*) ;;
		"$name:#seconds "*) seconds=${line#* } ;;
		"$name:# "*) read_program_line "${line#\# }" ;;
		"$name:ok "* | "$name:not ok "*) end_program "$1" "$2" "$line" ;;
		esac
	done 4>>"$3"
	[[ -z $name ]] || end_program "$1" "$2" 'not ok # the VM stopped during this test'
	((status <= 128))
}
