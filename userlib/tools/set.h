/* SPDX-License-Identifier: MIT */
/* Elements that can be both looked up and listed. A zeroed set is empty. */
#ifndef KLOOM_TOOLS_SET_H
#define KLOOM_TOOLS_SET_H

#include <stddef.h>

struct set {
	void *tree;
	void **all; /* in the order in which they were added, until set_sort() */
	size_t count;
};

typedef int comparison(const void *left, const void *right);

/* Gives the element that equals the key, or NULL. */
void *set_find(const struct set *set, const void *key, comparison *compare);

/* Gives the element that equals the key. If there is none, it adds a copy of the key. */
void *set_add(struct set *set, const void *key, size_t size, comparison *compare);

void set_sort(struct set *set, comparison *compare);
void set_free(struct set *set);

#endif /* KLOOM_TOOLS_SET_H */
