// SPDX-License-Identifier: GPL-2.0-only
/*
 * The credentials of the crew's idle threads. A guest's own go with it, so these decide nothing for
 * the program. But no thread should keep a right that the program has dropped, so they follow its
 * latest change.
 */
#include <linux/delay.h>
#include <linux/sched/signal.h>

#include "guest/member.h"
#include "guest/rights.h"

/* A thread that has been stopped takes the rights up when it goes on. */
#define PATIENCE (5 * HZ)

static bool have_same_groups(const struct group_info *one, const struct group_info *other)
{
	return one == other || (one->ngroups == other->ngroups &&
				!memcmp(one->gid, other->gid, one->ngroups * sizeof(*one->gid)));
}

#define SAME(field) (!memcmp(&one->field, &other->field, sizeof(one->field)))

/*
 * After setuid each thread has a struct of its own, with the same in it. What a security module keeps
 * there cannot be compared.
 */
bool kloom_rights_are_same(const struct kloom_host *host, const struct cred *one,
			   const struct cred *other)
{
	if (one == other || READ_ONCE(host->is_confined))
		return one == other;
	return SAME(uid) && SAME(euid) && SAME(suid) && SAME(gid) && SAME(egid) && SAME(sgid) &&
	       SAME(securebits) && SAME(cap_inheritable) && SAME(cap_permitted) &&
	       SAME(cap_effective) && SAME(cap_bset) && SAME(cap_ambient) &&
	       have_same_groups(one->group_info, other->group_info);
}

void kloom_rights_publish(struct kloom_host *host)
{
	put_cred(rcu_replace_pointer(host->idle_rights, get_current_cred(),
				     lockdep_is_held(&host->lock)));
}

/* For a thread of the crew that has no guest. */
void kloom_rights_adopt(struct kloom_host *host)
{
	const struct cred *rights;

	rcu_read_lock();
	do {
		rights = rcu_dereference(host->idle_rights);
		if (kloom_rights_are_same(host, rights, current_cred()))
			rights = NULL;
	} while (rights && !get_cred_rcu(rights));
	rcu_read_unlock();
	if (rights)
		commit_creds((struct cred *)rights);
}

static bool some_lag_behind(const struct kloom_host *host)
{
	const struct kloom_member *member;
	bool lags = host->expects_thread;

	lockdep_assert_held(&host->lock);
	rcu_read_lock();
	list_for_each_entry(member, &host->crew, in_crew)
		lags |= !READ_ONCE(member->guest) &&
			!kloom_rights_are_same(host, __task_cred(member->thread),
					       rcu_dereference(host->idle_rights));
	rcu_read_unlock();
	return lags;
}

/* For a thread that may just have changed its credentials. It returns once the crew has followed. */
void kloom_rights_spread(struct kloom_host *host, bool is_confined)
{
	unsigned long limit = jiffies + PATIENCE;

	mutex_lock(&host->lock);
	if (is_confined)
		WRITE_ONCE(host->is_confined, true);
	if (host->runtime)
		kloom_rights_publish(host);
	while (host->runtime && some_lag_behind(host) && time_before(jiffies, limit) &&
	       !fatal_signal_pending(current)) {
		kloom_spares_recall(&host->runtime->spares);
		mutex_unlock(&host->lock);
		usleep_range(100, 200);
		mutex_lock(&host->lock);
	}
	mutex_unlock(&host->lock);
}
