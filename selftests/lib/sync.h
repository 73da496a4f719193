/* SPDX-License-Identifier: GPL-2.0-only */
/* For the tests of channels, locks and groups. */
#ifndef SELFTESTS_SYNC_H
#define SELFTESTS_SYNC_H

#include <limits.h>

#include "lib/tasks.h"

/* A channel of ints. */
static inline struct kloom_chan *new_chan(size_t capacity)
{
	struct kloom_chan *chan;

	CHECK_OK(kloom_chan_new(&chan, sizeof(int), capacity));
	return chan;
}

static inline void send_int(struct kloom_chan *chan, int item)
{
	CHECK_OK(kloom_chan_send(chan, &item, patience()));
}

static inline int recv_int(struct kloom_chan *chan)
{
	int item;

	CHECK_OK(kloom_chan_recv(chan, &item, patience()));
	return item;
}

#define GROUP(...) (&(const struct kloom_group_config){ __VA_ARGS__ })

static inline struct kloom_group *new_group(const struct kloom_group_config *config)
{
	struct kloom_group *group;

	CHECK_OK(kloom_group_new(&group, config));
	return group;
}

static inline void add_member(struct kloom_group *group, kloom_group_fn fn, void *arg)
{
	CHECK_OK(kloom_group_spawn(group, NULL, fn, arg, patience()));
}

/* A letter for each thing that has happened, in order. */
static char trail[64];

static inline void mark(intptr_t letter)
{
	for (char *end = trail; !__sync_bool_compare_and_swap(end, 0, (char)letter); end++)
		;
}

#endif
