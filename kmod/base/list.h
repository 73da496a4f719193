/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * List operations for the path of a switch. Distributions turn on list debugging, whose calls out
 * of line would add a tenth to a switch. A kernel that checks locks checks these too.
 */
#ifndef _KLOOM_LIST_H
#define _KLOOM_LIST_H

#include <linux/list.h>

static __always_inline void kloom_list_add_tail(struct list_head *entry, struct list_head *head)
{
	struct list_head *last = head->prev;

	if (IS_ENABLED(CONFIG_PROVE_LOCKING)) {
		list_add_tail(entry, head);
		return;
	}
	entry->next = head;
	entry->prev = last;
	last->next = entry;
	head->prev = entry;
}

/* Leaves the entry's pointers as they were, for kloom_is_queued(). */
static __always_inline void kloom_list_del(struct list_head *entry)
{
	if (IS_ENABLED(CONFIG_PROVE_LOCKING))
		__list_del_entry(entry);
	else
		__list_del(entry->prev, entry->next);
}

#endif /* _KLOOM_LIST_H */
