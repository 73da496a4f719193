// SPDX-License-Identifier: MIT
/*
 * Maps the page of counters that the reporter of kloom run --stats shares, and waits at exit for
 * its report.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "counters.h"
#include "userlib/base/arch.h"

#define REPORT_TIMEOUT_SECONDS 5

static struct counters *counters;

struct counters *counters_open(void)
{
	const char *path = secure_getenv(COUNTERS_VARIABLE);
	long fd = path ? kloom__syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;
	long page = -1;

	if (fd < 0)
		return NULL;
	/*
	 * The path is under /proc/PID of the reporter. If that has ended, another process may have
	 * its id.
	 */
	if (kloom__syscall(SYS_fcntl, fd, F_GET_SEALS) == (F_SEAL_SHRINK | F_SEAL_GROW) &&
	    kloom__syscall(SYS_lseek, fd, 0, SEEK_END) == sizeof(*counters))
		page = kloom__syscall(SYS_mmap, NULL, sizeof(*counters), PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0);
	kloom__syscall(SYS_close, fd);
	counters = page < 0 ? NULL : (struct counters *)page;
	return counters;
}

/* The program waits, so that the report comes before the shell's prompt. */
__attribute__((destructor)) static void await_report(void)
{
	const struct timespec timeout = { .tv_sec = REPORT_TIMEOUT_SECONDS };

	if (!counters || counters->program != getpid())
		return;
	counters->stage = REPORT_WANTED;
	kloom__syscall(SYS_futex, &counters->stage, FUTEX_WAKE, 1);
	kloom__restarting(
		kloom__syscall(SYS_futex, &counters->stage, FUTEX_WAIT, REPORT_WANTED, &timeout));
}
