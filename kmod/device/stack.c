// SPDX-License-Identifier: GPL-2.0-only
/*
 * Many stacks, each with a guard, in one mapping. The sizes of stack and guard are encoded in the
 * high bits of the file offset. The offset follows a mapping when it is split, moved or inherited,
 * so the module has no state to keep.
 *
 * The mapping has none of the flags in VM_SPECIAL, because mlock() silently skips a mapping that
 * has any. Without VM_DONTEXPAND, mremap() can make the mapping grow, so a fault must be safe at
 * any offset.
 */
#include <linux/pagemap.h>
#include <linux/sched.h>

#include "device/stack.h"
#include "runtime/runtime.h"

/*
 * What a file offset encodes, in bytes: the position in the mapping, and the size of each stack and
 * guard.
 */
struct layout {
	u64 position;
	u64 stack;
	u64 guard;
};

static struct layout layout_at(pgoff_t page)
{
	u64 offset = (u64)page << PAGE_SHIFT;

	return (struct layout){
		.position = offset & GENMASK_ULL(KLOOM_STACK_SHIFT - 1, 0),
		.stack = ((offset & GENMASK_ULL(KLOOM_GUARD_SHIFT - 1, 0)) >> KLOOM_STACK_SHIFT) *
			 KLOOM_STACK_UNIT,
		.guard = (offset >> KLOOM_GUARD_SHIFT) * KLOOM_GUARD_UNIT,
	};
}

/*
 * Pages of zeros, which are never mapped: Linux only copies from them at a write fault. It wants
 * the source page locked meanwhile, so each CPU has its own.
 */
static DEFINE_PER_CPU(struct page *, zeros);

void kloom_stacks_exit(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(zeros, cpu))
			put_page(per_cpu(zeros, cpu));
}

static struct page *lock_zeros(void)
{
	struct page *page = this_cpu_read(zeros);

	if (unlikely(!page)) {
		page = alloc_page(GFP_HIGHUSER | __GFP_ZERO);
		if (page && this_cpu_cmpxchg(zeros, NULL, page))
			put_page(page);
		return NULL;
	}
	if (!trylock_page(page))
		return NULL;
	get_page(page);
	return page;
}

/*
 * The mapping is private, so at a write fault Linux at once copies the page that this returns into
 * ordinary anonymous memory.
 */
static vm_fault_t stack_fault(struct vm_fault *fault)
{
	const struct kloom_runtime *runtime = fault->vma->vm_file->private_data;
	struct layout layout = layout_at(fault->pgoff);
	gfp_t flags = GFP_HIGHUSER | __GFP_ZERO;

	if (!layout.guard || layout.position % (layout.guard + layout.stack) < layout.guard)
		return VM_FAULT_SIGSEGV;
	/*
	 * No page is made for a core dump, which then leaves a hole, nor for kloom_stack_probe(),
	 * which then returns false.
	 */
	if (current->flags & PF_DUMPCORE || READ_ONCE(runtime->prober) == current)
		return VM_FAULT_SIGBUS;

	fault->page = fault->cow_page ? lock_zeros() : NULL;
	if (fault->page)
		return VM_FAULT_LOCKED;
	/* After a read fault this very page stays mapped, so it is charged to the memory cgroup. */
	fault->page = alloc_page(fault->cow_page ? flags : flags | __GFP_ACCOUNT);
	return fault->page ? 0 : VM_FAULT_OOM;
}

/*
 * There is nothing to map ahead. But Linux handles a fault under the mapping's own lock only if the
 * mapping has this operation. Without it, each new stack would wait behind every mmap() in the
 * process.
 */
static vm_fault_t stack_map_pages(struct vm_fault *fault, pgoff_t first, pgoff_t last)
{
	return 0;
}

static const struct vm_operations_struct stack_operations = {
	.fault = stack_fault,
	.map_pages = stack_map_pages,
};

/*
 * Whether the address can be read without a new page of stack being made. Unlike mincore(), this
 * counts a page that is in swap. If two threads probe at once, one of them may make the page after
 * all.
 */
bool kloom_stack_probe(struct file *file, const char __user *address)
{
	struct kloom_runtime *runtime = file->private_data;
	bool readable;

	WRITE_ONCE(runtime->prober, current);
	readable = !fault_in_readable(address, 1);
	WRITE_ONCE(runtime->prober, NULL);
	return readable;
}

int kloom_stack_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct layout layout = layout_at(vma->vm_pgoff);

	if (vma->vm_flags & VM_MAYSHARE)
		return -EINVAL;
	if (layout.position || vma->vm_end - vma->vm_start > BIT_ULL(KLOOM_STACK_SHIFT) ||
	    !layout.stack || !PAGE_ALIGNED(layout.stack) || !layout.guard ||
	    layout.guard > 63 * KLOOM_GUARD_UNIT)
		return -EINVAL;

	vma->vm_ops = &stack_operations;
	return 0;
}
