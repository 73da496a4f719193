/* SPDX-License-Identifier: MIT */
/* Signals that the runtime handles while it runs. The program's handler still gets its own. */
#ifndef KLOOM_HANDLER_H
#define KLOOM_HANDLER_H

#include <signal.h>
#include <stdbool.h>

struct kloom__handler {
	int signal;
	int flags;
	bool blocks_others; /* the handler runs with kloom__asynchronous_signals() blocked */
	void (*handle)(int signal, siginfo_t *info, void *context);
	bool installed;
	struct sigaction previous;
};

/* Fills the set with all signals but SIGURG and those that report a fault. */
void kloom__asynchronous_signals(sigset_t *set);

void kloom__handler_install(struct kloom__handler *handler);
void kloom__handler_remove(struct kloom__handler *handler);

/* Calls the handler that the program had. False if it had none. */
bool kloom__handler_pass_on(struct kloom__handler *handler, siginfo_t *info, void *context);

#endif /* KLOOM_HANDLER_H */
