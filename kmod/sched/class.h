/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CLASS_H
#define _KLOOM_CLASS_H

#include <linux/nospec.h>

#include "base/runtime.h"

void kloom_classes_init(struct kloom_classes *classes);
void kloom_classes_free(struct kloom_classes *classes);

int kloom_classes_add(struct kloom_runtime *runtime, const struct kloom_ioc_class *request);
int kloom_classes_describe(const struct kloom_classes *classes, struct kloom_ioc_class *answer);
int kloom_task_set_class(struct kloom_runtime *runtime, const struct kloom_ioc_set_class *request);

/*
 * Whether the class exists, and has been added to every executor. *id comes from user space, so
 * this also clamps it against speculation.
 */
static inline bool kloom_class_exists(const struct kloom_classes *classes, u32 *id)
{
	/* Pairs with the release in add(). */
	unsigned int count = smp_load_acquire(&classes->count);

	if (*id >= count)
		return false;
	*id = array_index_nospec(*id, count);
	return true;
}

#endif /* _KLOOM_CLASS_H */
