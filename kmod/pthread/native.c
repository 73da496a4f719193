// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pthreads that are tasks of the native API. The library switches them, with the same request as any
 * other task, so a switch changes only the identity. This is all that is too rare for that. One that
 * changes anything else of its thread's is pinned, and is then bound to that thread until both end.
 */
#include "pthread/native.h"
#include "pthread/creds.h"
#include "runtime/identity.h"

static bool library_is_valid(const struct kloom_library *library)
{
	return library->start < library->end && library->upcall_entry < TASK_SIZE_MAX &&
	       library->exit_entry < TASK_SIZE_MAX && library->thread_signal <= _NSIG &&
	       !(library->flags & ~KLOOM_LIBRARY_CANCELS);
}

/* Others read the fields without the lock, and any mixture of two valid sets is harmless. */
int kloom_native_serve(struct kloom_process *process, const struct kloom_library *library)
{
	int error = -EBUSY;

	if (!library_is_valid(library))
		return -EINVAL;
	mutex_lock(&process->lock);
	if (!process->library.end || process->library.start == library->start)
		error = kloom_process_provide_futexes(process);
	if (!error) {
		WRITE_ONCE(process->makes_tasks, false);
		WRITE_ONCE(process->is_closing, false);
		WRITE_ONCE(process->futexes->has_upcalls, true);
		memcpy(process->thread_name, current->comm, sizeof(process->thread_name) - 1);
		WRITE_ONCE(process->model, task_pid_nr(current));
		/* A run sets the same values again, while calls of the last may still read them. */
		data_race(process->library = *library);
	}
	mutex_unlock(&process->lock);
	return error;
}

/* The calling thread's, or NULL. */
struct kloom_carrier *kloom_native_carrier(void)
{
	struct kloom_carrier *carrier;

	preempt_disable();
	carrier = kloom_this_carrier();
	if (carrier && carrier->runtime->mm != current->mm)
		carrier = NULL;
	preempt_enable();
	return carrier;
}

/*
 * The library's own calls are the thread's. So are those that are made with another thread pointer,
 * as by the handler through which setuid() reaches the thread.
 */
struct kloom_pthread *kloom_native_caller(const struct kloom_process *process)
{
	unsigned long address = instruction_pointer(current_pt_regs());
	struct kloom_carrier *carrier = kloom_native_carrier();
	struct kloom_pthread *pthread;

	if (!carrier || !carrier->identity || carrier->identity->thread_pointer != kloom_thread_pointer() ||
	    (address >= READ_ONCE(process->library.start) && address < READ_ONCE(process->library.end)))
		return NULL;
	pthread = kloom_pthread_of(carrier->identity);
	return pthread->process == process ? pthread : NULL;
}

/*
 * The caller's carrier, if its call may wait as an upcall. With a thread for good, that is worth it
 * only for the sake of a cancel. A handler's upcall would use up the wake of the one that it interrupted.
 */
struct kloom_carrier *kloom_native_carrier_for_upcall(const struct kloom_process *process)
{
	const struct kloom_pthread *pthread = kloom_native_caller(process);
	struct kloom_carrier *carrier = pthread ? kloom_native_carrier() : NULL;

	if (!carrier || READ_ONCE(pthread->blocks) || pthread->upcall || pthread->is_signalling_all ||
	    !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) || carrier->eager_child ||
	    !kloom_context_fits())
		return NULL;
	if (READ_ONCE(pthread->needs_thread) && !(READ_ONCE(process->library.flags) & KLOOM_LIBRARY_CANCELS))
		return NULL;
	return carrier;
}

/* Linux is to release the pthread's robust locks if the process ends. */
static void give_robust_list(struct kloom_pthread *pthread)
{
	if (!pthread->has_own_thread)
		kloom_robust_list(current) = pthread->state.robust_list;
	pthread->has_own_thread = true;
}

void kloom_native_keep_thread(struct kloom_pthread *pthread)
{
	kloom_pthread_keep_thread(pthread, 0);
	give_robust_list(pthread);
}

/* Before a call after which the thread's creds may pass for everybody's. */
void kloom_native_keep_thread_if_creds_differ(void)
{
	const struct kloom_carrier *carrier = kloom_native_carrier();

	if (carrier && carrier->identity && carrier->creds != current_cred())
		kloom_native_keep_thread(kloom_pthread_of(carrier->identity));
}

/* In place of exit: glibc is done with the pthread, and the library ends the task. */
void kloom_native_leave(struct kloom_pthread *pthread)
{
	const unsigned long args[6] = { (unsigned long)pthread->state.robust_list, pthread->id };

	kloom_call_function(READ_ONCE(pthread->process->library.exit_entry), args);
}

/*
 * setuid() has each thread make the call, and then makes it once more for its caller. Neither sets
 * the task apart. Any other change is seen as the task is taken off.
 */
void kloom_native_note_creds(const struct kloom_process *process)
{
	struct kloom_carrier *carrier = kloom_native_carrier();

	if (carrier && carrier->has_task_identity &&
	    (kloom_thread_pointer() == carrier->home.thread_pointer ||
	     kloom_creds_are_same(process, carrier->creds, current_cred())))
		kloom_carrier_note_creds(carrier);
}

void kloom_native_note_name(const struct kloom_process *process)
{
	struct kloom_pthread *pthread = kloom_native_caller(process);

	if (!pthread)
		return;
	kloom_pthread_lock(pthread);
	kloom_pthread_rename(pthread, current->comm);
	mutex_unlock(&pthread->lock);
}

static void update_slow_path_and_unlock(struct kloom_pthread *pthread)
{
	WRITE_ONCE(pthread->identity.needs_slow_path,
		   pthread->needs_thread || pthread->is_named || pthread->nr_signals || pthread->ended);
	mutex_unlock(&pthread->lock);
}

static void load(struct kloom_carrier *carrier)
{
	struct kloom_pthread *pthread = kloom_pthread_of(carrier->identity);

	mutex_lock(&pthread->lock);
	if (!pthread->ended)
		WRITE_ONCE(pthread->thread, current);
	pthread->is_waiting = false;
	if (pthread->is_named)
		memcpy(current->comm, pthread->name, sizeof(pthread->name));
	if (!pthread->upcall)
		kloom_pthread_give_signals(pthread);
	if (pthread->needs_thread) {
		give_robust_list(pthread);
		wake_up_all(&pthread->process->changes);
	}
	update_slow_path_and_unlock(pthread);
}

/* All that are pending for the thread alone, but for those that are meant for the thread itself. */
static sigset_t signals_of_task(const struct kloom_pthread *pthread)
{
	unsigned int thread_signal = READ_ONCE(pthread->process->library.thread_signal);
	sigset_t signals;

	siginitsetinv(&signals, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigdelset(&signals, pthread->runtime->preempt_signal);
	if (thread_signal)
		sigdelset(&signals, thread_signal);
	return signals;
}

/* Linux gives a signal for the process to a thread, so a task that alone takes one must have a thread. */
bool kloom_native_takes_more_signals(const struct kloom_process *process)
{
	return READ_ONCE(process->library.blocked) & ~current->blocked.sig[0];
}

/* Gives whether the pthread may leave the thread. */
static bool collect(struct kloom_carrier *carrier, struct kloom_pthread *pthread)
{
	sigset_t signals = signals_of_task(pthread);

	lockdep_assert_held(&pthread->lock);
	pthread->identity.blocked = current->blocked;
	if (current_cred() != carrier->creds || !kloom_pthread_take_signals(pthread, &signals))
		pthread->needs_thread = true;
	if (pthread->needs_thread) {
		give_robust_list(pthread);
		kloom_carrier_tie(carrier);
	} else if (pthread->is_named) {
		memcpy(current->comm, pthread->process->thread_name, sizeof(pthread->name));
	}
	return !pthread->needs_thread;
}

/* A pinned task leaves its identity on, for the handlers of signals that name the thread. */
static void unload(struct kloom_carrier *carrier)
{
	struct kloom_pthread *pthread = kloom_pthread_of(carrier->identity);

	mutex_lock(&pthread->lock);
	pthread->needs_thread |= kloom_native_takes_more_signals(pthread->process);
	if (collect(carrier, pthread)) {
		carrier->identity = NULL;
		WRITE_ONCE(pthread->thread, NULL);
	} else {
		WRITE_ONCE(pthread->identity.loaded_on, current);
		WRITE_ONCE(pthread->thread, pthread->ended ? NULL : current);
		pthread->is_waiting = true;
		wake_up_all(&pthread->process->changes);
	}
	if (kloom_pthread_has_due_signal(pthread))
		kloom_task_remind(carrier->task, KLOOM_EVENT_SIGNAL);
	update_slow_path_and_unlock(pthread);
}

static void end(struct kloom_identity *identity)
{
	struct kloom_pthread *pthread = kloom_pthread_of(identity);

	/* Only the task's owner, or the thread that keeps it, comes here. */
	if (!READ_ONCE(pthread->ended))
		kloom_pthread_end(pthread);
}

/* Those who join the pthread itself find it gone in every way. */
static void exit_pthread(struct kloom_carrier *carrier)
{
	struct kloom_pthread *pthread = kloom_pthread_of(carrier->identity);
	int __user *exit_word = pthread->state.exit_word;

	mutex_lock(&pthread->lock);
	WRITE_ONCE(pthread->identity.loaded_on, NULL);
	if (!collect(carrier, pthread))
		kloom_robust_list(current) = NULL;
	mutex_unlock(&pthread->lock);
	carrier->identity = NULL;
	end(&pthread->identity);
	if (exit_word && !put_user(0, exit_word))
		kloom_futex_wake_joiner(pthread->process->futexes, exit_word);
}

static void release(struct kloom_identity *identity)
{
	kloom_pthread_put(kloom_pthread_of(identity));
}

const struct kloom_identity_ops kloom_native_ops = {
	.load = load,
	.unload = unload,
	.exit = exit_pthread,
	.end = end,
	.release = release,
};
