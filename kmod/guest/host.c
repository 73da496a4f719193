// SPDX-License-Identifier: GPL-2.0-only
/* The table of the processes whose calls are caught. */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "base/work.h"
#include "guest/errand.h"
#include "guest/host.h"

struct hlist_head kloom_hosts[1 << KLOOM_HOST_HASH_BITS];
static DEFINE_SPINLOCK(hosts_lock); /* guards changes to the table */

static struct kloom_host *host_new(struct mm_struct *mm, const struct kloom_ioc_host *settings)
{
	struct kloom_host *host = kzalloc(sizeof(*host), GFP_KERNEL_ACCOUNT);
	const struct kloom_host *parent;

	if (!host)
		return NULL;
	host->mm = mm;
	if (mm == current->mm)
		host->process = get_pid(task_tgid(current));
	host->settings = *settings;
	host->makes_guests = settings->flags & KLOOM_HOST_PTHREADS;
	mutex_init(&host->lock);
	INIT_LIST_HEAD(&host->crew);
	xa_init_flags(&host->tasks, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	spin_lock_init(&host->errands_lock);
	INIT_LIST_HEAD(&host->errands);
	init_waitqueue_head(&host->changes);
	refcount_set(&host->users, 1);
	kref_init(&host->refs);

	/* The child of a fork has its parent's filters and epolls. */
	rcu_read_lock_sched();
	parent = kloom_host_of(current->mm);
	if (parent) {
		host->makes_guests = READ_ONCE(parent->makes_guests);
		host->epoll_needs_thread = READ_ONCE(parent->epoll_needs_thread);
	}
	rcu_read_unlock_sched();
	return host;
}

/* Adds a user to the address space's host, which the first one makes. Needs its mmap lock. */
struct kloom_host *kloom_host_join(struct mm_struct *mm, struct file *file,
				   const struct kloom_ioc_host *settings)
{
	struct kloom_host *host;

	rcu_read_lock_sched();
	host = kloom_host_of(mm);
	if (host && !refcount_inc_not_zero(&host->users))
		host = ERR_PTR(-EBUSY);
	rcu_read_unlock_sched();
	if (host)
		return host;

	host = host_new(mm, settings);
	if (!host)
		return ERR_PTR(-ENOMEM);
	mmgrab(mm);
	host->file = get_file(file);
	spin_lock(&hosts_lock);
	hlist_add_head_rcu(&host->by_mm, &kloom_hosts[hash_ptr(mm, KLOOM_HOST_HASH_BITS)]);
	spin_unlock(&hosts_lock);
	return host;
}

static void free_after_probes(struct rcu_head *rcu)
{
	struct kloom_host *host = container_of(rcu, struct kloom_host, rcu);

	kvfree(host->futexes);
	put_pid(host->process);
	kfree(host);
}

static void host_free(struct kref *refs)
{
	struct kloom_host *host = container_of(refs, struct kloom_host, refs);

	mutex_destroy(&host->lock);
	call_rcu(&host->rcu, free_after_probes);
}

void kloom_host_put(struct kloom_host *host)
{
	kref_put(&host->refs, host_free);
}

/* The members have taken the guests with them. A runtime is left only if its start was cut short. */
static void let_go_of_all(struct kloom_host *host)
{
	struct kloom_errand *errand, *next;

	list_for_each_entry_safe(errand, next, &host->errands, link)
		kloom_errand_abandon(errand);
	xa_destroy(&host->tasks);

	if (host->runtime) {
		mutex_lock(&host->lock);
		kloom_runtime_put(host->runtime);
		host->runtime = NULL;
		mutex_unlock(&host->lock);
	}

	put_cred(rcu_dereference_protected(host->idle_rights, true));
	if (host->tally) {
		struct page *page = virt_to_page(host->tally);

		unpin_user_pages_dirty_lock(&page, 1, true);
	}
	mmdrop(host->mm);
	/* This takes effect only after the caller has returned from the module. */
	fput(host->file);
	kloom_host_put(host);
}

static void let_go_later(struct work_struct *work)
{
	let_go_of_all(container_of(work, struct kloom_host, ending));
}

/* Ending a runtime or a wait takes locks under which others fault, so it may have to be put off. */
void kloom_host_leave(struct kloom_host *host, bool holds_mmap_lock)
{
	might_sleep();
	if (!refcount_dec_and_test(&host->users))
		return;
	spin_lock(&hosts_lock);
	hlist_del_rcu(&host->by_mm);
	spin_unlock(&hosts_lock);
	if (holds_mmap_lock && (host->runtime || !list_empty(&host->errands))) {
		INIT_WORK(&host->ending, let_go_later);
		queue_work(kloom_workqueue, &host->ending);
	} else {
		let_go_of_all(host);
	}
}

int kloom_host_provide_futexes(struct kloom_host *host)
{
	lockdep_assert_held(&host->lock);
	if (!host->futexes) {
		/* Pairs with the reads in the probe. */
		smp_store_release(&host->futexes, kloom_futexes_new());
	}
	return host->futexes ? 0 : -ENOMEM;
}

/* Only a page of shared memory is taken, and without one nothing is counted. */
void kloom_host_provide_tally(struct kloom_host *host)
{
	struct page *page;

	lockdep_assert_held(&host->lock);
	if (host->tally || !host->settings.tally ||
	    pin_user_pages_fast(host->settings.tally, 1, FOLL_WRITE | FOLL_LONGTERM, &page) != 1)
		return;
	if (folio_test_swapbacked(page_folio(page)))
		host->tally = page_address(page);
	else
		unpin_user_page(page);
}

void kloom_host_tell(struct kloom_host *host, enum kloom_notice notice)
{
	static const char *const texts[] = {
		[KLOOM_NOTICE_NO_RUNTIME] = "keeps its threads: no runtime could be started",
		[KLOOM_NOTICE_NO_THREAD] = "was refused a thread, so tasks may have to wait for one",
		[KLOOM_NOTICE_FILTER] = "keeps its threads: a filter forbids calls of the runtime's",
		[KLOOM_NOTICE_TRACED] = "keeps its threads while it is traced",
	};
	char name[TASK_COMM_LEN], line[128];
	struct file *file;
	int size;

	if (test_and_set_bit(notice, &host->notices))
		return;
	get_task_comm(name, current->group_leader);
	for (char *next = name; *next; next++)
		if (*next < ' ' || *next > '~')
			*next = '?';
	size = scnprintf(line, sizeof(line), "kloom run: %s %s\n", name, texts[notice]);
	file = fget(2);
	if (!file)
		return;
	/* A reader that has gone would earn the thread a SIGPIPE. */
	if (file->f_mode & FMODE_WRITE && file->f_op->write_iter && !file->f_op->write &&
	    kloom_poll_file(file, EPOLLOUT | EPOLLERR | EPOLLHUP) == EPOLLOUT)
		kernel_write(file, line, size, file->f_mode & FMODE_STREAM ? NULL : &file->f_pos);
	fput(file);
}
