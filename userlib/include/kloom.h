/* SPDX-License-Identifier: MIT */
/*
 * kloom: tasks written as plain blocking C, scheduled by the kernel.
 *
 * A call gives 0 or a count, or a negative errno. It leaves errno alone, never gives -EINTR and
 * never raises SIGPIPE. Times are nanoseconds on kloom_now()'s clock.
 *
 * A call marked "Waits" gives -ETIME at its deadline, and -ECANCELED in a cancelled task. With a
 * deadline in the past it still tries once. If its work was done during the wait, it succeeds in
 * spite of a deadline or a cancel. A wait for a lock with no deadline ignores a cancel: see
 * kloom/sync.h. A task with KLOOM_SHARED_TLS may come back from a wait on another thread.
 *
 * Outside a task a call gives -EPERM, unless it is marked "Any thread".
 */
#ifndef KLOOM_H
#define KLOOM_H

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "kloom/libc.h"

#define KLOOM_API __attribute__((visibility("default")))

/*
 * The compiler warns where the result of a wait is ignored. A cast to void silences the warning,
 * but gcc honours that cast only with the standard attribute.
 */
#if !defined(__clang__) && __GNUC__ >= 11 && (!defined(__cplusplus) || __cplusplus >= 201103L)
#define KLOOM_WAIT_API __extension__ [[__nodiscard__]] KLOOM_API
#else
#define KLOOM_WAIT_API __attribute__((__warn_unused_result__)) KLOOM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define KLOOM_NEVER INT64_MAX
#define KLOOM_MICROSECOND INT64_C(1000)
#define KLOOM_MILLISECOND INT64_C(1000000)
#define KLOOM_SECOND INT64_C(1000000000)

/*
 * Compilers reuse the address of libc's errno across a call, but a shared task may change thread
 * during a call. This definition looks the address up at each use.
 */
KLOOM_API int *kloom_errno_location(void);
#undef errno
#define errno (*kloom_errno_location())

/*
 * A task's handle, which is never 0. Once it has been joined or detached, calls give -ESRCH for it.
 */
typedef uint64_t kloom_task_t;
typedef void *(*kloom_fn)(void *arg);
typedef uint32_t kloom_class_t;

/* The runtime */

#define KLOOM_COOPERATIVE (1U << 0) /* no preemption and no hand-off */
#define KLOOM_PIN (1U << 1) /* each executor stays on its own CPU */

/*
 * Give at most one of these, here or in a struct kloom_attr. A task's flag overrides the runtime's.
 * By default a task is a pthread without a kernel thread. A shared task is lighter, but it uses the
 * thread-locals, signal mask and other state of whichever thread it is on.
 */
#define KLOOM_OWN_TLS (1U << 10)
#define KLOOM_SHARED_TLS (1U << 11)

/* At most one of these. KLOOM_BACKEND=device, threads or auto in the environment overrides them. */
#define KLOOM_BACKEND_THREADS (1U << 5) /* a thread for each task, and no module */
#define KLOOM_BACKEND_AUTO (1U << 6) /* the device where it can be opened, or else threads */

/* In this and every option struct, zero is the default and reserved space must be zero. */
struct kloom_config {
	unsigned int executors; /* default: as many CPUs as affinity and cgroup quota allow */
	unsigned int max_threads; /* the most threads that run tasks; default 10,000 */
	int64_t slice; /* default 1 ms, at least 200 us */
	size_t stack_size; /* default 256 KiB */
	unsigned int flags;
	unsigned int reserved[9];
};

/*
 * Runs fn as the first task, and returns once every task has ended. config and result may be NULL.
 * -ENOENT: no device. -EACCES: no permission. -EPROTO: the module does not match this library.
 * -EBUSY: the process already runs one. -EOWNERDEAD: fn was killed. Also -EINVAL, -ENOMEM, -EUSERS,
 * -EAGAIN (no thread) and -EOPNOTSUPP (shadow stacks or Valgrind on the device; KLOOM_COOPERATIVE on
 * threads).
 */
KLOOM_API int kloom_run(const struct kloom_config *config, kloom_fn fn, void *arg, void **result);

/*
 * Any thread. Describes a negative result. If kloom_run() has just given it, the text says what to
 * do.
 */
KLOOM_API const char *kloom_strerror(int error);

struct kloom_stats {
	uint64_t executors;
	uint64_t threads; /* that run tasks, spare threads included */
	uint64_t spare_threads;
	uint64_t tasks; /* that have not ended */
	uint64_t queued; /* tasks that could run, but have no executor */
	/* Totals since kloom_run() began. */
	uint64_t switches;
	uint64_t steals;
	uint64_t handoffs;
	uint64_t preemptions;
	uint64_t thread_shortages; /* times that a task could have run, had there been a thread */
	uint64_t thread_failures; /* times that the system refused a new thread */
	uint64_t queued_time; /* nanoseconds that tasks spent queued, in steps of a kernel tick */
	uint64_t backend; /* 0 for the device, or KLOOM_BACKEND_THREADS */
	uint64_t reserved[19];
};

/* Any thread, while the runtime runs. */
KLOOM_API int kloom_stats(struct kloom_stats *stats);

/* Tasks */

/* The task runs at once, and the spawner goes on when it first waits or yields. */
#define KLOOM_EAGER (1U << 2)
#define KLOOM_BOUND (1U << 3) /* starts as after kloom_bind() */

#define KLOOM_NAME_MAX 31

struct kloom_attr {
	const char *name; /* copied, up to KLOOM_NAME_MAX bytes */
	size_t stack_size; /* default: the runtime's; at most 1 GiB */
	unsigned int flags;
	kloom_class_t class_id; /* default: the spawner's */
	unsigned int reserved[10];
};

/*
 * Any thread, while the runtime runs. Sets *task before fn starts. If task is NULL, the new task is
 * detached. -EAGAIN: too many tasks, or no thread for a bound task. Also -EINVAL and -ENOMEM.
 */
KLOOM_API int kloom_spawn(kloom_task_t *task, const struct kloom_attr *attr, kloom_fn fn,
			  void *arg);

/*
 * Waits. Any thread. The handle is invalid afterwards, unless the wait timed out or was cancelled.
 * -EOWNERDEAD: the task was killed. -EDEADLK: the task is the caller. -ESRCH.
 */
KLOOM_WAIT_API int kloom_join(kloom_task_t task, void **result, int64_t deadline);

/* Any thread. Makes the handle invalid, and lets the task run on. -ESRCH. */
KLOOM_API int kloom_detach(kloom_task_t task);

/* 0 outside a task. */
KLOOM_API kloom_task_t kloom_self(void);

/* Lets other tasks run, as a wait does. Gives 0 even when cancelled. */
KLOOM_API int kloom_yield(void);

/* Any thread, and signal handlers. The task's present and later waits give -ECANCELED. -ESRCH. */
KLOOM_API int kloom_cancel(kloom_task_t task);

/* Whether the caller has been cancelled, shielded or not. */
KLOOM_API bool kloom_cancelled(void);

/* Between these calls, the caller's waits ignore a cancel. They nest. */
KLOOM_API void kloom_shield(void);
KLOOM_API void kloom_unshield(void);

/*
 * Any thread. Returns at once. The task ends at its start, at its next wait or yield, or once it is
 * preempted outside libc, the loader and kloom. Its stack is freed, and nothing else. -ESRCH.
 */
KLOOM_API int kloom_kill(kloom_task_t task);

/*
 * Between these calls the task keeps its thread, and no other task runs there. They nest. If the
 * task ends while bound, its thread ends too. -EAGAIN: no thread would be left for other tasks.
 */
KLOOM_API int kloom_bind(void);
KLOOM_API void kloom_unbind(void);

/* Time */

/* Any thread. The kernel's CLOCK_MONOTONIC, whatever a preloaded clock_gettime() says. */
KLOOM_API int64_t kloom_now(void);

/* Wait. They give 0 once the time has come, and never before. */
KLOOM_WAIT_API int kloom_sleep(int64_t duration);
KLOOM_WAIT_API int kloom_sleep_until(int64_t deadline);

/*
 * Descriptors. They need no registration and keep their flags. Errors are the system call's.
 *
 * A stream moves in steps of up to 1 MiB. A call that loops sees a cancel before each step, and
 * sees its deadline once it has moved 1 MiB or made 64 steps. But neither stops a write to storage
 * that has begun. SO_RCVTIMEO and SO_SNDTIMEO do not apply.
 */

/* Waits. Takes poll(2) bits and gives those that are ready, always with POLLHUP and POLLERR. */
KLOOM_WAIT_API int kloom_wait_fd(int fd, short events, int64_t deadline);

/* Waits. Gives how many are ready, as poll(2) does. -EINVAL: more than 65,536. */
KLOOM_WAIT_API int kloom_poll(struct pollfd *fds, nfds_t count, int64_t deadline);

/* Wait. They give a count as soon as any bytes have moved. */
KLOOM_WAIT_API ssize_t kloom_read(int fd, void *buf, size_t size, int64_t deadline);
KLOOM_WAIT_API ssize_t kloom_write(int fd, const void *buf, size_t size, int64_t deadline);

/*
 * Waits. Gives 0 once all is written. Sets *done, if given, on every return. Two tasks' calls on
 * one descriptor may interleave.
 */
KLOOM_WAIT_API int kloom_write_all(int fd, const void *buf, size_t size, size_t *done,
				   int64_t deadline);

/*
 * Waits. kloom_write_all() and then kloom_read(), on a socket in one kernel entry. The buffers may
 * be the same. After an error, *sent (if given) tells how far it got.
 */
KLOOM_WAIT_API ssize_t kloom_exchange(int fd, const void *out, size_t out_size, size_t *sent,
				      void *in, size_t in_size, int64_t deadline);

/*
 * Waits. Gives a new descriptor, close-on-exec. Skips a connection that was reset and has no data.
 */
KLOOM_WAIT_API int kloom_accept(int fd, struct sockaddr *addr, socklen_t *len, int64_t deadline);

/* Waits for the outcome. After -ETIME or -ECANCELED the attempt goes on: call again, or close. */
KLOOM_WAIT_API int kloom_connect(int fd, const struct sockaddr *addr, socklen_t len,
				 int64_t deadline);

/* Any thread. Closes fd and gives -EBADF to the tasks that wait on it. */
KLOOM_API int kloom_close(int fd);

#ifdef __cplusplus
}
#endif

#include "kloom/chan.h"
#include "kloom/class.h"
#include "kloom/file.h"
#include "kloom/generator.h"
#include "kloom/group.h"
#include "kloom/local.h"
#include "kloom/net.h"
#include "kloom/process.h"
#include "kloom/select.h"
#include "kloom/sync.h"
#include "kloom/ticker.h"

#endif /* KLOOM_H */
