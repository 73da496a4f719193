/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_WATCH_H
#define _KLOOM_WATCH_H

#include <linux/file.h>
#include <linux/poll.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "base/task.h"

/* A runtime's watches. The array's lock guards writes to the rest too. */
struct kloom_watches {
	struct xarray by_fd;
	struct list_head open; /* also those whose number another file has taken */
	unsigned int nr_open;
	u64 epoch; /* goes up when a watch leaves the array */
	struct delayed_work sweep; /* shuts those whose sockets have been closed */
};

void kloom_watches_init(struct kloom_watches *watches);
void kloom_watches_shut_all(struct kloom_watches *watches);
int kloom_watches_close_fd(struct kloom_watches *watches, int fd, struct file *file);

int kloom_watch_join(struct kloom_watches *watches, struct kloom_waiter *waiter, struct file *file);
struct file *kloom_watch_get_file(struct kloom_waiter *waiter);
struct file *kloom_watch_get_file_and_leave_if_alone(struct kloom_waiter *waiter);
void kloom_watch_leave(struct kloom_waiter *waiter);

static inline bool kloom_fd_is_open_on(int fd, const struct file *file)
{
	struct file *now = fget(fd);

	if (now)
		fput(now);
	return now == file;
}

/* Which of the events are ready. Joins no wait queue. */
static inline __poll_t kloom_poll_file(struct file *file, __poll_t events)
{
	poll_table table = { ._key = events };

	return vfs_poll(file, &table) & events;
}

#endif /* _KLOOM_WATCH_H */
