// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>

#include "output.h"
#include "set.h"

void *set_find(const struct set *set, const void *key, comparison *compare)
{
	void **found = tfind(key, &set->tree, compare);

	return found ? *found : NULL;
}

void *set_add(struct set *set, const void *key, size_t size, comparison *compare)
{
	void **found = must(tsearch(key, &set->tree, compare));

	if (*found == key) {
		*found = copy_of(key, size);
		set->all = grow(set->all, set->count, sizeof(*set->all));
		set->all[set->count++] = *found;
	}
	return *found;
}

static int compare_pointees(const void *left, const void *right, void *compare)
{
	return (*(comparison **)compare)(*(void *const *)left, *(void *const *)right);
}

void set_sort(struct set *set, comparison *compare)
{
	if (set->count)
		qsort_r(set->all, set->count, sizeof(*set->all), compare_pointees, &compare);
}

void set_free(struct set *set)
{
	tdestroy(set->tree, free);
	free(set->all);
}
