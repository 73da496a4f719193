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
}

/* Control characters are replaced, so that a task's name cannot forge a line of the trace. */
void kloom_trace_name(const struct kloom_runtime *runtime, u64 id, const char *given, bool is_new)
{
	char name[KLOOM_NAME_SIZE];

	strscpy_pad(name, given, sizeof(name));
	for (char *next = name; *next; next++)
		if (isascii(*next) && iscntrl(*next))
			*next = '?';
	if (is_new)
		trace_kloom_spawn(runtime, id, name);
	else
		trace_kloom_rename(runtime, id, name);
}

void kloom_trace_spawn(const struct kloom_runtime *runtime, const struct kloom_ioc_spawn *spawn)
{
	char name[KLOOM_NAME_SIZE] = "";

	read_name(name, spawn->name);
	kloom_trace_name(runtime, spawn->id, name, true);
}

void kloom_trace_rename(const struct kloom_runtime *runtime, const struct kloom_ioc_rename *rename)
{
	char name[KLOOM_NAME_SIZE] = "";

	read_name(name, rename->name);
	kloom_trace_name(runtime, rename->id, name, false);
}
