/* SPDX-License-Identifier: MIT */
/* The commands. Each is in the file of its name, and gives the exit status. */
#ifndef KLOOM_TOOLS_COMMAND_H
#define KLOOM_TOOLS_COMMAND_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define DEVICE "/dev/kloom"

enum {
	STATUS_FAULT_FOUND = 1,
	STATUS_USAGE,
	STATUS_FAILED,
	STATUS_NOT_PERMITTED,
	/* These two have the values that a shell gives. */
	STATUS_CANNOT_EXECUTE = 126,
	STATUS_NO_PROGRAM,
};

struct options {
	bool json;
	bool summary;
	bool stats;
	pid_t pid; /* or 0 */
	int64_t interval; /* nanoseconds */
	int64_t duration; /* nanoseconds; 0 is for ever */
	unsigned int count; /* 0 is for ever */
	unsigned int limit;
	unsigned int buffer_mib;
	unsigned int executors;
	size_t stack_size;
	char *only; /* names, with a slash between each two */
	const char *output;
	char **program;
};

int command_doctor(const struct options *options);
int command_ps(const struct options *options);
int command_top(const struct options *options);
int command_stats(const struct options *options);
int command_dump(const struct options *options);
int command_run(const struct options *options);
int command_trace(const struct options *options);

#endif /* KLOOM_TOOLS_COMMAND_H */
