/* SPDX-License-Identifier: MIT */
/* Waiting for one of several things. */
#ifndef KLOOM_SELECT_API_H
#define KLOOM_SELECT_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KLOOM_SELECT_MAX 65536

/* The kinds of case. A case that is zeroed never happens. */
#define KLOOM_CASE_NONE 0
#define KLOOM_CASE_SEND 1
#define KLOOM_CASE_RECV 2
#define KLOOM_CASE_FD 3
#define KLOOM_CASE_END 4
#define KLOOM_CASE_CLOSING 5

struct kloom_chan;

/* Make these with the kloom_on_*() calls. */
struct kloom_case {
	unsigned int kind;
	int result; /* set in the case that happened */
	struct kloom_chan *chan;
	void *item;
	kloom_task_t task;
	int fd;
	int events;
	unsigned int reserved[2];
};

/* The result is 0, or -EPIPE. If chan is NULL, the case never happens. */
KLOOM_API struct kloom_case kloom_on_send(struct kloom_chan *chan, const void *item);
KLOOM_API struct kloom_case kloom_on_recv(struct kloom_chan *chan, void *item);

/* The result is the poll(2) bits that are ready. With fd negative it never happens. */
KLOOM_API struct kloom_case kloom_on_fd(int fd, short events);

/*
 * The result is 0, and the task still has to be joined; or -ESRCH. If task is 0, the case never
 * happens.
 */
KLOOM_API struct kloom_case kloom_on_end(kloom_task_t task);

/* Happens once the caller's group is closing, if no other case is ready. The result is 0. */
KLOOM_API struct kloom_case kloom_on_closing(void);

/*
 * Waits. Any thread, unless a case has a descriptor. Makes exactly one case happen and gives its
 * index. Each ready case is about as likely to be chosen. After an error no case has happened.
 * -EDEADLK: a case waits for the caller's own end. -EINVAL, -ENOMEM.
 */
KLOOM_WAIT_API int kloom_select(struct kloom_case *cases, size_t count, int64_t deadline);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_SELECT_API_H */
