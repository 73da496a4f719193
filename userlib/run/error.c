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

/*
 * Advice for an error of kloom_run(), or NULL. The same codes mean something else from other calls.
 */
static const char *advice(int error)
{
	switch (error) {
	case -ENOENT:
		return "No such file or directory (from kloom_run: /dev/kloom is missing; load the "
		       "module with 'modprobe kloom', or set KLOOM_BACKEND=threads to run without it)";
	case -EACCES:
		return "Permission denied (from kloom_run: /dev/kloom is closed to this user; join "
		       "the group kloom with 'usermod -aG kloom USER' and log in again, or set "
		       "KLOOM_BACKEND=threads to run without it)";
	case -EINVAL:
		return "Invalid argument (from kloom_run: KLOOM_BACKEND must be device, threads or "
		       "auto, and executors at most 1,024)";
	case -EPROTO:
		return "Protocol error (from kloom_run: the library and the module differ in "
		       "version; build both from one release, and reload the module)";
	case -EOPNOTSUPP:
		return "Operation not supported (from kloom_run: Valgrind and shadow stacks need "
		       "KLOOM_BACKEND=threads, and KLOOM_COOPERATIVE needs the device)";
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
