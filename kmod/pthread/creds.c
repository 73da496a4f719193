// SPDX-License-Identifier: GPL-2.0-only
/*
 * The credentials of the crew's idle threads. A pthread takes its own credentials from carrier to
 * carrier, so those of an idle thread decide nothing for the program. But no thread should keep a
 * privilege that the program has dropped, so the idle threads follow the program's latest change.
 */
#include <linux/delay.h>
#include <linux/sched/signal.h>

#include "pthread/member.h"
#include "pthread/creds.h"

/*
 * How long a change waits for the crew. A thread that is stopped adopts the credentials when it
 * runs again.
 */
#define ADOPTION_TIMEOUT (5 * HZ)

static bool have_same_groups(const struct group_info *one, const struct group_info *other)
{
	return one == other || (one->ngroups == other->ngroups &&
				!memcmp(one->gid, other->gid, one->ngroups * sizeof(*one->gid)));
}

#define SAME(field) (!memcmp(&one->field, &other->field, sizeof(one->field)))

/*
 * Compares by content, since after setuid() each thread has a struct cred of its own with the same
 * values. A security module's part cannot be compared, so in a confined process only the very same
 * struct counts as equal.
 */
bool kloom_creds_are_same(const struct kloom_process *process, const struct cred *one,
			  const struct cred *other)
{
	if (one == other || READ_ONCE(process->is_confined))
		return one == other;
	return SAME(uid) && SAME(euid) && SAME(suid) && SAME(gid) && SAME(egid) && SAME(sgid) &&
	       SAME(securebits) && SAME(cap_inheritable) && SAME(cap_permitted) &&
	       SAME(cap_effective) && SAME(cap_bset) && SAME(cap_ambient) &&
	       have_same_groups(one->group_info, other->group_info);
}

void kloom_creds_publish(struct kloom_process *process)
{
	put_cred(rcu_replace_pointer(process->idle_creds, get_current_cred(),
				     lockdep_is_held(&process->lock)));
}

/*
 * Gives the calling thread the idle credentials. It must be a thread of the crew with no pthread on
 * it.
 */
void kloom_creds_adopt(struct kloom_process *process)
{
	const struct cred *creds;

	rcu_read_lock();
	do {
		creds = rcu_dereference(process->idle_creds);
		if (kloom_creds_are_same(process, creds, current_cred()))
			creds = NULL;
	} while (creds && !get_cred_rcu(creds));
	rcu_read_unlock();
	if (creds)
		commit_creds((struct cred *)creds);
}

static bool some_have_old_creds(const struct kloom_process *process)
{
	const struct kloom_member *member;
	bool lags = process->expects_thread;

	lockdep_assert_held(&process->lock);
	rcu_read_lock();
	list_for_each_entry(member, &process->crew, in_crew)
		lags |= !READ_ONCE(member->pthread) &&
			!kloom_creds_are_same(process, __task_cred(member->thread),
					       rcu_dereference(process->idle_creds));
	rcu_read_unlock();
	return lags;
}

/*
 * Makes the caller's credentials, which may just have changed, those of the idle threads. Returns
 * once these threads have adopted them, or after ADOPTION_TIMEOUT.
 */
void kloom_creds_spread(struct kloom_process *process, bool is_confined)
{
	unsigned long limit = jiffies + ADOPTION_TIMEOUT;

	mutex_lock(&process->lock);
	if (is_confined)
		WRITE_ONCE(process->is_confined, true);
	if (process->runtime)
		kloom_creds_publish(process);
	while (process->runtime && some_have_old_creds(process) && time_before(jiffies, limit) &&
	       !fatal_signal_pending(current)) {
		kloom_spares_recall(&process->runtime->spares);
		mutex_unlock(&process->lock);
		usleep_range(100, 200);
		mutex_lock(&process->lock);
	}
	mutex_unlock(&process->lock);
}
