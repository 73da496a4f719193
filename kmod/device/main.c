// SPDX-License-Identifier: GPL-2.0-only
/* The module and its device. */
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "device/inspect.h"
#include "device/intercept.h"
#include "device/ioctl.h"
#include "device/mailboxes.h"
#include "device/stack.h"
#include "dispatch/probe.h"
#include "runtime/runtime.h"
#include "runtime/thread.h"
#include "sched/kick.h"
#include "sched/preempt.h"
#include "storage/sync.h"
#include "wait/watch.h"

static int kloom_open(struct inode *inode, struct file *file)
{
	struct kloom_runtime *runtime = kloom_runtime_new();

	if (IS_ERR(runtime))
		return PTR_ERR(runtime);
	runtime->file = file;
	file->private_data = runtime;
	return nonseekable_open(inode, file);
}

/*
 * Another file is about to get the number of a clone that was closed, and might accept requests
 * that were meant for the module. So the owner's table of descriptors is made to fail them.
 */
static void invalidate_clone_table(const struct kloom_runtime *runtime)
{
	s32 __user *table = READ_ONCE(runtime->clone_table);

	for (unsigned int i = 0; table && i < runtime->nr_executors; i++)
		if (put_user(KLOOM_NO_DESCRIPTOR, table + i))
			return;
}

/*
 * When the owner exits or execs, the files that its tasks wait on must be closed before its parent
 * hears of that. This cannot be left to the release of the device, whose file may live on in a
 * child, or in a message on a Unix socket.
 */
static int kloom_flush(struct file *file, fl_owner_t files)
{
	struct kloom_runtime *runtime = file->private_data;

	if (files != runtime->files)
		return 0;
	if (file == runtime->file)
		WRITE_ONCE(runtime->closed_by_owner, true);
	if (current->mm != runtime->mm || current->in_execve) {
		kloom_watches_shut_all(&runtime->watches);
		kloom_io_drain(runtime->mm);
	} else {
		if (file != runtime->file)
			invalidate_clone_table(runtime);
		kloom_runtime_break_cycles(runtime);
	}
	return 0;
}

static int kloom_release(struct inode *inode, struct file *file)
{
	struct kloom_runtime *runtime = file->private_data;

	/* A clone of the descriptor holds only a reference to the original file. */
	if (file != runtime->file) {
		fput(runtime->file);
		return 0;
	}
	kloom_watches_shut_all(&runtime->watches);
	kloom_intercept_release(runtime);
	kloom_runtime_put(runtime);
	return 0;
}

static int kloom_mmap(struct file *file, struct vm_area_struct *vma)
{
	const struct kloom_runtime *runtime = file->private_data;

	/*
	 * A clone of the descriptor cannot be mapped, since it shares its inode and its struct
	 * address_space with all other anonymous files.
	 */
	if (file != runtime->file)
		return -ENODEV;
	if (vma->vm_pgoff == KLOOM_MAILBOX_OFFSET >> PAGE_SHIFT)
		return kloom_mailboxes_mmap(file, vma);
	if (vma->vm_pgoff == KLOOM_INTERCEPT_OFFSET >> PAGE_SHIFT)
		return kloom_intercept_mmap(file, vma);
	return kloom_stack_mmap(file, vma);
}

/* There is no compat_ioctl, since a switch knows only the native registers. */
static const struct file_operations kloom_file_operations = {
	.owner = THIS_MODULE,
	.open = kloom_open,
	.flush = kloom_flush,
	.release = kloom_release,
	.unlocked_ioctl = kloom_ioctl,
	.mmap = kloom_mmap,
	.show_fdinfo = kloom_inspect_fdinfo,
};

static struct miscdevice kloom_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kloom",
	.fops = &kloom_file_operations,
	.mode = 0660,
};

static int __init kloom_init(void)
{
	int error;

	kloom_kicks_init(kloom_handle_kick);
	error = kloom_carriers_init();
	if (error)
		return error;
	error = kloom_syncs_init();
	if (error)
		goto exit_carriers;
	error = kloom_dispatch_init();
	if (error)
		goto exit_syncs;
	error = misc_register(&kloom_device);
	if (error)
		goto exit_dispatch;
	return 0;

exit_dispatch:
	kloom_dispatch_exit();
exit_syncs:
	kloom_syncs_exit();
exit_carriers:
	kloom_carriers_exit();
	return error;
}
module_init(kloom_init);

static void __exit kloom_exit(void)
{
	misc_deregister(&kloom_device);
	kloom_stacks_exit();
	kloom_dispatch_exit();
	kloom_syncs_exit();
	kloom_carriers_exit();
	kloom_io_exit();
	kloom_kicks_exit();
	rcu_barrier();
}
module_exit(kloom_exit);

MODULE_DESCRIPTION("Scheduler and reactor for lightweight user tasks");
MODULE_LICENSE("GPL");
