// SPDX-License-Identifier: MIT
/*
 * The clock that deadlines are on. Kernel timers end the waits, so the time must be the kernel's.
 * It is read straight from the vDSO, since a preloaded library such as libfaketime may replace
 * libc's clock_gettime().
 */
#include <elf.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>

#include "arch.h"
#include "kloom.h"

#ifdef __x86_64__
#define VDSO_READER "__vdso_clock_gettime"
#else
#define VDSO_READER "__kernel_clock_gettime"
#endif

typedef int clock_reader(clockid_t clock, struct timespec *time);

static int read_by_system_call(clockid_t clock, struct timespec *time)
{
	return (int)kloom__syscall(SYS_clock_gettime, clock, time);
}

/* The vDSO is mapped as a whole file, with its sections. dlsym() would fail in a static program. */
static clock_reader *find_in_vdso(const char *image)
{
	const Elf64_Ehdr *header = (const void *)image;
	const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);

	for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
		const Elf64_Sym *symbols;
		const char *names;
		uintptr_t bias;

		if (table->sh_type != SHT_DYNSYM)
			continue;
		symbols = (const void *)(image + table->sh_offset);
		names = image + sections[table->sh_link].sh_offset;
		bias = (uintptr_t)symbols - table->sh_addr;
		for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++)
			if (!strcmp(names + symbols[i].st_name, VDSO_READER))
				return (clock_reader *)(bias + symbols[i].st_value);
	}
	return NULL;
}

static clock_reader *_Atomic reader = read_by_system_call;

/* There is no vDSO under Valgrind, or after a boot with vdso=0. */
__attribute__((constructor)) static void choose_reader(void)
{
	int saved_errno = errno;
	const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);

	reader = (image ? find_in_vdso(image) : NULL) ?: read_by_system_call;
	errno = saved_errno;
}

int64_t kloom_now(void)
{
	struct timespec now;

	atomic_load_explicit(&reader, memory_order_relaxed)(CLOCK_MONOTONIC, &now);
	return now.tv_sec * KLOOM_SECOND + now.tv_nsec;
}
