/* SPDX-License-Identifier: MIT */
/* The commands, each in a file of its name. They give the exit status. */
#ifndef KLOOM_TOOLS_COMMAND_H
#define KLOOM_TOOLS_COMMAND_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	STATUS_FAULT_FOUND = 1,
	STATUS_USAGE,
	STATUS_FAILED,
	STATUS_NOT_PERMITTED,
};

struct options {
	bool json;
	bool summary;
	pid_t pid; /* or 0 */
	int64_t interval;
	unsigned int count; /* 0 is for ever */
	unsigned int limit;
	unsigned int buffer_mib;
	const char *output;
	char **program;
};

int command_doctor(const struct options *options);
int command_ps(const struct options *options);
int command_top(const struct options *options);
int command_stats(const struct options *options);
int command_dump(const struct options *options);
int command_trace(const struct options *options);

#endif /* KLOOM_TOOLS_COMMAND_H */
