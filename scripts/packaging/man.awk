# SPDX-License-Identifier: MIT
# Sort one page of docs/ into the Markdown of manual pages, in the directory `out`. A section whose
# heading lists calls becomes their page; the rest stays with the subject. Prints "ALIAS PAGE" for
# each further name of a page.

function begin_entry(    names, count, i) {
	entry_names = substr($0, 4)
	count = split(entry_names, names, /, */)
	for (i = 2; i <= count; i++)
		print names[i], names[1]
	for (i = 1; i <= count; i++)
		calls = calls (calls ? ", " : "") "**" names[i] "**(3)"
	page = out "/" names[1] ".3"
	expecting = "summary"
}

function end_entry() {
	if (page != subject_page) {
		printf "\n# SEE ALSO\n\n**%s**(7), **kloom**(7)\n", subject >page
		close(page)
	}
	page = subject_page
	expecting = ""
}

# A link to another file leads nowhere from a manual page, so only its text stays.
function unlink(text,    link) {
	while (match(text, /\[[^]]*\]\([^)]*\)/)) {
		link = substr(text, RSTART + 1, RLENGTH)
		text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, "](") - 1) \
			substr(text, RSTART + RLENGTH)
	}
	return text
}

# Outside code, lowdown would read the underscores of two names as emphasis.
function prose(text,    parts, count, i) {
	count = split(unlink(text), parts, "`")
	text = ""
	for (i = 1; i <= count; i++) {
		if (i % 2)
			gsub(/_/, "\\_", parts[i])
		text = text (i > 1 ? "`" : "") parts[i]
	}
	return text
}

FNR == 1 {
	subject = FILENAME
	gsub(/.*\/|\.md$/, "", subject)
	section = subject == "tools" ? 1 : 7
	subject = subject ~ /^(README|tools)$/ ? "kloom" : "kloom-" subject
	page = subject_page = out "/" subject "." section
	gsub(/^# |`/, "")
	printf "# NAME\n\n%s - %s\n\n# DESCRIPTION\n", subject, prose($0) >page
	next
}

/^```/ {
	in_code = !in_code
	print >page
	if (!in_code && expecting == "synopsis") {
		print "\n# DESCRIPTION\n\n" summary >page
		expecting = ""
	} else if (expecting == "synopsis") {
		print "#include <kloom.h>\n" >page
	}
	next
}

in_code {
	print >page
	next
}

/^## / {
	end_entry()
	if ($0 ~ /^## (kloom|KLOOM)_[A-Za-z0-9_]+(, *[A-Za-z0-9_]+)*$/)
		begin_entry()
	else
		print "# " toupper(substr($0, 4)) >page
	next
}

expecting == "summary" && NF {
	summary = prose($0)
	gsub(/`|\.$/, "")
	printf "# NAME\n\n%s - %s\n\n# SYNOPSIS\n", prose(entry_names), prose($0) >page
	expecting = "synopsis"
	next
}

/^\| Error / && page != subject_page {
	print "# ERRORS\n" >page
}

{
	sub(/^###/, "##")
	print prose($0) >page
}

END {
	end_entry()
	if (calls)
		print "\n# SEE ALSO\n\n" prose(calls) >page
}
