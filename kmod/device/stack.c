// SPDX-License-Identifier: GPL-2.0-only
/*
 * Many guarded stacks in one mapping. The layout is in the file offset, which follows a mapping
 * when it is split, moved or inherited, so there is no state to keep.
 *
 * The mapping has none of the flags in VM_SPECIAL, for mlock() skips such a one and still succeeds.
 * So mremap() can make it grow, and a fault must be safe at any offset.
 */
#include <linux/pagemap.h>
#include <linux/sched.h>

#include "device/stack.h"
#include "runtime/runtime.h"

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

/* Linux locks the page that it copies from, so each CPU has its own. These are never mapped. */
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

/* A write copies the page into ordinary anonymous memory at once. */
static vm_fault_t stack_fault(struct vm_fault *fault)
{
	const struct kloom_runtime *runtime = fault->vma->vm_file->private_data;
	struct layout layout = layout_at(fault->pgoff);
	gfp_t flags = GFP_HIGHUSER | __GFP_ZERO;

	if (!layout.guard || layout.position % (layout.guard + layout.stack) < layout.guard)
		return VM_FAULT_SIGSEGV;
	/* A core dump leaves a hole where it cannot fault a page in, and a probe says no. */
	if (current->flags & PF_DUMPCORE || READ_ONCE(runtime->prober) == current)
		return VM_FAULT_SIGBUS;

	fault->page = fault->cow_page ? lock_zeros() : NULL;
	if (fault->page)
		return VM_FAULT_LOCKED;
	/* After a read the page itself stays mapped, so it is charged. */
	fault->page = alloc_page(fault->cow_page ? flags : flags | __GFP_ACCOUNT);
	return fault->page ? 0 : VM_FAULT_OOM;
}

/*
 * There is nothing to map ahead. But only a mapping that has this operation may fault under its
 * own lock. Without it, each new stack would wait behind every mmap() in the process.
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
 * counts a page in swap. Of two probes at once, one may make the page after all.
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
