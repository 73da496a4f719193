// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module that goes wrong on request, to prove that scripts/vm notices. Write the name of a fault
 * to /sys/module/faulty/parameters/fault.
 */
#include <linux/module.h>
#include <linux/slab.h>

static noinline void leak(void)
{
	/* Many, because a stale copy of a pointer on some stack hides its object from kmemleak. */
	for (int i = 0; i < 32; i++) {
		void *lost = kzalloc(200, GFP_KERNEL);

		OPTIMIZER_HIDE_VAR(lost);
	}
}

static int commit_fault(const char *name, const struct kernel_param *param)
{
	int *nowhere = NULL;

	OPTIMIZER_HIDE_VAR(nowhere);
	if (sysfs_streq(name, "warning")) {
		WARN_ON(1);
	} else if (sysfs_streq(name, "oops")) {
		WRITE_ONCE(*nowhere, 1);
	} else if (sysfs_streq(name, "hang")) {
		local_irq_disable();
		for (;;)
			cpu_relax();
	} else if (sysfs_streq(name, "busy")) {
		__module_get(THIS_MODULE);
	} else if (sysfs_streq(name, "leak")) {
		leak();
	} else {
		return -EINVAL;
	}
	return 0;
}

static const struct kernel_param_ops fault_ops = { .set = commit_fault };
module_param_cb(fault, &fault_ops, NULL, 0200);

MODULE_DESCRIPTION("Faults for the tests of kloom's VM runner");
MODULE_LICENSE("GPL");
