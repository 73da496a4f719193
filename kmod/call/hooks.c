// SPDX-License-Identifier: GPL-2.0-only
/*
 * Puts an intercepted call on the wait queues of files, as poll(2) does, so that an event wakes the
 * caller's task.
 */
#include <linux/file.h>
#include <linux/slab.h>

#include "call/hooks.h"

#define HOOKS_PER_PAGE ((PAGE_SIZE - sizeof(void *)) / sizeof(struct kloom_call_hook))

struct kloom_hook_page {
	struct kloom_hook_page *older;
	struct kloom_call_hook hooks[HOOKS_PER_PAGE];
};

/*
 * The wait queue's callback. It returns 0 if the call has been woken already, so that an exclusive
 * wake goes on to the next waiter.
 */
static int queue_woke(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct kloom_call_hook *hook = container_of(entry, struct kloom_call_hook, entry);
	struct kloom_call_hooks *hooks = entry->private;
	__poll_t events = key_to_poll(key);
	bool wakes = (!events || events & (hook->events | POLLFREE)) && !xchg(&hooks->woken, true);

	if (wakes) {
		hook->took_wake = true;
		kloom_waker_wake(hooks->waker, NULL);
	}
	if (unlikely(events & POLLFREE)) {
		list_del_init(&entry->entry);
		/* Pairs with the acquire in remove_hook(), after which the hook may be freed. */
		smp_store_release(&hook->queue, NULL);
		return 0;
	}
	return wakes;
}

static struct kloom_call_hook *next_hook(struct kloom_call_hooks *hooks)
{
	unsigned int index = (hooks->count - 1) % HOOKS_PER_PAGE;

	if (!hooks->count)
		return &hooks->first;
	if (!index) {
		struct kloom_hook_page *page = kmalloc(sizeof(*page), GFP_KERNEL_ACCOUNT);

		if (!page)
			return NULL;
		page->older = hooks->pages;
		hooks->pages = page;
	}
	return &hooks->pages->hooks[index];
}

static __always_inline void add_to_queue(wait_queue_head_t *queue, struct kloom_call_hooks *hooks,
					 struct kloom_call_hook *hook, __poll_t events)
{
	hooks->count++;
	init_waitqueue_func_entry(&hook->entry, queue_woke);
	hook->entry.private = hooks;
	hook->queue = queue;
	hook->events = events;
	hook->took_wake = false;
	if (hooks->is_exclusive)
		add_wait_queue_exclusive(queue, &hook->entry);
	else
		add_wait_queue(queue, &hook->entry);
}

static void add_hook(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct kloom_call_hooks *hooks = container_of(table, struct kloom_call_hooks, table);
	struct kloom_call_hook *hook = next_hook(hooks);

	if (!hook) {
		hooks->failed = true;
		return;
	}
	hook->file = get_file(file);
	add_to_queue(queue, hooks, hook, table->_key);
}

void kloom_hooks_init(struct kloom_call_hooks *hooks, const struct kloom_waker *waker,
		      bool is_exclusive)
{
	init_poll_funcptr(&hooks->table, add_hook);
	hooks->waker = waker;
	hooks->is_exclusive = is_exclusive;
	hooks->woken = false;
	hooks->failed = false;
	hooks->count = 0;
	hooks->pages = NULL;
}

/*
 * Adds hooks to the file's wait queues, and returns those of the events that are ready now. Any
 * later event wakes the call.
 */
__poll_t kloom_hooks_add(struct kloom_call_hooks *hooks, struct file *file, __poll_t events)
{
	hooks->table._key = events;
	return vfs_poll(file, &hooks->table) & events;
}

/*
 * A quicker kloom_hooks_add() for a call that waits on a single socket, and holds the socket's file
 * itself. It does not poll, so the caller has to check the socket afterwards.
 */
void kloom_hooks_add_socket(struct kloom_call_hooks *hooks, struct socket *socket, __poll_t events)
{
	hooks->first.file = NULL;
	add_to_queue(&socket->wq.wait, hooks, &hooks->first, events);
	/* Pairs with skwq_has_sleeper(). */
	smp_mb();
}

/*
 * Passes an exclusive wake on, since the call that took it may have left some or all of the data
 * unconsumed. Only the next exclusive waiter is woken. Waking the whole queue would give an
 * edge-triggered epoll an event that never happened.
 */
static void pass_wake_on(wait_queue_head_t *queue, __poll_t events)
{
	wait_queue_entry_t *entry, *next;

	lockdep_assert_held(&queue->lock);
	list_for_each_entry_safe(entry, next, &queue->head, entry)
		if (entry->flags & WQ_FLAG_EXCLUSIVE &&
		    entry->func(entry, TASK_INTERRUPTIBLE, 0,
				poll_to_key(events & (EPOLLIN | EPOLLOUT))))
			break;
}

/* A queue that sends POLLFREE is freed only after a grace period, so RCU keeps it valid here. */
static __always_inline void remove_hook(struct kloom_call_hook *hook)
{
	wait_queue_head_t *queue;

	rcu_read_lock();
	/* Pairs with the release in queue_woke(). */
	queue = smp_load_acquire(&hook->queue);
	if (queue) {
		spin_lock_irq(&queue->lock);
		list_del_init(&hook->entry.entry);
		if (hook->took_wake && hook->entry.flags & WQ_FLAG_EXCLUSIVE)
			pass_wake_on(queue, hook->events);
		spin_unlock_irq(&queue->lock);
	}
	rcu_read_unlock();
	if (hook->file)
		fput(hook->file);
}

void kloom_hooks_remove(struct kloom_call_hooks *hooks)
{
	while (hooks->count > 1) {
		struct kloom_hook_page *page = hooks->pages;
		unsigned int used = (hooks->count - 2) % HOOKS_PER_PAGE + 1;

		for (unsigned int i = 0; i < used; i++)
			remove_hook(&page->hooks[i]);
		hooks->count -= used;
		hooks->pages = page->older;
		kfree(page);
		cond_resched();
	}
	if (hooks->count)
		remove_hook(&hooks->first);
	hooks->count = 0;
}
