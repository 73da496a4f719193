/* SPDX-License-Identifier: MIT */
/*
 * What a task waits for and who can end that wait, from the module, the task's record and memory.
 */
#ifndef KLOOM_TOOLS_WAITS_H
#define KLOOM_TOOLS_WAITS_H

#include "process.h"

#define MAX_AWAITED KLOOM__LISTED_READERS

/* Somebody who is waited for. Just one of the fields is set. */
struct party {
	uint64_t task; /* an id, whose slot is 0 for a plain thread that holds a lock of kloom's */
	pid_t thread; /* what gettid() gives a thread or pthread that is no task */
};

enum awaits {
	AWAITS_ANYONE, /* as with a channel or a semaphore */
	AWAITS_END,
	AWAITS_OWNER,
	AWAITS_READERS,
};

struct wait {
	const char *kind; /* one word, which is never freed; empty if there is no wait to show */
	uint64_t object; /* an address, or 0 */
	const char *before_object; /* the words in front of that address; NULL to leave it out */

	enum awaits awaits;
	struct party awaited[MAX_AWAITED];
	unsigned int nr_awaited;
	uint64_t nr_readers; /* with those that are not in awaited; 0 if it is not known */

	unsigned int nr_fds;
	int fd; /* if there is just one, else -1 */
	uint64_t fds; /* the address of a poll's array */
	uint64_t path; /* the address of a file's name, or 0 */
};

struct wait wait_of(const struct process *process, const struct task *task);

#endif /* KLOOM_TOOLS_WAITS_H */
