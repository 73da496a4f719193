/* SPDX-License-Identifier: MIT */
/* C++ runtimes keep the exceptions in flight for each thread. These make them follow the task. */
#ifndef KLOOM_EXCEPTIONS_H
#define KLOOM_EXCEPTIONS_H

#include <stdbool.h>

/* A library that was linked with its C++ runtime statically has one of its own. */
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

/* Around a switch. In between, the thread has none. */
void kloom__exceptions_set_aside(struct kloom__exceptions *exceptions);
void kloom__exceptions_take_back(const struct kloom__exceptions *exceptions);

#endif /* KLOOM_EXCEPTIONS_H */
