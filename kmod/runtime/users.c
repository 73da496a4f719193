// SPDX-License-Identifier: GPL-2.0-only
/* Counts each user's runtimes, to enforce KLOOM_MAX_RUNTIMES. */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "runtime/users.h"

/* This record exists for as long as its user has a runtime. */
struct kloom_user {
	struct hlist_node link;
	kuid_t uid;
	unsigned int nr_runtimes;
};

static DEFINE_MUTEX(users_lock);
static DEFINE_HASHTABLE(users, 6);

static struct kloom_user *find_or_add_user(kuid_t uid)
{
	struct kloom_user *user;

	lockdep_assert_held(&users_lock);
	hash_for_each_possible(users, user, link, __kuid_val(uid))
		if (uid_eq(user->uid, uid))
			return user;

	user = kzalloc(sizeof(*user), GFP_KERNEL);
	if (user) {
		user->uid = uid;
		hash_add(users, &user->link, __kuid_val(uid));
	}
	return user;
}

struct kloom_user *kloom_user_charge(void)
{
	struct kloom_user *user;

	mutex_lock(&users_lock);
	user = find_or_add_user(current_uid());
	if (!user)
		user = ERR_PTR(-ENOMEM);
	else if (user->nr_runtimes == KLOOM_MAX_RUNTIMES)
		user = ERR_PTR(-EUSERS);
	else
		user->nr_runtimes++;
	mutex_unlock(&users_lock);
	return user;
}

void kloom_user_uncharge(struct kloom_user *user)
{
	mutex_lock(&users_lock);
	if (!--user->nr_runtimes) {
		hash_del(&user->link);
		kfree(user);
	}
	mutex_unlock(&users_lock);
}
