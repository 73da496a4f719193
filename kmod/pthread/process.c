// SPDX-License-Identifier: GPL-2.0-only
/* The table of the processes whose system calls are intercepted. */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "base/work.h"
#include "pthread/upcall.h"
#include "pthread/process.h"

struct hlist_head kloom_processes[1 << KLOOM_PROCESS_HASH_BITS];
static DEFINE_SPINLOCK(processes_lock); /* guards changes to the table */

static struct kloom_process *process_new(struct mm_struct *mm,
					 const struct kloom_ioc_intercept *settings)
{
	struct kloom_process *process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);
	const struct kloom_process *parent;

	if (!process)
		return NULL;
	process->mm = mm;
	if (mm == current->mm)
		process->pid = get_pid(task_tgid(current));
	process->settings = *settings;
	process->makes_tasks = settings->flags & KLOOM_INTERCEPT_PTHREADS;
	mutex_init(&process->lock);
	INIT_LIST_HEAD(&process->crew);
	xa_init_flags(&process->tasks, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	spin_lock_init(&process->upcalls_lock);
	INIT_LIST_HEAD(&process->upcalls);
	init_waitqueue_head(&process->changes);
	refcount_set(&process->users, 1);
	kref_init(&process->refs);

	/*
	 * The child of a fork inherits seccomp filters and epolls, and so the limits that they
	 * caused.
	 */
	rcu_read_lock_sched();
	parent = kloom_process_of(current->mm);
	if (parent) {
		process->makes_tasks = READ_ONCE(parent->makes_tasks);
		process->epoll_needs_thread = READ_ONCE(parent->epoll_needs_thread);
	}
	rcu_read_unlock_sched();
	return process;
}

/*
 * Adds a user to the record of this address space, and makes the record if there is none. The
 * caller holds the mmap lock of the address space.
 */
struct kloom_process *kloom_process_join(struct mm_struct *mm, struct file *file,
					 const struct kloom_ioc_intercept *settings)
{
	struct kloom_process *process;

	rcu_read_lock_sched();
	process = kloom_process_of(mm);
	if (process && !refcount_inc_not_zero(&process->users))
		process = ERR_PTR(-EBUSY);
	rcu_read_unlock_sched();
	if (process)
		return process;

	process = process_new(mm, settings);
	if (!process)
		return ERR_PTR(-ENOMEM);
	mmgrab(mm);
	process->file = get_file(file);
	spin_lock(&processes_lock);
	hlist_add_head_rcu(&process->by_mm,
			   &kloom_processes[hash_ptr(mm, KLOOM_PROCESS_HASH_BITS)]);
	spin_unlock(&processes_lock);
	return process;
}

static void free_after_probes(struct rcu_head *rcu)
{
	struct kloom_process *process = container_of(rcu, struct kloom_process, rcu);

	kvfree(process->futexes);
	put_pid(process->pid);
	kfree(process);
}

static void process_free(struct kref *refs)
{
	struct kloom_process *process = container_of(refs, struct kloom_process, refs);

	mutex_destroy(&process->lock);
	call_rcu(&process->rcu, free_after_probes);
}

void kloom_process_put(struct kloom_process *process)
{
	kref_put(&process->refs, process_free);
}

/*
 * Runs once the last user has gone. The crew pthreads have ended with the members by then. A
 * runtime is left only if the start of its crew was cut short.
 */
static void release_resources(struct kloom_process *process)
{
	struct kloom_upcall *upcall, *next;

	list_for_each_entry_safe(upcall, next, &process->upcalls, link)
		kloom_upcall_abandon(upcall);
	xa_destroy(&process->tasks);

	if (process->runtime) {
		mutex_lock(&process->lock);
		kloom_runtime_put(process->runtime);
		process->runtime = NULL;
		mutex_unlock(&process->lock);
	}

	put_cred(rcu_dereference_protected(process->idle_creds, true));
	if (process->counters) {
		struct page *page = virt_to_page(process->counters);

		unpin_user_pages_dirty_lock(&page, 1, true);
	}
	mmdrop(process->mm);
	/* This may be the module's last reference, but fput() defers the release of the file. */
	fput(process->file);
	kloom_process_put(process);
}

static void release_later(struct work_struct *work)
{
	release_resources(container_of(work, struct kloom_process, ending));
}

/*
 * Drops a user. Ending a runtime or a wait takes locks whose other holders may fault, and so may
 * want the mmap lock. If the caller holds the mmap lock, that part is left to a work item.
 */
void kloom_process_leave(struct kloom_process *process, bool holds_mmap_lock)
{
	might_sleep();
	if (!refcount_dec_and_test(&process->users))
		return;
	spin_lock(&processes_lock);
	hlist_del_rcu(&process->by_mm);
	spin_unlock(&processes_lock);
	if (holds_mmap_lock && (process->runtime || !list_empty(&process->upcalls))) {
		INIT_WORK(&process->ending, release_later);
		queue_work(kloom_workqueue, &process->ending);
	} else {
		release_resources(process);
	}
}

int kloom_process_provide_futexes(struct kloom_process *process)
{
	lockdep_assert_held(&process->lock);
	if (!process->futexes) {
		/* Pairs with the acquire in kloom_classify_call(). */
		smp_store_release(&process->futexes, kloom_futexes_new());
	}
	return process->futexes ? 0 : -ENOMEM;
}

/*
 * Pins the page of counters that the process has named. The page must be swap-backed, as shared
 * memory is, since a page of an ordinary file must not stay pinned. Without a page, nothing is
 * counted.
 */
void kloom_process_provide_counters(struct kloom_process *process)
{
	struct page *page;

	lockdep_assert_held(&process->lock);
	if (process->counters || !process->settings.counters ||
	    pin_user_pages_fast(process->settings.counters, 1, FOLL_WRITE | FOLL_LONGTERM,
				&page) != 1)
		return;
	if (folio_test_swapbacked(page_folio(page)))
		process->counters = page_address(page);
	else
		unpin_user_page(page);
}

/* Writes a notice to the process's stderr, at most once for each kind of notice. */
void kloom_process_tell(struct kloom_process *process, enum kloom_notice notice)
{
	static const char *const texts[] = {
		[KLOOM_NOTICE_NO_RUNTIME] = "keeps its threads: no runtime could be started",
		[KLOOM_NOTICE_NO_THREAD] =
			"was refused a thread, so tasks may have to wait for one",
		[KLOOM_NOTICE_FILTER] =
			"keeps its threads: a filter forbids calls of the runtime's",
		[KLOOM_NOTICE_TRACED] = "keeps its threads while it is traced",
	};
	char name[TASK_COMM_LEN], line[128];
	struct file *file;
	int size;

	if (test_and_set_bit(notice, &process->notices))
		return;
	get_task_comm(name, current->group_leader);
	for (char *next = name; *next; next++)
		if (*next < ' ' || *next > '~')
			*next = '?';
	size = scnprintf(line, sizeof(line), "kloom run: %s %s\n", name, texts[notice]);
	file = fget(2);
	if (!file)
		return;
	/*
	 * The poll comes first, since a write could block, or raise SIGPIPE if the reader has gone.
	 */
	if (file->f_mode & FMODE_WRITE && file->f_op->write_iter && !file->f_op->write &&
	    kloom_poll_file(file, EPOLLOUT | EPOLLERR | EPOLLHUP) == EPOLLOUT)
		kernel_write(file, line, size, file->f_mode & FMODE_STREAM ? NULL : &file->f_pos);
	fput(file);
}
