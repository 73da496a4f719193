// SPDX-License-Identifier: MIT
/*
 * Guests, and how one secedes: its carrier leaves the module with the guest still on it. That may
 * happen anywhere in libc, whose locks know an owner by its id, so the guest keeps its own. It trades
 * ids with the carrier only in a call that needs that.
 */
#include <linux/futex.h>
#include <unistd.h>

#include "carrier.h"
#include "glibc.h"
#include "hosting.h"
#include "husks.h"
#include "preempt.h"
#include "sys.h"
#include "userlib/backend/objects.h"

static struct kloom__husk *husk_behind(pthread_t thread)
{
	char *pointer = kloom__thread_pointer() + (thread - pthread_self());

	return kloom__container(kloom__thread_at(pointer)->guest, struct kloom__husk, guest);
}

static void *admit(struct kloom__task *task, pthread_t *thread)
{
	struct kloom__husk *husk = kloom__husk_of(&task->stack);

	husk->references++;
	kloom__husk_assign(husk, task);
	*thread = husk->thread;
	return kloom__thread_at(husk->thread_pointer)->guest = husk->guest;
}

static void release(pthread_t thread)
{
	kloom__husk_put(husk_behind(thread));
}

/*
 * These signals queue, and their handlers nest, so a carrier gets one at a time. The guest does not
 * leave before it has come, for it would interrupt some call that was not meant.
 */
static void nudge(pthread_t thread)
{
	const struct kloom__thread *guest = kloom__thread_at(husk_behind(thread)->thread_pointer);
	siginfo_t info = { .si_signo = KLOOM__SIGSETXID, .si_code = SI_QUEUE };
	struct kloom__carrier *carrier;

	if (!guest->home)
		return;
	carrier = guest->current->carrier;
	if (atomic_exchange(&carrier->nudged, true))
		return;
	if (!guest->home || guest->current->carrier != carrier ||
	    kloom__syscall(SYS_rt_tgsigqueueinfo, getpid(), carrier->tid, info.si_signo, &info))
		carrier->nudged = false;
}

/* On the signal stack, the guest is in a handler whose return would put the carrier's mask back. */
static bool may_secede(const struct kloom__task *task, const ucontext_t *context)
{
	uintptr_t depth = kloom__context_sp(context) - (uintptr_t)context->uc_stack.ss_sp;

	return !task->locks_held && !task->carrier->parking && depth >= context->uc_stack.ss_size &&
	       !kloom__is_library_code(kloom__context_pc(context));
}

static bool claim_signal(siginfo_t *info, void *context)
{
	const struct kloom__task *task = kloom__current();

	if (info->si_code == SI_QUEUE) {
		struct kloom__carrier *carrier = kloom__carrier_find();

		if (carrier)
			carrier->nudged = false;
	} else if (!kloom__preempt_if_asked(info, context)) {
		return false;
	}
	if (kloom__thread.guest && kloom__thread.home && kloom__flags(task) & KLOOM__CANCELLED &&
	    may_secede(task, context))
		kloom__host->nudged(context);
	return true;
}

void kloom__hosting_catch_signal(void)
{
	kloom__glibc_share_signal(claim_signal);
}

static void trade_ids(const struct kloom__husk *husk, const struct kloom__carrier *carrier)
{
	_Atomic pid_t *ours = kloom__glibc_tid(husk->thread);

	*ours = atomic_exchange(kloom__glibc_tid(carrier->thread), *ours);
}

static void secede(void)
{
	const struct kloom__task *task = kloom__current();
	struct kloom__husk *husk = kloom__husk_of(&task->stack);
	struct kloom__carrier *carrier = task->carrier;

	while (atomic_exchange(&carrier->nudged, true))
		kloom__syscall(SYS_sched_yield);
	kloom__request(KLOOM_IOC_LEAVE, 0);
	husk->seceded = husk->spoilt = true;
	husk->references++;
	carrier->seceded = husk;
	kloom__thread.host_thread = kloom__thread.home;
	kloom__thread.home = NULL;
}

static void take_real_id(void)
{
	const struct kloom__task *task = kloom__current();
	const struct kloom__husk *husk = kloom__husk_of(&task->stack);

	trade_ids(husk, task->carrier);
	kloom__thread.host_thread = NULL;
	kloom__glibc_change_owner(kloom__own_tid(task->id), task->carrier->tid);
	kloom__syscall(SYS_set_robust_list, husk->robust_list, sizeof(struct robust_list_head));
}

_Noreturn void kloom__hosting_exit(struct kloom__task *task)
{
	struct kloom__carrier *carrier = task->carrier;
	const struct kloom__husk *husk = carrier->seceded;
	char *home = husk->thread_pointer + (carrier->thread - husk->thread);
	sigset_t all;

	sigfillset(&all);
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, KLOOM__SIGSET_SIZE);
	kloom__thread_at(home)->current = NULL;
	kloom__set_thread_pointer(home);
	if (!kloom__thread_at(husk->thread_pointer)->host_thread)
		trade_ids(husk, carrier);
	kloom__thread_at(husk->thread_pointer)->host_thread = NULL;
	__builtin_longjmp(carrier->homecoming, 1);
}

static void forked(void)
{
	kloom__husk_of(&kloom__current()->stack)->seceded = false;
	kloom__thread.current = NULL;
	kloom__thread.home = NULL;
	kloom__thread.host_thread = NULL;
	kloom__thread.guest = NULL;
}

static int64_t cpu_time(kloom_task_t id)
{
	struct kloom_ioc_task entry = { 0 };
	struct kloom_ioc_tasks page = {
		.entries = (uintptr_t)&entry,
		.entry_size = sizeof(entry),
		.nr_entries = 1,
		.slot = id & KLOOM__SLOT_MASK,
	};

	kloom__request(KLOOM_IOC_TASKS, (uintptr_t)&page);
	return entry.id == id ? (int64_t)entry.cpu_time : -ESRCH;
}

static int descriptor(void)
{
	return kloom__device;
}

static void renamed(const struct kloom__task *task)
{
	struct kloom_ioc_rename rename = { task->id, (uintptr_t)task->name };

	kloom__request(KLOOM_IOC_RENAME, (uintptr_t)&rename);
}

const struct kloom__hosting kloom__device_hosting = {
	.admit = admit,
	.release = release,
	.nudge = nudge,
	.secede = secede,
	.take_real_id = take_real_id,
	.forked = forked,
	.cpu_time = cpu_time,
	.renamed = renamed,
	.descriptor = descriptor,
	.move_descriptor = kloom__device_move,
};
