// SPDX-License-Identifier: GPL-2.0-only
/* The tracepoints' code. */
#include <linux/ctype.h>
#include <linux/uaccess.h>

#define CREATE_TRACE_POINTS
#include "sched/trace.h"

/* A name that cannot be read is empty: being traced must not make a spawn fail. */
static void read_name(char name[KLOOM_NAME_SIZE], u64 address)
{
	if (address && strncpy_from_user(name, u64_to_user_ptr(address), KLOOM_NAME_SIZE - 1) < 0)
		name[0] = '\0';
	/* It must not be able to forge a line of the trace. */
	for (char *next = name; *next; next++)
		if (isascii(*next) && iscntrl(*next))
			*next = '?';
}

void kloom_trace_spawn(const struct kloom_runtime *runtime, const struct kloom_ioc_spawn *spawn)
{
	char name[KLOOM_NAME_SIZE] = "";

	read_name(name, spawn->name);
	trace_kloom_spawn(runtime, spawn->id, name);
}

void kloom_trace_rename(const struct kloom_runtime *runtime, const struct kloom_ioc_rename *rename)
{
	char name[KLOOM_NAME_SIZE] = "";

	read_name(name, rename->name);
	trace_kloom_rename(runtime, rename->id, name);
}
