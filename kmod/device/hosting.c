// SPDX-License-Identifier: GPL-2.0-only
/*
 * How a process asks for its calls to be caught: it maps a page of the device, which it never touches.
 * A mapping, unlike a descriptor, takes no number that the program could want or close. The child of
 * a fork inherits it, whatever rights or root it has by then, and an exec ends it.
 */
#include <linux/slab.h>

#include "device/hosting.h"
#include "dispatch/probe.h"
#include "guest/host.h"
#include "storage/request.h"

static bool is_user_address(u64 address)
{
	return address && address < TASK_SIZE_MAX;
}

static bool settings_are_valid(const struct kloom_ioc_host *settings)
{
	return !(settings->flags & ~KLOOM_HOST_PTHREADS) && !settings->reserved &&
	       is_user_address(settings->bell) &&
	       (!(settings->flags & KLOOM_HOST_PTHREADS) ||
		(is_user_address(settings->thread_entry) && is_user_address(settings->clone_args))) &&
	       PAGE_ALIGNED(settings->tally) && settings->executors <= KLOOM_MAX_EXECUTORS;
}

int kloom_hosting_configure(struct kloom_runtime *runtime, const struct kloom_ioc_host *settings)
{
	struct kloom_ioc_host *copy;
	int error;

	if (!settings_are_valid(settings))
		return -EINVAL;
	copy = kmemdup(settings, sizeof(*settings), GFP_KERNEL_ACCOUNT);
	if (!copy)
		return -ENOMEM;
	error = kloom_probes_get();
	if (error)
		goto free_copy;
	/* Pairs with the acquire in kloom_hosting_mmap(). */
	if (!cmpxchg_release(&runtime->hosting, NULL, copy))
		return 0;

	error = -EBUSY;
	kloom_probes_put();
free_copy:
	kfree(copy);
	return error;
}

void kloom_hosting_release(struct kloom_runtime *runtime)
{
	if (runtime->hosting)
		kloom_probes_put();
	kfree(runtime->hosting);
}

/* For a fork, or a move. A child for which there is no memory keeps its threads. */
static void mapping_opened(struct vm_area_struct *vma)
{
	const struct kloom_runtime *runtime = vma->vm_file->private_data;

	vma->vm_private_data = kloom_host_join(vma->vm_mm, vma->vm_file, runtime->hosting);
}

static void mapping_closed(struct vm_area_struct *vma)
{
	kloom_requests_outlast(vma->vm_mm);
	if (!IS_ERR(vma->vm_private_data))
		kloom_host_leave(vma->vm_private_data, true);
}

static const struct vm_operations_struct mapping_operations = {
	.open = mapping_opened,
	.close = mapping_closed,
};

int kloom_hosting_mmap(struct file *file, struct vm_area_struct *vma)
{
	const struct kloom_runtime *runtime = file->private_data;
	const struct kloom_host *host;
	bool is_anothers;

	if (vma->vm_mm != runtime->mm)
		return -EPERM;
	/* Pairs with the release in kloom_hosting_configure(). */
	if (!smp_load_acquire(&runtime->hosting))
		return -ENXIO;
	if (vma_pages(vma) != 1 || vma->vm_flags & (VM_ACCESS_FLAGS | VM_MAYSHARE))
		return -EINVAL;
	rcu_read_lock_sched();
	host = kloom_host_of(vma->vm_mm);
	is_anothers = host && memcmp(&host->settings, runtime->hosting, sizeof(host->settings));
	rcu_read_unlock_sched();
	if (is_anothers)
		return -EBUSY;

	vma->vm_private_data = kloom_host_join(vma->vm_mm, file, runtime->hosting);
	if (IS_ERR(vma->vm_private_data))
		return PTR_ERR(vma->vm_private_data);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP | VM_IO);
	vma->vm_ops = &mapping_operations;
	return 0;
}
