// SPDX-License-Identifier: MIT
/* A task finds its husk as a new thread would, and leaves it so for the next. */
#include <dlfcn.h>
#include <locale.h>
#include <netdb.h>
#include <resolv.h>

#include "glibc.h"
#include "husk.h"
#include "own_tls.h"
#include "sys.h"

static void move_out(struct kloom__hook *hook, struct kloom__task *task)
{
	struct kloom__husk *husk = kloom__container(hook, struct kloom__husk, ending);

	(void)task;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	__pthread_unregister_cancel(&husk->unwinding);
	/* The second call frees the message, which may take an allocator's own thread-locals. */
	while (dlerror())
		;
	kloom__glibc_run_destructors();
	husk->spoilt |= _res.options;
	kloom__husk_renew(husk);
}

/* Not inlined, since the compiler does not know that the thread pointer has changed. */
static _Noreturn __attribute__((noinline)) void move_in(struct kloom__task *task,
							struct kloom__husk *husk)
{
	uselocale(LC_GLOBAL_LOCALE);
	errno = h_errno = 0;
	husk->ending.run = move_out;
	husk->ending.next = task->hooks;
	task->hooks = &husk->ending;

	/* pthread_exit() and pthread_cancel() unwind the stack as far as here. */
	if (!__sigsetjmp_cancel(husk->unwinding.__cancel_jmp_buf, 0)) {
		__pthread_register_cancel(&husk->unwinding);
		kloom__upcalls->task_main();
	}
	/* In the child of a fork it is a thread, which glibc ends. */
	if (!kloom__thread.home)
		__pthread_unwind_next(&husk->unwinding);
	kloom__upcalls->die();
	__builtin_unreachable();
}

_Noreturn void kloom__own_tls_begin(struct kloom__task *task)
{
	struct kloom__husk *husk = kloom__husk_of(&task->stack);
	struct kloom__thread *own = kloom__thread_at(husk->thread_pointer);

	kloom__husk_assign(husk, task);
	/* libc's waits leave a cancel to the module, which missed any before the spawn. */
	if (kloom__flags(task) & KLOOM__CANCELLED)
		kloom__backend->interrupt(task->id, KLOOM__CANCELLED);
	own->current = task;
	own->home = kloom__thread_pointer();
	kloom__set_thread_pointer(husk->thread_pointer);
	move_in(task, husk);
}
