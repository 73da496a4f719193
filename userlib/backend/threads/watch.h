/* SPDX-License-Identifier: MIT */
/* Who waits on which descriptor, so that kloom_close() can end those waits. */
#ifndef KLOOM_THREADS_WATCH_H
#define KLOOM_THREADS_WATCH_H

#include <sys/types.h>

#include "worker.h"

struct kloom__file_id {
	dev_t device;
	ino_t inode; /* 0 if the descriptor is not open */
};

struct kloom__watch {
	struct kloom__link link; /* under its bucket's lock */
	struct kloom__worker *worker;
	int fd;
	struct kloom__file_id file; /* the file that had the number when the wait began */
	atomic_bool closed;
};

void kloom__watches_init(void);

/* Until the watch ends, kloom_close() does not free the number. A negative fd is not watched. */
void kloom__watch_begin(struct kloom__watch *watch, struct kloom__worker *worker, int fd);
void kloom__watch_end(struct kloom__watch *watch);

/* Whether the descriptor is being closed, or its number now belongs to another file. */
bool kloom__watch_is_lost(const struct kloom__watch *watch);

int kloom__threads_close_fd(int fd);

#endif /* KLOOM_THREADS_WATCH_H */
