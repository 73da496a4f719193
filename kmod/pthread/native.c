// SPDX-License-Identifier: GPL-2.0-only
/*
 * Native pthreads, which are the default tasks of the program's own runtime.
 *
 * The library switches them with the same requests as any other task, and the module's fast path
 * changes only the identity: the thread pointer, the signal mask and the key rights. This file has
 * the slow path, for pending signals, names and credentials. A native pthread that changes any
 * other state of its thread needs that thread for good, and is tied to it until both end.
 */
#include "pthread/native.h"
#include "pthread/creds.h"
#include "runtime/identity.h"

static bool library_is_valid(const struct kloom_library *library)
{
	return library->start < library->end && library->upcall_entry < TASK_SIZE_MAX &&
	       library->exit_entry < TASK_SIZE_MAX && library->thread_signal <= _NSIG &&
	       !(library->flags & ~KLOOM_LIBRARY_CANCELS) && !library->reserved;
}

/* Under kloom run the manager may be a promoted pthread, whose id Linux does not know. */
static pid_t find_model_thread(const struct kloom_library *library)
{
	pid_t id;

	rcu_read_lock();
	id = pid_nr(find_vpid(library->manager));
	rcu_read_unlock();
	return id ?: task_pid_nr(current);
}

/*
 * Registers the library, whose default tasks the process is to run. process->library is read
 * without the lock, which is safe because any mixture of two valid sets of fields is harmless.
 */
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
		WRITE_ONCE(process->model_thread, find_model_thread(library));
		/*
		 * Each kloom_run() stores the same values again, while calls that began in the
		 * previous run may still be reading them.
		 */
		data_race(process->library = *library);
	}
	mutex_unlock(&process->lock);
	return error;
}

/* Returns the calling thread's carrier, or NULL. */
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
 * Returns the native pthread that is making the current system call, or NULL if the call counts as
 * the thread's own. That is so for calls from the library's code. It is also so for calls that are
 * made with another thread pointer, as in the signal handler by which setuid() reaches the thread.
 */
struct kloom_pthread *kloom_native_caller(const struct kloom_process *process)
{
	unsigned long address = instruction_pointer(current_pt_regs());
	struct kloom_carrier *carrier = kloom_native_carrier();
	struct kloom_pthread *pthread;

	if (!carrier || !carrier->identity ||
	    carrier->identity->thread_pointer != kloom_thread_pointer() ||
	    (address >= READ_ONCE(process->library.start) &&
	     address < READ_ONCE(process->library.end)))
		return NULL;
	pthread = kloom_pthread_of(carrier->identity);
	return pthread->process == process ? pthread : NULL;
}

/*
 * Returns the caller's carrier if the current call may wait in an upcall, and otherwise NULL.
 *
 * For a pthread that keeps its thread anyway, an upcall is worth its cost only if a cancel may have
 * to end the wait. Upcalls do not nest: the upcall of a signal handler would consume the wake that
 * is meant for the upcall which the handler interrupted.
 */
struct kloom_carrier *kloom_native_carrier_for_upcall(const struct kloom_process *process)
{
	const struct kloom_pthread *pthread = kloom_native_caller(process);
	struct kloom_carrier *carrier = pthread ? kloom_native_carrier() : NULL;

	if (!carrier || READ_ONCE(pthread->always_blocks) || pthread->upcall ||
	    kloom_is_in_setuid(process) || !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) ||
	    carrier->eager_child || !kloom_context_fits())
		return NULL;
	if (READ_ONCE(pthread->needs_thread) &&
	    !(READ_ONCE(process->library.flags) & KLOOM_LIBRARY_CANCELS))
		return NULL;
	return carrier;
}

/*
 * Gives the pthread's robust list to the thread that it keeps, so that Linux releases the pthread's
 * robust locks if the process ends.
 */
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

/*
 * Called before a call that changes credentials, after which the thread's credentials may be taken
 * as those of all tasks. If the running task has already changed them for itself alone, it has to
 * keep the thread.
 */
void kloom_native_keep_thread_if_creds_differ(void)
{
	const struct kloom_carrier *carrier = kloom_native_carrier();

	if (carrier && carrier->identity && carrier->creds != current_cred())
		kloom_native_keep_thread(kloom_pthread_of(carrier->identity));
}

/*
 * Replaces the pthread's exit call. glibc has finished with the pthread, so the thread is sent to
 * the library, which ends the task.
 */
void kloom_native_leave(struct kloom_pthread *pthread)
{
	const unsigned long args[6] = { (unsigned long)pthread->state.robust_list, pthread->id };

	kloom_call_function(READ_ONCE(pthread->process->library.exit_entry), args);
}

/*
 * glibc's setuid() signals every other pthread, and each makes the call in its handler. Then the
 * caller makes the call for itself. This is called before each of those signals.
 */
void kloom_native_begin_setuid(struct kloom_process *process)
{
	if (kloom_is_in_setuid(process))
		return;
	WRITE_ONCE(process->setuid_caller_has_changed, false);
	WRITE_ONCE(process->setuid_caller, current);
}

/*
 * Called before a call that changes credentials. Returns true if the call ends a setuid(), and the
 * caller's carrier has already made it on this thread, in its handler. The call must not be made
 * twice: a second setuid(0) sets ids that the first had no right to set.
 */
bool kloom_native_ends_setuid(struct kloom_process *process, const struct kloom_pthread *caller)
{
	const struct kloom_carrier *carrier = kloom_native_carrier();
	bool is_in_handler = carrier && carrier->identity && !caller;

	if (!kloom_is_in_setuid(process) || is_in_handler)
		return false;
	/* Pairs with the acquire in has_current_creds(). */
	smp_store_release(&process->setuid_caller, NULL);
	return caller && READ_ONCE(process->setuid_caller_has_changed);
}

/*
 * Follows up a call that changes credentials. If a carrier has made it in setuid()'s handler, or if
 * it has changed nothing, the new credentials become the carrier's own. Any other change is found
 * when the task is unloaded, and makes the task keep its thread.
 */
void kloom_native_note_creds(struct kloom_process *process, long result)
{
	struct kloom_carrier *carrier = kloom_native_carrier();

	if (!result && kloom_is_in_setuid(process))
		WRITE_ONCE(process->setuid_caller_has_changed, true);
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
		   pthread->needs_thread || pthread->is_named || pthread->nr_signals ||
		   pthread->ended || pthread->rescuer);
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

/*
 * The signals that follow the task when they are pending for its thread. The rest are meant for the
 * thread itself.
 */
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

/*
 * Whether the running task has unblocked a signal that the runtime's threads block. Linux delivers
 * a signal for the process only to a thread that does not block it, so such a task has to stay on a
 * thread.
 */
bool kloom_native_takes_more_signals(const struct kloom_process *process)
{
	return READ_ONCE(process->library.blocked) & ~current->blocked.sig[0];
}

/*
 * Moves the signal mask and the pending signals from the thread to the pthread. Returns whether the
 * pthread may leave the thread; if not, the carrier is tied to it.
 */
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

/*
 * A pthread that keeps its thread leaves its identity loaded while it waits, because a signal that
 * is sent to the thread's own id may run a handler there.
 */
static void unload(struct kloom_carrier *carrier)
{
	struct kloom_pthread *pthread = kloom_pthread_of(carrier->identity);

	mutex_lock(&pthread->lock);
	pthread->needs_thread |= kloom_native_takes_more_signals(pthread->process);
	/* A rescuer ends once its task has left it. */
	if (pthread->rescuer && (carrier->task->bound || kloom_thread_would_be_missed()))
		pthread->needs_thread = true;
	if (collect(carrier, pthread)) {
		carrier->identity = NULL;
		pthread->rescuer = NULL;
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

	/*
	 * Only the task's owner, or the thread that keeps the task, calls this. So two calls cannot
	 * race.
	 */
	if (!READ_ONCE(pthread->ended))
		kloom_pthread_end(pthread);
}

/* The joiner is woken last, so that a caller of pthread_join() finds the pthread wholly gone. */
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
