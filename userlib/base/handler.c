// SPDX-License-Identifier: MIT
/*
 * Installs a signal handler in place of the program's, and passes other signals on to the
 * program's.
 */
#include <pthread.h>

#include "handler.h"

void kloom__asynchronous_signals(sigset_t *set)
{
	static const int others[] = { SIGURG, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };

	sigfillset(set);
	for (size_t i = 0; i < sizeof(others) / sizeof(others[0]); i++)
		sigdelset(set, others[i]);
}

void kloom__handler_install(struct kloom__handler *handler)
{
	struct sigaction action = {
		.sa_sigaction = handler->handle,
		.sa_flags = handler->flags | SA_SIGINFO | SA_ONSTACK,
	};

	if (handler->blocks_others)
		kloom__asynchronous_signals(&action.sa_mask);
	handler->installed = !sigaction(handler->signal, &action, &handler->previous);
}

/* If the program has replaced our handler since then, its handler stays. */
void kloom__handler_remove(struct kloom__handler *handler)
{
	struct sigaction now;

	if (handler->installed && !sigaction(handler->signal, NULL, &now) &&
	    now.sa_sigaction == handler->handle)
		sigaction(handler->signal, &handler->previous, NULL);
	handler->installed = false;
}

/* This need not restore the signal mask: the kernel does so when our own handler returns. */
bool kloom__handler_pass_on(struct kloom__handler *handler, siginfo_t *info, void *context)
{
	struct sigaction action = handler->previous;

	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
		return false;
	if (action.sa_flags & SA_RESETHAND)
		handler->previous.sa_handler = SIG_DFL;
	if (!(action.sa_flags & SA_NODEFER))
		sigaddset(&action.sa_mask, handler->signal);
	sigorset(&action.sa_mask, &action.sa_mask, &((ucontext_t *)context)->uc_sigmask);
	pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);

	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(handler->signal, info, context);
	else
		action.sa_handler(handler->signal);
	return true;
}
