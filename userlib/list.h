/* SPDX-License-Identifier: MIT */
/* A first-in, first-out list that is empty when zeroed, so that public structs can hold one. */
#ifndef KLOOM_LIST_H
#define KLOOM_LIST_H

#include <stddef.h>

/* Links form a ring. One that is in no list has next NULL. */
struct kloom__link {
	struct kloom__link *next, *previous;
};

struct kloom__list {
	struct kloom__link *first;
};

#define kloom__container(pointer, type, member) \
	((type *)((char *)(pointer) - (offsetof(type, member))))

static inline void kloom__list_append(struct kloom__list *list, struct kloom__link *link)
{
	struct kloom__link *first = list->first;

	if (!first) {
		list->first = link->next = link->previous = link;
		return;
	}
	link->next = first;
	link->previous = first->previous;
	first->previous->next = link;
	first->previous = link;
}

/* Does nothing if the link is in no list. */
static inline void kloom__list_remove(struct kloom__list *list, struct kloom__link *link)
{
	if (!link->next)
		return;
	if (list->first == link)
		list->first = link->next == link ? NULL : link->next;
	link->previous->next = link->next;
	link->next->previous = link->previous;
	link->next = NULL;
}

static inline struct kloom__link *kloom__list_next(const struct kloom__list *list,
						   const struct kloom__link *link)
{
	return link->next == list->first ? NULL : link->next;
}

#endif /* KLOOM_LIST_H */
