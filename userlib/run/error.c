// SPDX-License-Identifier: MIT
/* What errors mean. */
#include <string.h>

#include "kloom.h"

/* Other calls give some of these too, so the usual meaning comes first. */
const char *kloom_strerror(int error)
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
	case -EUSERS:
		return "This user has too many kloom runtimes";
	case -ETIME:
		return "The deadline passed";
	case -EOWNERDEAD:
		return "The task was killed";
	}
	return (error <= 0 && error > -4096 ? strerrordesc_np(-error) : NULL) ?: "Unknown error";
}
