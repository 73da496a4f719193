// SPDX-License-Identifier: GPL-2.0-only
/*
 * Maps the executors' mailboxes into the process. The module owns the pages, so that an interrupt
 * can use a mailbox without a fault.
 */
#include "base/compat.h"
#include "device/mailboxes.h"
#include "runtime/runtime.h"

static unsigned long nr_pages(const struct kloom_runtime *runtime)
{
	return PFN_UP(runtime->nr_executors * sizeof(*runtime->mailboxes));
}

/*
 * The child of a fork gets private pages of zeros. Code in the child that does not know of the fork
 * then sees closed mailboxes.
 */
static vm_fault_t mailbox_fault(struct vm_fault *fault)
{
	const struct kloom_runtime *runtime = fault->vma->vm_file->private_data;

	if (fault->pgoff >= nr_pages(runtime))
		return VM_FAULT_SIGBUS;
	if (fault->vma->vm_mm != runtime->mm) {
		fault->page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
		return fault->page ? 0 : VM_FAULT_OOM;
	}
	fault->page = vmalloc_to_page((void *)runtime->mailboxes + (fault->pgoff << PAGE_SHIFT));
	get_page(fault->page);
	return 0;
}

static const struct vm_operations_struct mailbox_operations = {
	.fault = mailbox_fault,
};

int kloom_mailboxes_mmap(struct file *file, struct vm_area_struct *vma)
{
	const struct kloom_runtime *runtime = file->private_data;

	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	if (vma->vm_mm != runtime->mm)
		return -EPERM;
	if (!kloom_runtime_is_ready(runtime))
		return -ENXIO;
	if (vma_pages(vma) > nr_pages(runtime))
		return -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP | VM_WIPEONFORK);
	vma->vm_ops = &mailbox_operations;
	return 0;
}
