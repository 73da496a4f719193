// SPDX-License-Identifier: GPL-2.0-only
/*
 * How a process asks for its system calls to be intercepted: it gives its settings in a request,
 * and then maps a page of the device, which it never touches.
 *
 * A mapping, unlike a descriptor, takes no number that the program could want or close. The child
 * of a fork inherits the mapping, even if its credentials or root directory no longer let it open
 * the device, and an exec ends the mapping.
 */
#include <linux/slab.h>

#include "device/intercept.h"
#include "dispatch/probe.h"
#include "pthread/process.h"
#include "storage/io.h"

static bool is_user_address(u64 address)
{
	return address && address < TASK_SIZE_MAX;
}

static bool settings_are_valid(const struct kloom_ioc_intercept *settings)
{
	return !(settings->flags & ~KLOOM_INTERCEPT_PTHREADS) && !settings->reserved &&
	       is_user_address(settings->doorbell) &&
	       (!(settings->flags & KLOOM_INTERCEPT_PTHREADS) ||
		(is_user_address(settings->thread_entry) &&
		 is_user_address(settings->clone_args))) &&
	       PAGE_ALIGNED(settings->counters) && settings->executors <= KLOOM_MAX_EXECUTORS;
}

int kloom_intercept_configure(struct kloom_runtime *runtime,
			      const struct kloom_ioc_intercept *settings)
{
	struct kloom_ioc_intercept *copy;
	int error;

	if (!settings_are_valid(settings))
		return -EINVAL;
	copy = kmemdup(settings, sizeof(*settings), GFP_KERNEL_ACCOUNT);
	if (!copy)
		return -ENOMEM;
	error = kloom_probes_get();
	if (error)
		goto free_copy;
	/* Pairs with the acquire in kloom_intercept_mmap(). */
	if (!cmpxchg_release(&runtime->intercept, NULL, copy))
		return 0;

	error = -EBUSY;
	kloom_probes_put();
free_copy:
	kfree(copy);
	return error;
}

void kloom_intercept_release(struct kloom_runtime *runtime)
{
	if (runtime->intercept)
		kloom_probes_put();
	kfree(runtime->intercept);
}

/*
 * Linux calls this when a fork copies the mapping, or mremap() moves it. If there is no memory for
 * a child's record, the child's calls are not intercepted, and its pthreads are real threads.
 */
static void mapping_opened(struct vm_area_struct *vma)
{
	const struct kloom_runtime *runtime = vma->vm_file->private_data;

	vma->vm_private_data = kloom_process_join(vma->vm_mm, vma->vm_file, runtime->intercept);
}

static void mapping_closed(struct vm_area_struct *vma)
{
	kloom_io_drain(vma->vm_mm);
	if (!IS_ERR(vma->vm_private_data))
		kloom_process_leave(vma->vm_private_data, true);
}

static const struct vm_operations_struct mapping_operations = {
	.open = mapping_opened,
	.close = mapping_closed,
};

int kloom_intercept_mmap(struct file *file, struct vm_area_struct *vma)
{
	const struct kloom_runtime *runtime = file->private_data;
	const struct kloom_process *process;
	bool is_anothers;

	if (vma->vm_mm != runtime->mm)
		return -EPERM;
	/* Pairs with the release in kloom_intercept_configure(). */
	if (!smp_load_acquire(&runtime->intercept))
		return -ENXIO;
	if (vma_pages(vma) != 1 || vma->vm_flags & (VM_ACCESS_FLAGS | VM_MAYSHARE))
		return -EINVAL;
	rcu_read_lock_sched();
	process = kloom_process_of(vma->vm_mm);
	is_anothers = process &&
		      memcmp(&process->settings, runtime->intercept, sizeof(process->settings));
	rcu_read_unlock_sched();
	if (is_anothers)
		return -EBUSY;

	vma->vm_private_data = kloom_process_join(vma->vm_mm, file, runtime->intercept);
	if (IS_ERR(vma->vm_private_data))
		return PTR_ERR(vma->vm_private_data);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP | VM_IO);
	vma->vm_ops = &mapping_operations;
	return 0;
}
