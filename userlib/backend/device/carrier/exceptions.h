/* SPDX-License-Identifier: MIT */
/*
 * A C++ runtime keeps the exceptions in flight per thread. These calls make them follow a shared
 * task.
 */
#ifndef KLOOM_EXCEPTIONS_H
#define KLOOM_EXCEPTIONS_H

#include <stdbool.h>

/*
 * There can be several, since a library that was linked statically with a C++ runtime has its own
 * copy.
 */
#define KLOOM__MAX_CXX_RUNTIMES 16

/* The C++ ABI's __cxa_eh_globals. */
struct kloom__in_flight {
	void *caught;
	unsigned int uncaught;
};

struct kloom__exceptions {
	unsigned int count;
	struct kloom__in_flight of[KLOOM__MAX_CXX_RUNTIMES];
};

/* Looks for C++ runtimes that have been loaded since the last call. */
void kloom__exceptions_survey(void);
bool kloom__exceptions_exist(void);

/* Call these before and after a switch. In between, the thread has no exception in flight. */
void kloom__exceptions_set_aside(struct kloom__exceptions *exceptions);
void kloom__exceptions_take_back(const struct kloom__exceptions *exceptions);

#endif /* KLOOM_EXCEPTIONS_H */
