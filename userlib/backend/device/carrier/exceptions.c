// SPDX-License-Identifier: MIT
/* Finds the C++ runtimes in the process, and saves and restores their exceptions in flight. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "exceptions.h"
#include "userlib/backend/objects.h"
#include "userlib/base/lock.h"

typedef struct kloom__in_flight *accessor(void);

extern accessor __cxa_get_globals __attribute__((weak, visibility("default")));

/* Entries are added from index 0 up, and never removed. The last stays NULL. */
static accessor *_Atomic runtimes[KLOOM__MAX_CXX_RUNTIMES + 1];

/* False if the runtime was known already, or if there is no room. */
static bool add_runtime(accessor *found)
{
	for (int i = 0; i < KLOOM__MAX_CXX_RUNTIMES; i++) {
		accessor *known = NULL;

		if (atomic_compare_exchange_strong(&runtimes[i], &known, found))
			return true;
		if (known == found)
			break;
	}
	return false;
}

static const void *dynamic_table(const struct link_map *object, int64_t tag)
{
	for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag; entry++)
		if (entry->d_tag == tag)
			return (const char *)entry->d_un.d_ptr +
			       (entry->d_un.d_ptr < object->l_addr ? object->l_addr : 0);
	return NULL;
}

/* dlsym() would make the caller wait for the constructors of any dlopen() that is under way. */
static void *find_export(const struct link_map *object, const char *name)
{
	const uint32_t *table = dynamic_table(object, DT_GNU_HASH), *buckets, *chains;
	const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
	const char *names = dynamic_table(object, DT_STRTAB);
	uint32_t hash = 5381;

	if (!table || !table[0])
		return NULL;
	/*
	 * The table begins with four words: the numbers of buckets, of unhashed symbols and of
	 * 64-bit words in its Bloom filter, and a shift.
	 */
	buckets = table + 4 + 2 * table[2];
	chains = buckets + table[0] - table[1];
	for (const char *next = name; *next; next++)
		hash = hash * 33 + *next;
	for (uint32_t i = buckets[hash % table[0]]; i; i = chains[i] & 1 ? 0 : i + 1)
		if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(names + symbols[i].st_name, name))
			return (void *)(object->l_addr + symbols[i].st_value);
	return NULL;
}

struct survey {
	accessor *found;
	bool is_partial;
};

/*
 * Stops the iteration at a C++ runtime that is new. _dl_find_object() does not know an object that
 * has yet to be relocated, so the survey must then be repeated later.
 */
static int survey_object(struct dl_phdr_info *object, size_t size, void *result)
{
	struct dl_find_object loaded;
	struct survey *survey = result;

	(void)size;
	if (!object->dlpi_tls_modid)
		return false;
	if (_dl_find_object((void *)object->dlpi_phdr, &loaded)) {
		survey->is_partial = true;
		return false;
	}
	survey->found = find_export(loaded.dlfo_link_map, "__cxa_get_globals");
	return survey->found && add_runtime(survey->found);
}

static int read_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
	(void)size;
	*(uint64_t *)loads = object->dlpi_adds;
	return true;
}

/*
 * How many objects have ever been loaded. The inner lock keeps tasks from meeting on the loader's
 * lock, where each would sleep and so take a thread.
 */
static uint64_t count_loads(void)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__lock *lock = kloom__lock_of(runtimes);
	uint64_t loads = 0;

	kloom__lock(lock, caller);
	dl_iterate_phdr(read_loads, &loads);
	kloom__unlock(lock, caller);
	return loads;
}

void kloom__exceptions_survey(void)
{
	static _Atomic uint64_t surveyed = UINT64_MAX;
	uint64_t loads = count_loads();
	int saved_errno = errno;
	struct survey survey = { 0 };

	if (loads == surveyed)
		return;
	if (__cxa_get_globals)
		add_runtime(__cxa_get_globals);
	while (dl_iterate_phdr(survey_object, &survey))
		kloom__objects_keep_loaded(survey.found);
	if (!survey.is_partial)
		surveyed = loads;
	errno = saved_errno;
}

bool kloom__exceptions_exist(void)
{
	return runtimes[0];
}

void kloom__exceptions_set_aside(struct kloom__exceptions *exceptions)
{
	unsigned int i = 0;

	for (accessor *get; (get = runtimes[i]); i++) {
		struct kloom__in_flight *in_flight = get();

		exceptions->of[i] = *in_flight;
		*in_flight = (struct kloom__in_flight){ 0 };
	}
	exceptions->count = i;
}

void kloom__exceptions_take_back(const struct kloom__exceptions *exceptions)
{
	for (unsigned int i = 0; i < exceptions->count; i++)
		if (exceptions->of[i].caught || exceptions->of[i].uncaught)
			*runtimes[i]() = exceptions->of[i];
}
