// SPDX-License-Identifier: MIT
/* What errors mean. */
#include <stdatomic.h>
#include <string.h>

#include "error.h"
#include "kloom.h"

static atomic_int last_start;

int kloom__note_start(int result)
{
	last_start = result;
	return result;
}

/* These mean something else when another call gives them. NULL if there is nothing to add. */
static const char *advice(int error)
{
	switch (error) {
	case -ENOENT:
		return "No such file or directory (from kloom_run: /dev/kloom is missing; load the "
		       "module with 'modprobe kloom', or try it in a VM with 'make run')";
	case -EACCES:
		return "Permission denied (from kloom_run: /dev/kloom is closed to this user; join "
		       "the group kloom with 'usermod -aG kloom USER', and log in again)";
	case -EPROTO:
		return "Protocol error (from kloom_run: the library and the module differ in "
		       "version; build both from one release, and reload the module)";
	case -EOPNOTSUPP:
		return "Operation not supported (from kloom_run: tasks cannot run under Valgrind, so use "
		       "AddressSanitizer; nor with shadow stacks, so turn those off)";
	}
	return NULL;
}

const char *kloom_strerror(int error)
{
	if (error == last_start && advice(error))
		return advice(error);
	switch (error) {
	case -EUSERS:
		return "This user has too many kloom runtimes";
	case -ETIME:
		return "The deadline passed";
	case -EOWNERDEAD:
		return "The task was killed";
	}
	return (error <= 0 && error > -4096 ? strerrordesc_np(-error) : NULL) ?: "Unknown error";
}
