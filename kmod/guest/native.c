// SPDX-License-Identifier: GPL-2.0-only
/*
 * Guests that are tasks of the native API. The library switches them, with the same request as any
 * other task, so a switch changes only the identity. This is all that is too rare for that. One that
 * changes anything else of its thread's is pinned, and is then bound to that thread until both end.
 */
#include "guest/native.h"
#include "guest/rights.h"
#include "runtime/identity.h"

static struct kloom_guest *guest_of(struct kloom_identity *identity)
{
	return container_of(identity, struct kloom_guest, identity);
}

static bool library_is_valid(const struct kloom_library *library)
{
	return library->start < library->end && library->errand_entry < TASK_SIZE_MAX &&
	       library->exit_entry < TASK_SIZE_MAX && library->thread_signal <= _NSIG &&
	       !(library->flags & ~KLOOM_LIBRARY_CANCELS);
}

/* Others read the fields without the lock, and any mixture of two valid sets is harmless. */
int kloom_native_serve(struct kloom_host *host, const struct kloom_library *library)
{
	int error = -EBUSY;

	if (!library_is_valid(library))
		return -EINVAL;
	mutex_lock(&host->lock);
	if (!host->library.end || host->library.start == library->start)
		error = kloom_host_provide_futexes(host);
	if (!error) {
		WRITE_ONCE(host->makes_guests, false);
		WRITE_ONCE(host->is_closing, false);
		WRITE_ONCE(host->futexes->has_errands, true);
		memcpy(host->thread_name, current->comm, sizeof(host->thread_name) - 1);
		WRITE_ONCE(host->model, task_pid_nr(current));
		/* A run sets the same values again, while calls of the last may still read them. */
		data_race(host->library = *library);
	}
	mutex_unlock(&host->lock);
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
struct kloom_guest *kloom_native_caller(const struct kloom_host *host)
{
	unsigned long address = instruction_pointer(current_pt_regs());
	struct kloom_carrier *carrier = kloom_native_carrier();
	struct kloom_guest *guest;

	if (!carrier || !carrier->wears || carrier->wears->thread_pointer != kloom_thread_pointer() ||
	    (address >= READ_ONCE(host->library.start) && address < READ_ONCE(host->library.end)))
		return NULL;
	guest = guest_of(carrier->wears);
	return guest->host == host ? guest : NULL;
}

/*
 * The caller's carrier, if its call may wait as an errand. With a thread for good, that is worth it
 * only for the sake of a cancel. A handler's errand would use up the wake of the one that it interrupted.
 */
struct kloom_carrier *kloom_native_carrier_for_errand(const struct kloom_host *host)
{
	const struct kloom_guest *guest = kloom_native_caller(host);
	struct kloom_carrier *carrier = guest ? kloom_native_carrier() : NULL;

	if (!carrier || READ_ONCE(guest->blocks) || guest->errand || guest->is_signalling_all ||
	    !kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING) || carrier->eager_child ||
	    !kloom_context_fits())
		return NULL;
	if (READ_ONCE(guest->pinned) && !(READ_ONCE(host->library.flags) & KLOOM_LIBRARY_CANCELS))
		return NULL;
	return carrier;
}

/* Linux is to release the pthread's robust locks if the process ends. */
static void give_robust_list(struct kloom_guest *guest)
{
	if (!guest->has_own_thread)
		kloom_robust_list(current) = guest->state.robust_list;
	guest->has_own_thread = true;
}

void kloom_native_pin_self(struct kloom_guest *guest)
{
	kloom_guest_pin_self(guest, 0);
	give_robust_list(guest);
}

/* Before a call after which the thread's rights may pass for everybody's. */
void kloom_native_pin_if_rights_differ(void)
{
	const struct kloom_carrier *carrier = kloom_native_carrier();

	if (carrier && carrier->wears && carrier->rights != current_cred())
		kloom_native_pin_self(guest_of(carrier->wears));
}

/* In place of exit: glibc is done with the pthread, and the library ends the task. */
void kloom_native_leave(struct kloom_guest *guest)
{
	const unsigned long args[6] = { (unsigned long)guest->state.robust_list, guest->id };

	kloom_call_function(READ_ONCE(guest->host->library.exit_entry), args);
}

/*
 * setuid() has each thread make the call, and then makes it once more for its caller. Neither sets
 * the task apart. Any other change is seen as the task is taken off.
 */
void kloom_native_note_rights(const struct kloom_host *host)
{
	struct kloom_carrier *carrier = kloom_native_carrier();

	if (carrier && carrier->is_disguised &&
	    (kloom_thread_pointer() == carrier->home.thread_pointer ||
	     kloom_rights_are_same(host, carrier->rights, current_cred())))
		kloom_carrier_note_rights(carrier);
}

void kloom_native_note_name(const struct kloom_host *host)
{
	struct kloom_guest *guest = kloom_native_caller(host);

	if (!guest)
		return;
	kloom_guest_lock(guest);
	kloom_guest_rename(guest, current->comm);
	mutex_unlock(&guest->lock);
}

static void settle_and_unlock(struct kloom_guest *guest)
{
	WRITE_ONCE(guest->identity.needs_care,
		   guest->pinned || guest->is_named || guest->nr_signals || guest->ended);
	mutex_unlock(&guest->lock);
}

static void put_on(struct kloom_carrier *carrier)
{
	struct kloom_guest *guest = guest_of(carrier->wears);

	mutex_lock(&guest->lock);
	if (!guest->ended)
		WRITE_ONCE(guest->thread, current);
	guest->is_waiting = false;
	if (guest->is_named)
		memcpy(current->comm, guest->name, sizeof(guest->name));
	if (!guest->errand)
		kloom_guest_give_signals(guest);
	if (guest->pinned) {
		give_robust_list(guest);
		wake_up_all(&guest->host->changes);
	}
	settle_and_unlock(guest);
}

/* All that are pending for the thread alone, but for those that are meant for the thread itself. */
static sigset_t signals_of_task(const struct kloom_guest *guest)
{
	unsigned int thread_signal = READ_ONCE(guest->host->library.thread_signal);
	sigset_t signals;

	siginitsetinv(&signals, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigdelset(&signals, guest->runtime->preempt_signal);
	if (thread_signal)
		sigdelset(&signals, thread_signal);
	return signals;
}

/* Linux gives a signal for the process to a thread, so a task that alone takes one must have a thread. */
bool kloom_native_takes_more_signals(const struct kloom_host *host)
{
	return READ_ONCE(host->library.blocked) & ~current->blocked.sig[0];
}

/* Gives whether the guest may leave the thread. */
static bool collect(struct kloom_carrier *carrier, struct kloom_guest *guest)
{
	sigset_t signals = signals_of_task(guest);

	lockdep_assert_held(&guest->lock);
	guest->identity.blocked = current->blocked;
	if (current_cred() != carrier->rights || !kloom_guest_take_signals(guest, &signals))
		guest->pinned = true;
	if (guest->pinned) {
		give_robust_list(guest);
		kloom_carrier_tie(carrier);
	} else if (guest->is_named) {
		memcpy(current->comm, guest->host->thread_name, sizeof(guest->name));
	}
	return !guest->pinned;
}

/* A pinned task leaves its identity on, for the handlers of signals that name the thread. */
static void take_off(struct kloom_carrier *carrier)
{
	struct kloom_guest *guest = guest_of(carrier->wears);

	mutex_lock(&guest->lock);
	guest->pinned |= kloom_native_takes_more_signals(guest->host);
	if (collect(carrier, guest)) {
		carrier->wears = NULL;
		WRITE_ONCE(guest->thread, NULL);
	} else {
		WRITE_ONCE(guest->identity.worn_by, current);
		WRITE_ONCE(guest->thread, guest->ended ? NULL : current);
		guest->is_waiting = true;
		wake_up_all(&guest->host->changes);
	}
	if (kloom_guest_has_due_signal(guest))
		kloom_task_remind(carrier->task, KLOOM_EVENT_SIGNAL);
	settle_and_unlock(guest);
}

static void end(struct kloom_identity *identity)
{
	struct kloom_guest *guest = guest_of(identity);

	/* Only the task's owner, or the thread that keeps it, comes here. */
	if (!READ_ONCE(guest->ended))
		kloom_guest_end(guest);
}

/* Those who join the pthread itself find it gone in every way. */
static void exit_pthread(struct kloom_carrier *carrier)
{
	struct kloom_guest *guest = guest_of(carrier->wears);
	int __user *exit_word = guest->state.exit_word;

	mutex_lock(&guest->lock);
	WRITE_ONCE(guest->identity.worn_by, NULL);
	if (!collect(carrier, guest))
		kloom_robust_list(current) = NULL;
	mutex_unlock(&guest->lock);
	carrier->wears = NULL;
	end(&guest->identity);
	if (exit_word && !put_user(0, exit_word))
		kloom_futex_wake_joiner(guest->host->futexes, exit_word);
}

static void release(struct kloom_identity *identity)
{
	kloom_guest_put(guest_of(identity));
}

const struct kloom_identity_ops kloom_native_ops = {
	.put_on = put_on,
	.take_off = take_off,
	.exit = exit_pthread,
	.end = end,
	.release = release,
};
