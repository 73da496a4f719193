// SPDX-License-Identifier: MIT
/* Notes the shared mappings as they are made. No cheap call would tell of them later. */
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/shm.h>

#include "libc.h"
#include "shared.h"
#include "userlib/base/arch.h"

#define NR_RANGES 64

/* They are never forgotten. When all are in use, they grow in turn. */
static struct range {
	_Atomic uintptr_t inverted_start; /* so that both ends only go up, from zero */
	_Atomic uintptr_t end;
} ranges[NR_RANGES];

static _Atomic uint64_t nr_noted;

static bool is_covered(uintptr_t start, uintptr_t end)
{
	for (uint64_t i = 0; i < MIN(nr_noted, NR_RANGES); i++)
		if (start >= ~ranges[i].inverted_start && end <= ranges[i].end)
			return true;
	return false;
}

bool may_be_shared(const void *address)
{
	return is_covered((uintptr_t)address, (uintptr_t)address + 1);
}

static void raise_to(_Atomic uintptr_t *bound, uintptr_t value)
{
	uintptr_t now = *bound;

	while (now < value && !atomic_compare_exchange_weak(bound, &now, value))
		;
}

/* Gives what libc would for that result of a system call. */
static void *note(long start, size_t size, bool is_shared)
{
	if (start >= 0 && is_shared && !is_covered(start, start + size)) {
		struct range *range = &ranges[nr_noted++ % NR_RANGES];

		raise_to(&range->inverted_start, ~start);
		raise_to(&range->end, start + size);
	}
	return (void *)with_errno(start);
}

/* Not through libc, since an allocator may call it while that is being looked up. */
INTERCEPT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return note(kloom__syscall(SYS_mmap, address, size, protection, flags, fd, offset), size,
		    flags & MAP_SHARED);
}

INTERCEPT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

INTERCEPT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	void *wanted = NULL;
	va_list rest;

	va_start(rest, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		wanted = va_arg(rest, void *);
	va_end(rest);
	return note(kloom__syscall(SYS_mremap, old, old_size, size, flags, wanted), size,
		    may_be_shared(old));
}

INTERCEPT void *shmat(int id, const void *address, int flags)
{
	struct shmid_ds segment = { 0 };

	kloom__syscall(SYS_shmctl, id, IPC_STAT, &segment);
	return note(kloom__syscall(SYS_shmat, id, address, flags), segment.shm_segsz, true);
}
