// SPDX-License-Identifier: MIT
/* Which of the programs that kloom run starts have their pthreads run as tasks. */
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "choice.h"
#include "libc.h"
#include "settings.h"
#include "userlib/base/linked.h"

EXPORTED const char *__asan_default_options(void);

/* kloom run also sets this in the environment, which a script may replace. */
const char *__asan_default_options(void)
{
	return SANITIZER_OPTION;
}

static bool is_among(const char *name, const char *names)
{
	size_t length = strlen(name);

	for (const char *next = names;; next++) {
		if (!strncmp(next, name, length) && (!next[length] || next[length] == '/'))
			return true;
		next = strchr(next, '/');
		if (!next)
			return false;
	}
}

/* A program matches by its argv[0], or by the name of the file or script that was executed. */
static bool is_named(const char *names)
{
	const char *file = (const char *)getauxval(AT_EXECFN);

	return is_among(program_invocation_short_name, names) ||
	       (file && is_among(basename(file), names));
}

static bool has_go_note(const char *notes, size_t size, size_t alignment)
{
	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);

		if (note->n_namesz == 4 && !memcmp(note + 1, "Go\0", 4))
			return true;
		at = roundup(roundup(at + sizeof(*note) + note->n_namesz, alignment) +
				     note->n_descsz,
			     alignment);
	}
	return false;
}

/* The program is the first object. */
static int look_for_go(struct dl_phdr_info *object, size_t size, void *is_go)
{
	(void)size;
	for (const ElfW(Phdr) *part = object->dlpi_phdr;
	     part < object->dlpi_phdr + object->dlpi_phnum; part++)
		if (part->p_type == PT_NOTE &&
		    has_go_note((const char *)(object->dlpi_addr + part->p_vaddr), part->p_memsz,
				MAX(part->p_align, 4)))
			*(bool *)is_go = true;
	return true;
}

/*
 * Two kinds of program keep their threads. Go has a scheduler of its own, and a sanitizer stops
 * threads with ptrace to look at them.
 */
bool program_is_chosen(void)
{
	const char *names = secure_getenv(ONLY_VARIABLE);
	bool is_go = false;

	if (!secure_getenv(RUN_VARIABLE) || (names && !is_named(names)) ||
	    kloom__sanitizer_is_linked())
		return false;
	dl_iterate_phdr(look_for_go, &is_go);
	return !is_go;
}
