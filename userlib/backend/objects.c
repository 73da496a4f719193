// SPDX-License-Identifier: MIT
/* Surveys the loaded objects: where system code lies, and how large their thread-locals are. */
#include <dlfcn.h>
#include <link.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "objects.h"

#define STACK_ALIGNMENT ((size_t)16)

struct range {
	uintptr_t start, end;
};

enum {
	KLOOM,
	LIBC,
	ALLOCATOR,
	LOADER,
	VDSO,
	NR_SYSTEM_OBJECTS
};

static struct range system_code[NR_SYSTEM_OBJECTS];
static size_t tls_size;

static bool contains(struct range range, uintptr_t address)
{
	return address >= range.start && address < range.end;
}

static int survey_object(struct dl_phdr_info *object, size_t size, void *data)
{
	struct range range = { UINTPTR_MAX, 0 };
	const uintptr_t *landmarks = data;

	(void)size;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_TLS)
			tls_size += segment->p_memsz + segment->p_align;
		if (segment->p_type == PT_LOAD) {
			range.start = start < range.start ? start : range.start;
			range.end = start + segment->p_memsz;
		}
	}

	/*
	 * The main program never counts as the allocator, though malloc's address may be that of a
	 * PLT entry in it.
	 */
	for (int i = LIBC; i < NR_SYSTEM_OBJECTS; i++)
		if (contains(range, landmarks[i]) && (i != ALLOCATOR || *object->dlpi_name))
			system_code[i] = range;
	return 0;
}

void kloom__objects_survey(void)
{
	uintptr_t landmarks[NR_SYSTEM_OBJECTS] = {
		[LIBC] = (uintptr_t)localeconv(),
		[ALLOCATOR] = (uintptr_t)malloc,
		[LOADER] = _r_debug.r_brk, /* AT_BASE is 0 when the loader is run as the program */
		[VDSO] = getauxval(AT_SYSINFO_EHDR),
	};

	system_code[KLOOM].start = (uintptr_t)__start_kloom_text;
	system_code[KLOOM].end = (uintptr_t)__stop_kloom_text;
	tls_size = 0;
	dl_iterate_phdr(survey_object, landmarks);
}

void kloom__objects_keep_loaded(const void *address)
{
	struct dl_find_object found;
	__typeof__(&dlopen) load;

	if (_dl_find_object((void *)address, &found) || !*found.dlfo_link_map->l_name)
		return;
	/* A direct call of dlopen() would earn each static program a warning from the linker. */
	load = dlsym(RTLD_DEFAULT, "dlopen");
	if (load)
		load(found.dlfo_link_map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/*
 * It is rounded up, since it decides where a thread's stack begins, and a sanitizer wants that
 * aligned.
 */
size_t kloom__objects_tls_size(void)
{
	return (tls_size + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
}

bool kloom__is_library_code(uintptr_t pc)
{
	return contains(system_code[KLOOM], pc);
}

bool kloom__is_system_code(uintptr_t pc)
{
	for (int i = 0; i < NR_SYSTEM_OBJECTS; i++)
		if (contains(system_code[i], pc))
			return true;
	return false;
}
