// SPDX-License-Identifier: MIT
/* Counts in the page that the reporter shares, and waits for its report at the exit. */
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "settings.h"
#include "tally.h"
#include "userlib/base/arch.h"

#define PATIENCE_SECONDS 5

static struct tally *tally;

void tally_open(const char *path)
{
	long fd = kloom__syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC), page = -1;

	if (fd < 0)
		return;
	/* A child that outlives the reporter may find another process's file there. */
	if (kloom__syscall(SYS_fcntl, fd, F_GET_SEALS) == (F_SEAL_SHRINK | F_SEAL_GROW) &&
	    kloom__syscall(SYS_lseek, fd, 0, SEEK_END) == sizeof(*tally))
		page = kloom__syscall(SYS_mmap, NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0);
	kloom__syscall(SYS_close, fd);
	tally = page < 0 ? NULL : (struct tally *)page;
}

void tally_runtime(void)
{
	if (tally)
		tally->processes[tally->nr_processes++ % TALLY_PROCESSES] = getpid();
}

void tally_pthread(bool as_task)
{
	unsigned int tasks, most;

	if (!tally)
		return;
	tally->pthreads++;
	if (!as_task)
		return;
	tally->as_tasks++;
	tasks = ++tally->tasks;
	most = tally->most_tasks;
	while (most < tasks && !atomic_compare_exchange_weak(&tally->most_tasks, &most, tasks))
		;
}

void tally_task_gone(void)
{
	if (tally)
		tally->tasks--;
}

/* Two may add the same call at once, and the reporter sums those. */
void tally_thread_for(const char *call)
{
	struct tally_reason *reason;
	unsigned int index;

	if (!tally)
		return;
	for (index = 0; index < MIN(tally->nr_reasons, TALLY_REASONS); index++) {
		reason = &tally->reasons[index];
		if (reason->threads && !strncmp(reason->call, call, sizeof(reason->call) - 1)) {
			reason->threads++;
			return;
		}
	}
	index = tally->nr_reasons++;
	if (index < TALLY_REASONS) {
		reason = &tally->reasons[index];
		strncpy(reason->call, call, sizeof(reason->call) - 1);
		reason->threads = 1;
	}
}

/* So that the report comes before the shell's prompt. */
__attribute__((destructor)) static void await_report(void)
{
	const struct timespec patience = { .tv_sec = PATIENCE_SECONDS };

	if (!tally || tally->program != getpid())
		return;
	tally->stage = REPORT_WANTED;
	kloom__syscall(SYS_futex, &tally->stage, FUTEX_WAKE, 1);
	kloom__restarting(
		kloom__syscall(SYS_futex, &tally->stage, FUTEX_WAIT, REPORT_WANTED, &patience));
}
