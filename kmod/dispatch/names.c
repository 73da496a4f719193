// SPDX-License-Identifier: GPL-2.0-only
/*
 * The calls that name a thread by its id. Linux does not know a pthread's id, so the module either
 * answers the call itself or has Linux make it with the id of a real thread. An id that belongs to
 * no pthread of this process is passed to Linux unchanged.
 */
#include <linux/capability.h>
#include <linux/sched/signal.h>

#include "dispatch/intercepted.h"
#include "dispatch/names.h"
#include "dispatch/own.h"
#include "pthread/native.h"

#define LONGEST_PATH 128

static struct kloom_pthread *find(const struct kloom_member *member, pid_t id)
{
	const struct kloom_pthread *caller = id ? NULL : kloom_calling_pthread(member);

	return kloom_pthread_find(member->process, caller ? caller->id : id);
}

/* The thread from which the pthread's carriers inherit their attributes, or NULL. Needs RCU. */
static struct task_struct *model_thread_of(const struct kloom_pthread *pthread)
{
	return pthread->is_native ? kloom_model_thread(pthread->process) :
				    rcu_dereference(pthread->process->manager);
}

/*
 * Returns the id of a thread that has the same attributes as the pthread, or 0 if there is none.
 * That is the pthread's own thread if it keeps one or is the caller, and otherwise the manager.
 */
static pid_t thread_like(struct kloom_pthread *pthread)
{
	struct task_struct *thread;
	pid_t id;

	kloom_pthread_lock(pthread);
	rcu_read_lock();
	thread = pthread->thread;
	if (!thread || (pthread->task && !pthread->needs_thread && thread != current))
		thread = pthread->needs_thread ? NULL : model_thread_of(pthread);
	id = thread ? task_pid_vnr(thread) : 0;
	rcu_read_unlock();
	mutex_unlock(&pthread->lock);
	return id;
}

/*
 * Replaces a pthread's id in *id with that of a real thread, and gives the pthread a thread for
 * good if the call needs that. An id of 0 means the caller and stays 0, though the caller may still
 * have to keep its thread. Returns 0 or -EINTR.
 */
static int translate_id(struct kloom_member *member, pid_t *id, enum kloom_call_kind kind)
{
	struct kloom_pthread *pthread = find(member, *id);
	pid_t real = 0;

	if (!pthread)
		return 0;
	if (kind == KLOOM_ASKS_OF_THREAD ||
	    (kind == KLOOM_SETS_FOR_THREAD && pthread == member->pthread))
		real = thread_like(pthread);
	/*
	 * These calls have Linux send signals straight to the thread. Such a signal would not end
	 * an upcall, so from now on the pthread's waits block the thread.
	 */
	if (kind == KLOOM_NEEDS_THREAD &&
	    (member->call.nr == __NR_timer_create || member->call.nr == __NR_fcntl))
		WRITE_ONCE(pthread->always_blocks, true);
	real = real ?: kloom_pthread_require_thread(pthread, member->call.nr);
	kloom_pthread_put(pthread);
	if (real > 0 && *id)
		*id = real;
	return real == -EINTR ? real : 0;
}

static long verdict_after(int error)
{
	return error == -EINTR ? KLOOM_RETRY : error ?: KLOOM_REAL;
}

static long translate_argument(struct kloom_member *member, struct kloom_rule rule)
{
	pid_t id = member->call.args[rule.argument];
	int error = translate_id(member, &id, rule.kind);

	member->call.args[rule.argument] = id;
	return verdict_after(error);
}

static int describe_signal(const struct kloom_member *member, const struct kloom_pthread *pthread,
			   struct kernel_siginfo *info)
{
	clear_siginfo(info);
	if (member->call.nr != __NR_rt_tgsigqueueinfo) {
		info->si_code = SI_TKILL;
		info->si_pid = task_tgid_vnr(current);
		info->si_uid = from_kuid_munged(current_user_ns(), current_uid());
		return 0;
	}
	if (copy_from_user(info, kloom_call_pointer(&member->call, 3), sizeof(*info)))
		return -EFAULT;
	/*
	 * As in Linux, a thread may pass a signal off as coming from the kernel or from kill() only
	 * if it sends the signal to itself.
	 */
	if (info->si_code >= 0 || info->si_code == SI_TKILL)
		return pthread == kloom_calling_pthread(member) ? 0 : -EPERM;
	return 0;
}

static long send_signal(struct kloom_member *member, unsigned int index)
{
	const unsigned long *args = member->call.args;
	struct kloom_pthread *pthread = kloom_pthread_find(member->process, args[index]);
	int number = args[index + 1];
	struct kernel_siginfo info;
	long result = KLOOM_REAL;

	if (!pthread)
		return result;
	if (!index || (pid_t)args[0] == task_tgid_vnr(current)) {
		result = describe_signal(member, pthread, &info);
		if (!result && !valid_signal(number))
			result = -EINVAL;
		info.si_signo = number;
		if (!result && number)
			result = kloom_pthread_signal(pthread, &info);
	}
	kloom_pthread_put(pthread);
	return result;
}

static int translate_clock(struct kloom_member *member, enum kloom_call_kind kind)
{
	clockid_t clock = member->call.args[0];
	pid_t id = kloom_thread_of_clock(clock);
	int error = id < 0 ? 0 : translate_id(member, &id, kind);

	if (id > 0)
		member->call.args[0] = make_thread_cpuclock(id, CPUCLOCK_WHICH(clock));
	return error;
}

static long use_clock(struct kloom_member *member)
{
	struct kloom_call *call = &member->call;
	struct kloom_pthread *pthread;
	long result;

	if (call->nr != __NR_clock_gettime)
		return verdict_after(translate_clock(member, call->nr == __NR_clock_getres ?
								     KLOOM_ASKS_OF_THREAD :
								     KLOOM_NEEDS_THREAD));
	pthread = find(member, kloom_thread_of_clock(call->args[0]));
	if (!pthread)
		return KLOOM_REAL;
	result = kloom_read_clock(pthread, call);
	kloom_pthread_put(pthread);
	return result;
}

/*
 * Translates an id inside a struct that an argument points to. The program's struct may be
 * read-only, or in use by other threads, so the call is given an amended copy.
 */
static int translate_field(struct kloom_member *member, unsigned int index, void *copy, size_t size,
			   pid_t *field, enum kloom_call_kind kind)
{
	if (!kloom_may_be_pthread_id(*field))
		return 0;
	return translate_id(member, field, kind) ?:
		       kloom_call_substitute(&member->call, index, copy, size);
}

/* The layout of struct __user_cap_header_struct, which sparse would accept only in user memory. */
struct capability_header {
	u32 version;
	int pid;
};

static long translate_struct(struct kloom_member *member)
{
	const struct kloom_call *call = &member->call;
	struct capability_header header;
	struct f_owner_ex owner;
	struct sigevent event;
	int error = 0;

	if (call->nr == __NR_timer_create) {
		error = translate_clock(member, KLOOM_NEEDS_THREAD);
		if (!error && !copy_from_user(&event, kloom_call_pointer(call, 1), sizeof(event)) &&
		    event.sigev_notify & SIGEV_THREAD_ID)
			error = translate_field(member, 1, &event, sizeof(event),
						&event.sigev_notify_thread_id, KLOOM_NEEDS_THREAD);
	} else if (call->nr == __NR_fcntl) {
		if (!copy_from_user(&owner, kloom_call_pointer(call, 2), sizeof(owner)))
			error = translate_field(member, 2, &owner, sizeof(owner), &owner.pid,
						KLOOM_NEEDS_THREAD);
	} else if (!copy_from_user(&header, kloom_call_pointer(call, 0), sizeof(header))) {
		/*
		 * capget and capset. A pthread takes its credentials along, so only the thread that
		 * it is on can answer for it.
		 */
		error = translate_field(member, 0, &header, sizeof(header), &header.pid,
					KLOOM_SETS_FOR_THREAD);
	}
	return verdict_after(error);
}

/* Follows up F_GETOWN_EX: if the owner is a pthread's thread, the program gets the pthread's id. */
void kloom_translate_owner_back(struct kloom_member *member)
{
	struct f_owner_ex __user *to = kloom_call_pointer(&member->call, 2);
	const struct kloom_member *owners;
	const struct kloom_pthread *pthread;
	struct f_owner_ex owner;

	if (copy_from_user(&owner, to, sizeof(owner)) || owner.type != F_OWNER_TID)
		return;
	rcu_read_lock();
	owners = kloom_member_of(pid_task(find_vpid(owner.pid), PIDTYPE_PID));
	pthread = owners && owners->process == member->process ? READ_ONCE(owners->pthread) : NULL;
	if (pthread && READ_ONCE(pthread->needs_thread))
		owner.pid = pthread->id;
	rcu_read_unlock();
	if (owner.pid == task_pid_vnr(current) && kloom_calling_pthread(member))
		owner.pid = kloom_calling_pthread(member)->id;
	if (put_user(owner.pid, &to->pid))
		kloom_call_return(&member->call, -EFAULT);
}

/* Gives the start of the first part of the path that may be a pthread's id, or NULL. */
static char *find_id_in(char *path, pid_t *id, char **rest)
{
	for (char *part = path; *part; part = *rest + strspn(*rest, "/")) {
		int length = 0;

		*rest = strchrnul(part, '/');
		if (sscanf(part, "%9d%n", id, &length) == 1 && part + length == *rest &&
		    kloom_may_be_pthread_id(*id))
			return part;
	}
	return NULL;
}

static long translate_path(struct kloom_member *member, unsigned int index)
{
	char path[LONGEST_PATH], real[LONGEST_PATH], *start, *rest;
	struct kloom_call *call = &member->call;
	long result = strncpy_from_user(path, kloom_call_pointer(call, index), sizeof(path));
	struct kloom_pthread *pthread;
	pid_t id;

	if (result < 0 || result == sizeof(path) || !kloom_leads_into_proc(call, index, path))
		return KLOOM_REAL;
	start = find_id_in(path, &id, &rest);
	pthread = start ? kloom_pthread_find(member->process, id) : NULL;
	if (!pthread)
		return KLOOM_REAL;

	if (call->nr == __NR_openat && !strcmp(rest, "/comm")) {
		result = kloom_open_name(pthread, call->args[2]);
	} else {
		int error = translate_id(member, &id, KLOOM_NEEDS_THREAD);
		size_t size;

		*start = '\0';
		size = scnprintf(real, sizeof(real), "%s%d%s", path, id, rest) + 1;
		result = verdict_after(error ?: kloom_call_substitute(call, index, real, size));
	}
	kloom_pthread_put(pthread);
	return result;
}

long kloom_translate(struct kloom_member *member, struct kloom_rule rule)
{
	switch (rule.kind) {
	case KLOOM_USES_THREAD_CLOCK:
		return use_clock(member);
	case KLOOM_SIGNALS_THREAD:
		return send_signal(member, rule.argument);
	case KLOOM_NAMES_IN_PATH:
		return translate_path(member, rule.argument);
	case KLOOM_NAMES_IN_STRUCT:
		return translate_struct(member);
	}
	return translate_argument(member, rule);
}

static struct kloom_pthread *owner_of_lock(const struct kloom_member *member, u32 *value)
{
	u32 found;

	if (get_user(found, (u32 __user *)kloom_call_pointer(&member->call, 0)))
		return NULL;
	*value = found;
	return kloom_pthread_find(member->process, found & FUTEX_TID_MASK);
}

/*
 * Prepares a priority-inheriting lock for Linux, which needs a real thread's id in the lock's word.
 * If a pthread owns the lock, it gets a thread for good, and that thread's id goes into the word.
 * The owner's unlock then makes a system call too, since glibc no longer finds the pthread's id
 * there.
 */
long kloom_translate_lock(struct kloom_member *member)
{
	struct kloom_pthread *owner, *caller = kloom_calling_pthread(member);
	pid_t thread;
	u32 value;

	if (caller)
		kloom_pthread_keep_thread(caller, KLOOM_CAUSE_LOCK);
	owner = owner_of_lock(member, &value);
	if (!owner)
		return KLOOM_REAL;
	thread = kloom_pthread_require_thread(owner, KLOOM_CAUSE_LOCK);
	kloom_pthread_put(owner);
	if (thread == -EINTR ||
	    (thread > 0 && kloom_word_exchange(kloom_call_pointer(&member->call, 0), value,
					       (value & ~FUTEX_TID_MASK) | thread) == -EAGAIN))
		return KLOOM_RETRY;
	return KLOOM_REAL;
}

/*
 * Called when Linux has answered a futex call with ESRCH. Returns whether the lock was released, or
 * taken by another pthread, between kloom_translate_lock() and the real call.
 */
bool kloom_lock_has_changed_hands(struct kloom_member *member)
{
	struct kloom_pthread *owner;
	u32 value = FUTEX_TID_MASK;

	if (!kloom_futex_has_owner(&member->call))
		return false;
	owner = owner_of_lock(member, &value);
	if (owner)
		kloom_pthread_put(owner);
	return owner || !(value & FUTEX_TID_MASK);
}
