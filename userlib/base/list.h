/* SPDX-License-Identifier: MIT */
/* A first-in, first-out list that is empty when zeroed, so that public structs can hold one. */
#ifndef KLOOM_LIST_H
#define KLOOM_LIST_H

#include <stddef.h>

struct __attribute__((may_alias)) kloom__list {
	struct kloom__link *first;
};

/* The links of a list form a circle. A link that is in no list has next == NULL. */
struct kloom__link {
	struct kloom__link *next, *previous;
	struct kloom__list *heads; /* the list, if this link is its first; otherwise NULL */
};

#define kloom__container(pointer, type, member) \
	((type *)((char *)(pointer) - (offsetof(type, member))))

static inline void kloom__list_append(struct kloom__list *list, struct kloom__link *link)
{
	struct kloom__link *first = list->first;

	if (!first) {
		list->first = link->next = link->previous = link;
		link->heads = list;
		return;
	}
	*link = (struct kloom__link){ first, first->previous, NULL };
	first->previous->next = link;
	first->previous = link;
}

/* Removes the link from whichever list it is in. Does nothing if it is in none. */
static inline void kloom__list_remove(struct kloom__link *link)
{
	if (!link->next)
		return;
	if (link->heads) {
		link->heads->first = link->next == link ? NULL : link->next;
		link->next->heads = link->heads;
	}
	link->previous->next = link->next;
	link->next->previous = link->previous;
	link->next = NULL;
}

/* Moves all of one list to the end of another, in constant time. */
static inline void kloom__list_splice(struct kloom__list *to, struct kloom__list *from)
{
	struct kloom__link *first = from->first, *last;

	if (!first)
		return;
	from->first = NULL;
	if (!to->first) {
		to->first = first;
		first->heads = to;
		return;
	}
	last = first->previous;
	first->heads = NULL;
	first->previous = to->first->previous;
	first->previous->next = first;
	last->next = to->first;
	to->first->previous = last;
}

static inline struct kloom__link *kloom__list_next(const struct kloom__list *list,
						   const struct kloom__link *link)
{
	return link->next == list->first ? NULL : link->next;
}

#endif /* KLOOM_LIST_H */
