/* SPDX-License-Identifier: MIT */
/* Groups: tasks that fail, are cancelled and end together. */
#ifndef KLOOM_GROUP_API_H
#define KLOOM_GROUP_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

struct kloom_group;

/* A member's function. A negative result is a failure. */
typedef int (*kloom_group_fn)(void *arg);

#define KLOOM_KEEP_GOING (1U << 4) /* a failure does not cancel the group */

struct kloom_group_config {
	int64_t deadline; /* cancels the group; default: never */
	unsigned int limit; /* how many members may run at once; default: any number */
	unsigned int flags;
	unsigned int reserved[12];
};

/*
 * The caller owns the new group. If the caller is a member of an outer group and is not shielded,
 * the new group starts closing, or is cancelled, along with the outer group. config may be NULL.
 * -EINVAL, -ENOMEM, -EAGAIN.
 */
KLOOM_API int kloom_group_new(struct kloom_group **group, const struct kloom_group_config *config);

/*
 * Waits while the group is at its limit. Any thread. fn runs if and only if this gives 0.
 * -ECANCELED: the group or the caller is cancelled. Also the errors of kloom_spawn().
 */
KLOOM_WAIT_API int kloom_group_spawn(struct kloom_group *group, const struct kloom_attr *attr,
				     kloom_group_fn fn, void *arg, int64_t deadline);

/*
 * Waits until no member is left. Any thread. Gives 0, or what went wrong first: a member's failure,
 * -ETIME for the group's deadline, or -ECANCELED. If the owner is cancelled in this call, the group
 * is cancelled and the owner goes on waiting. This call's own deadline cancels nothing. -EDEADLK:
 * the caller is a member.
 */
KLOOM_WAIT_API int kloom_group_wait(struct kloom_group *group, int64_t deadline);

/*
 * Waits until a member has ended. Any thread. Gives 0, with the argument and the result of the
 * first member that ended; either pointer may be NULL. -ECHILD: the group has never had a member.
 */
KLOOM_WAIT_API int kloom_group_wait_first(struct kloom_group *group, void **arg, int *result,
					  int64_t deadline);

/*
 * Waits. Any thread. Tells the members, and the groups that they own, that the group is closing,
 * and waits until no member is left. It cancels the group when that wait ends, also for a deadline
 * or a cancel. Gives what kloom_group_wait() would.
 */
KLOOM_WAIT_API int kloom_group_drain(struct kloom_group *group, int64_t deadline);

/* Whether the caller should start no new work: its group is closing, or it has been cancelled. */
KLOOM_API bool kloom_closing(void);

/*
 * Any thread. Cancels the members and the groups that they own. Later spawns into the group fail.
 */
KLOOM_API int kloom_group_cancel(struct kloom_group *group);

/*
 * Waits, ignoring a cancel. Cancels the members, and frees the group once they have ended. The same
 * happens when the owner ends. group may be NULL. -EPERM: the caller is not the owner.
 */
KLOOM_API int kloom_group_free(struct kloom_group *group);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_GROUP_API_H */
