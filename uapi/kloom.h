/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The interface of /dev/kloom. docs/uapi.md describes each request.
 *
 * A struct grows at its end, and zero keeps the old behaviour. The request number carries the
 * size that the caller was built with, which is at least the struct's first size. Reserved fields
 * and unknown flags must be zero.
 */
#ifndef _UAPI_KLOOM_H
#define _UAPI_KLOOM_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Changes only if old programs would break. Additions get a bit in features instead. */
#define KLOOM_ABI 1

/* The size that each struct had when it was first released. These never change. */
#define KLOOM_VERSION_SIZE_VER0 32
#define KLOOM_SETUP_SIZE_VER0 24
#define KLOOM_SPAWN_SIZE_VER0 40
#define KLOOM_WAIT_SIZE_VER0 24
#define KLOOM_TRANSFER_SIZE_VER0 32
#define KLOOM_EXCHANGE_SIZE_VER0 48
#define KLOOM_MANAGE_SIZE_VER0 24
#define KLOOM_STATS_SIZE_VER0 80
#define KLOOM_TASK_SIZE_VER0 104
#define KLOOM_TASKS_SIZE_VER0 32
#define KLOOM_CLASS_SIZE_VER0 40
#define KLOOM_SET_CLASS_SIZE_VER0 16
#define KLOOM_DELAYS_SIZE_VER0 240
#define KLOOM_RENAME_SIZE_VER0 16
#define KLOOM_HOLD_SIZE_VER0 32
#define KLOOM_INTERCEPT_SIZE_VER0 48
#define KLOOM_PTHREAD_SIZE_VER0 360
#define KLOOM_PTHREADS_SIZE_VER0 2056
#define KLOOM_STORAGE_SIZE_VER0 40

#define KLOOM_FEATURE_PREEMPT (1 << 0) /* hand-off and preemption */
#define KLOOM_FEATURE_STACKS (1 << 1) /* guarded stacks through mmap() */
#define KLOOM_FEATURE_INSPECT (1 << 2) /* KLOOM_IOC_TASKS */
#define KLOOM_FEATURE_CLASSES (1 << 3) /* their requests and fields, families, KLOOM_WAIT_LOCK */
#define KLOOM_FEATURE_POSIX (1 << 4) /* preempt_signal, KLOOM_TRANSFER_POSIX, RENAME */
#define KLOOM_FEATURE_DELAYS (1 << 5) /* KLOOM_IOC_DELAYS */
#define KLOOM_FEATURE_HOLD (1 << 6) /* HOLD, RELEASE, PROBE, KLOOM_MANAGE_AWAIT_WORK */
#define KLOOM_FEATURE_MAILBOX (1 << 7) /* mailboxes, CLONE, RUN_AND_TELL */
#define KLOOM_FEATURE_ORDINARY (1 << 8) /* KLOOM_TRANSFER_ORDINARY */
#define KLOOM_FEATURE_DISPATCH (1 << 9) /* processes, and tasks that are pthreads */
#define KLOOM_FEATURE_STORAGE (1 << 10) /* KLOOM_IOC_STORAGE, KLOOM_TRANSFER_STORAGE */

struct kloom_ioc_version {
	__u32 abi;
	__u32 max_runtimes; /* per user */
	__u64 features;
	__u32 max_tasks; /* per runtime, as are the next two */
	__u32 max_executors;
	__u32 max_carriers;
	__u32 max_fds; /* per wait */
	__u32 max_classes; /* per runtime, class 0 included */
	__u32 reserved;
};

#define KLOOM_SETUP_COOPERATIVE (1 << 0)
#define KLOOM_SETUP_PIN (1 << 1)

#define KLOOM_SLICE_MIN 200000LL
#define KLOOM_SLICE_MAX 3600000000000LL

struct kloom_ioc_setup {
	__u32 flags;
	__u32 executors;
	__u32 max_carriers;
	__u32 min_spares;
	__s64 slice;
	__u32 preempt_signal; /* SIGURG if 0; otherwise a real-time one */
	__u32 reserved;
};

/* The caller chooses a task's id: a slot that is free, under a generation that is not zero. */
#define KLOOM_SLOT_BITS 24
#define KLOOM_SLOT_MASK ((1ULL << KLOOM_SLOT_BITS) - 1)

#define KLOOM_SPAWN_EAGER (1 << 0)
#define KLOOM_SPAWN_PTHREAD (1 << 1) /* the caller is in its birth, and is itself the new task */
#define KLOOM_SPAWN_BLOCKS (1 << 2) /* with that: it goes on no upcalls */

#define KLOOM_NAME_SIZE 32

struct kloom_ioc_spawn {
	__u64 id;
	__u64 sp;
	__u64 cookie; /* means nothing to the module, which hands it to those who look in */
	__u32 flags;
	__u32 reserved;
	__u64 name; /* const char *, or 0; read only for the tracepoint */
	__u32 class_id;
	__u32 family; /* any number that is the same for tasks which do the same work */
};

/* Only for the tracepoint: the module keeps no names. */
struct kloom_ioc_rename {
	__u64 id;
	__u64 name; /* const char * */
};

/* Class 0 is always there, with the default weight. */
#define KLOOM_WEIGHT_MIN 1
#define KLOOM_WEIGHT_DEFAULT 100
#define KLOOM_WEIGHT_MAX 10000

struct kloom_ioc_class {
	__u32 id; /* in for KLOOM_IOC_CLASS; 0 for KLOOM_IOC_ADD_CLASS, whose result it is */
	__u32 weight;
	char name[KLOOM_NAME_SIZE]; /* ends in a zero */
};

/* The caller is about to wait for a lock of the task's, which gets a short turn if it is queued. */
#define KLOOM_SET_CLASS_LEND (1 << 0)

struct kloom_ioc_set_class {
	__u64 id;
	__u32 class_id;
	__u32 flags;
};

/* What may end a wait, besides its descriptors and its deadline. */
#define KLOOM_WAIT_WAKE (1 << 0)
#define KLOOM_WAIT_CANCEL (1 << 1)
#define KLOOM_WAIT_KILL (1 << 2)
/* The task will use up what is ready, so it queues for its one descriptor with others that do. */
#define KLOOM_WAIT_EXCLUSIVE (1 << 3)
/* Without descriptors: it waits for a lock, so a task that is not light keeps its turn. */
#define KLOOM_WAIT_LOCK (1 << 4)
/* Without descriptors: it ends once a caught call of the task's may go on. */
#define KLOOM_WAIT_CALL (1 << 8)

#define KLOOM_DEADLINE_NEVER 0x7fffffffffffffffLL

struct kloom_ioc_wait {
	__s64 deadline;
	__u64 fds; /* struct pollfd * */
	__u32 nr_fds;
	__u32 flags;
};

/* Not for an exchange: the file's O_NONBLOCK and the socket's time-outs count as deadlines. */
#define KLOOM_TRANSFER_POSIX (1 << 5)
/*
 * Gives -ERANGE where a blocking call on a stream does more than wait for one try to succeed: for a
 * receive under a low-water mark, and for a send before the handshake.
 */
#define KLOOM_TRANSFER_ORDINARY (1 << 6)
/* A receive from what is no socket is a KLOOM_STORAGE_READ at the file's position. */
#define KLOOM_TRANSFER_STORAGE (1 << 7)

struct kloom_ioc_transfer {
	__s64 deadline;
	__u64 buffer;
	__u32 size;
	__s32 fd;
	__u32 flags; /* KLOOM_WAIT_CANCEL, KLOOM_WAIT_KILL, KLOOM_TRANSFER_* */
	__u32 reserved;
};

struct kloom_ioc_exchange {
	__u64 send_buffer;
	__u32 send_size;
	__s32 sent; /* out: a count or a negative errno */
	struct kloom_ioc_transfer receive; /* stays last: an exchange grows only with it */
};

#define KLOOM_STORAGE_READ 0
#define KLOOM_STORAGE_WRITE 1
#define KLOOM_STORAGE_FETCH 2 /* a read into the page cache alone, so it has no buffer */
#define KLOOM_STORAGE_SYNC 3 /* these two have no buffer, size or offset */
#define KLOOM_STORAGE_SYNC_DATA 4

#define KLOOM_STORAGE_VECTOR (1 << 5) /* the buffer is an array of so many struct iovec */
#define KLOOM_STORAGE_POSITION (-1) /* as the offset of a read or a write: the file's own */

/* -ENOTBLK means that nothing was done, and that the caller should make the system call. */
struct kloom_ioc_storage {
	__s64 deadline;
	__u64 buffer;
	__u32 size;
	__s32 fd;
	__u32 flags; /* KLOOM_WAIT_CANCEL, KLOOM_WAIT_KILL, KLOOM_STORAGE_VECTOR */
	__u32 operation;
	__s64 offset;
};

/* Results of KLOOM_IOC_RUN and KLOOM_IOC_PREEMPT, besides -EINTR: call again. */
#define KLOOM_RUN_RETIRE 1
#define KLOOM_RUN_MOVED 0x10000 /* plus an executor's index: go to its CPU, and call again */

#define KLOOM_MANAGE_NO_DEMAND (1 << 0)
#define KLOOM_MANAGE_AWAIT_WORK (1 << 1) /* a notice comes if an executor is busy, or once one is */

struct kloom_ioc_manage {
	__u64 started; /* threads ever sent to KLOOM_IOC_RUN, less those that it refused */
	__s64 deadline;
	__u32 flags;
	__u32 reserved;
};

/* Results of KLOOM_IOC_MANAGE, besides 0 for a notice or the deadline. */
#define KLOOM_MANAGE_DEMAND 1
#define KLOOM_MANAGE_FINISHED 2

#define KLOOM_ALL_EXECUTORS 0xffffffffU

struct kloom_ioc_stats {
	__u32 executor; /* in: whose counters, or KLOOM_ALL_EXECUTORS */
	__u32 executors;
	__u32 carriers;
	__u32 spares;
	__u64 tasks;
	/* The rest are the chosen executors'. */
	__u64 queued;
	__u64 switches;
	__u64 steals;
	__u64 handoffs;
	__u64 preemptions;
	__u64 shortages;
	__u64 queued_time;
};

#define KLOOM_DELAY_BUCKETS 28

/*
 * How long a class's tasks have waited for an executor. Bucket n has the delays of less than 2^n
 * microseconds that no earlier one has, and the last has all the rest.
 */
struct kloom_ioc_delays {
	__u32 class_id; /* in */
	__u32 reserved;
	__u64 total; /* nanoseconds */
	__u64 counts[KLOOM_DELAY_BUCKETS];
};

#define KLOOM_STATE_RUNNING 0
#define KLOOM_STATE_QUEUED 1
#define KLOOM_STATE_WAITING 2
#define KLOOM_STATE_BLOCKED 3 /* its thread sleeps in the kernel, outside the module */
#define KLOOM_STATE_PREEMPTED 4 /* queued, with its thread */

/* What a waiting task waits for, besides its deadline. */
#define KLOOM_FOR_NOTHING 0
#define KLOOM_FOR_WAKE 1
#define KLOOM_FOR_POLL 2
#define KLOOM_FOR_RECEIVE 3
#define KLOOM_FOR_SEND 4
#define KLOOM_FOR_FILE_READ 5
#define KLOOM_FOR_FILE_WRITE 6
#define KLOOM_FOR_SYNC 7

/* Times are nanoseconds. But for cpu_time, they go in steps of the kernel's tick. */
struct kloom_ioc_task {
	__u64 id;
	__u64 cookie;
	__u64 sp; /* 0 while its registers are its thread's */
	__u64 fds; /* struct pollfd *, of a poll */
	__s64 time_left; /* to its deadline, or KLOOM_DEADLINE_NEVER */
	__u64 state_time; /* 0 while it runs */
	__u64 cpu_time;
	__u64 queued_time;
	__u64 switches;
	__u32 steals;
	__u32 handoffs; /* only those for which its thread was asleep */
	__u32 preemptions;
	__u32 executor;
	__s32 tid; /* of the thread that runs or keeps it, or 0 */
	__s32 fd; /* if it waits for just one, else -1 */
	__u32 nr_fds;
	__u16 state;
	__u16 waits_for;
	__u32 class_id;
	__u32 reserved;
};

/* The result is how many entries were filled, which is 0 after the last task. */
struct kloom_ioc_tasks {
	__u64 entries; /* struct kloom_ioc_task * */
	__u32 entry_size;
	__u32 nr_entries;
	__u32 slot; /* in: the first to look at; out: where to go on */
	__s32 owner; /* out: the process that opened the device, or 0 */
	__u32 flags;
	__u32 reserved;
};

/* The result is 1 if a task is now held, and 0 if the search is to go on. */
struct kloom_ioc_hold {
	__u64 idle; /* in: the least time that it has been waiting, in nanoseconds */
	__u32 slot; /* in: the first to look at; out: where to go on */
	__u32 flags;
	__u64 id; /* out */
	__u64 sp; /* out: 0 if it is bound */
};

/* The si_errno of a signal that asks for KLOOM_IOC_PREEMPT. Its si_code is SI_KERNEL. */
#define KLOOM_PREEMPT_MARK 0x6b6c6f6d

/*
 * A shared mapping at this offset has a mailbox for each executor. A task may change an empty one
 * to an id, by compare-and-exchange, in place of KLOOM_IOC_WAKE.
 */
#define KLOOM_MAILBOX_OFFSET 0
#define KLOOM_MAILBOX_CLOSED 0
#define KLOOM_MAILBOX_EMPTY 1

struct kloom_mailbox {
	__u64 wake;
	__u64 reserved[15];
};

/*
 * The mmap() offset for a row of stacks, each above its own guard. A stack is a whole number of
 * pages, under 4 GiB. A guard is 1 to 63 units. A mapping is at most 64 GiB.
 */
#define KLOOM_STACK_UNIT 4096
#define KLOOM_STACK_SHIFT 36
#define KLOOM_GUARD_UNIT 65536
#define KLOOM_GUARD_SHIFT 56
#define KLOOM_STACK_OFFSET(stack, guard)                          \
	((__u64)(stack) / KLOOM_STACK_UNIT << KLOOM_STACK_SHIFT | \
	 (__u64)(guard) / KLOOM_GUARD_UNIT << KLOOM_GUARD_SHIFT)

/*
 * After KLOOM_IOC_INTERCEPT, a private mapping of one page at this offset, with PROT_NONE, has the
 * process's system calls caught.
 */
#define KLOOM_INTERCEPT_OFFSET (1ULL << 30)

#define KLOOM_INTERCEPT_PTHREADS (1 << 0) /* the clone that makes a pthread makes a task */

struct kloom_ioc_intercept {
	__u64 doorbell; /* a futex call on this address is a ring */
	__u64 thread_entry; /* code: makes a system call, and rings KLOOM_DOORBELL_REPORT with its result */
	__u64 clone_args; /* const struct clone_args *, for a thread with no stack of its own */
	__u64 counters; /* struct kloom_counters *, at the start of a page of shared memory; or 0 */
	__u32 flags;
	__u32 executors; /* 0 for as many as the first pthread's maker has CPUs */
	__u32 quota; /* in that case at most so many, unless this is 0 */
	__u32 reserved;
};

/* The kinds of upcall. */
#define KLOOM_UPCALL_WAITS 0
#define KLOOM_UPCALL_MAY_FAIL 1 /* waits, in a call that can give ECANCELED */
#define KLOOM_UPCALL_PREEMPTED 2
#define KLOOM_UPCALL_YIELDS 3

#define KLOOM_LIBRARY_CANCELS (1 << 0) /* it ends upcalls for a cancel */

/* For tasks of the native API that are pthreads. */
struct kloom_library {
	__u64 start, end; /* of its code, whose calls are the thread's and not the task's */
	__u64 upcall_entry; /* takes a token, the kind of upcall, and the task's sp and pc */
	__u64 exit_entry; /* in place of exit: takes the pthread's robust list and its id */
	__s64 birth_offset; /* from the thread pointer to a struct kloom_birth *, or to a 0 */
	__u64 blocked; /* the signals that the runtime's threads block */
	__u32 thread_signal; /* is for real threads only; or 0 */
	__u32 flags;
};

/* A clone for a pthread on this stack returns in the child first, which is to spawn itself. */
struct kloom_birth {
	__u64 stack;
	__u64 stack_size;
	__u64 blocked; /* the signals that the task begins with blocked, besides the library's */
	__s32 id; /* out: the pthread's */
	__u32 reserved;
};

/* futex(doorbell, FUTEX_WAKE_PRIVATE, 0, request, first, second). One that is not caught gives 0. */
#define KLOOM_DOORBELL_HELLO 0 /* gives 1 */
#define KLOOM_DOORBELL_REPORT 1
#define KLOOM_DOORBELL_SERVE_TASKS 2 /* takes a const struct kloom_library * */
#define KLOOM_DOORBELL_RESUME 3 /* takes a token, and the result of the wait or another error */
#define KLOOM_DOORBELL_TAKE_THREAD 4 /* takes a __u64 *, for the address of the caller's id */
#define KLOOM_DOORBELL_LEAVE 5 /* a thread no longer keeps the process a process between calls */

/* A pthread that is made as a task has an id in this range, which no other on the machine has. */
#define KLOOM_FIRST_PTHREAD_ID (1 << 27)
#define KLOOM_LAST_PTHREAD_ID ((1 << 28) - 1)

/* Why a pthread has a thread: the number of a system call, or one of these. */
#define KLOOM_CAUSE_OTHER_CALL 507 /* a 32-bit one, or one with a higher number */
#define KLOOM_CAUSE_REGISTERS 508 /* it uses the matrix registers, AMX or SME */
#define KLOOM_CAUSE_LOCK 509 /* a robust or priority-inheriting one */
#define KLOOM_CAUSE_TRACER 510
#define KLOOM_CAUSE_CREATOR 511 /* it was made as a thread, to inherit from the one that made it */
#define KLOOM_NR_CAUSES 512

#define KLOOM_COUNTED_PROCESSES 64

/* Totals of all the processes that name it. */
struct kloom_counters {
	__u32 pthreads;
	__u32 as_tasks;
	__u32 tasks; /* now */
	__u32 most_tasks;
	__u32 nr_processes;
	__s32 processes[KLOOM_COUNTED_PROCESSES]; /* the latest that started a runtime */
	__u32 promotions[KLOOM_NR_CAUSES];
};

struct kloom_ioc_pthread {
	__u64 id; /* in: its task's */
	__s32 tid; /* what gettid() gives it */
	__s32 call; /* the system call in which it waits, or -1 */
	__u64 arguments[6];
	__s64 time_left; /* to that call's deadline, or KLOOM_DEADLINE_NEVER */
	char name[16];
	__u64 registers[34]; /* a struct user_regs_struct; zeros while it is on a thread */
};

struct kloom_ioc_pthreads {
	__u32 tasks;
	__u32 reserved;
	__u32 threads[KLOOM_NR_CAUSES]; /* the pthreads that have one of their own now */
};

#define KLOOM_IOC_TYPE 0xbd

/* For whoever holds the descriptor. */
#define KLOOM_IOC_VERSION _IOR(KLOOM_IOC_TYPE, 0x00, struct kloom_ioc_version)
#define KLOOM_IOC_STATS _IOWR(KLOOM_IOC_TYPE, 0x01, struct kloom_ioc_stats)
#define KLOOM_IOC_TASKS _IOWR(KLOOM_IOC_TYPE, 0x02, struct kloom_ioc_tasks)
#define KLOOM_IOC_CLASS _IOWR(KLOOM_IOC_TYPE, 0x03, struct kloom_ioc_class)
#define KLOOM_IOC_DELAYS _IOWR(KLOOM_IOC_TYPE, 0x04, struct kloom_ioc_delays)
#define KLOOM_IOC_ATTACH _IO(KLOOM_IOC_TYPE, 0x05) /* takes a descriptor of /proc/PID/mem */
#define KLOOM_IOC_PTHREAD _IOWR(KLOOM_IOC_TYPE, 0x06, struct kloom_ioc_pthread)
#define KLOOM_IOC_PTHREADS _IOR(KLOOM_IOC_TYPE, 0x07, struct kloom_ioc_pthreads)

/* For any thread of the address space that opened the device. */
#define KLOOM_IOC_SETUP _IOW(KLOOM_IOC_TYPE, 0x10, struct kloom_ioc_setup)
#define KLOOM_IOC_MANAGE _IOW(KLOOM_IOC_TYPE, 0x11, struct kloom_ioc_manage)
#define KLOOM_IOC_NOTIFY _IO(KLOOM_IOC_TYPE, 0x12)
#define KLOOM_IOC_RUN _IO(KLOOM_IOC_TYPE, 0x13)
#define KLOOM_IOC_LEAVE _IO(KLOOM_IOC_TYPE, 0x14)
#define KLOOM_IOC_SPAWN _IOW(KLOOM_IOC_TYPE, 0x15, struct kloom_ioc_spawn)
#define KLOOM_IOC_WAKE _IO(KLOOM_IOC_TYPE, 0x16) /* takes an id */
#define KLOOM_IOC_CANCEL _IO(KLOOM_IOC_TYPE, 0x17) /* takes an id */
#define KLOOM_IOC_KILL _IO(KLOOM_IOC_TYPE, 0x18) /* takes an id */
#define KLOOM_IOC_CLOSE _IO(KLOOM_IOC_TYPE, 0x19) /* takes a descriptor */
#define KLOOM_IOC_FINISH _IO(KLOOM_IOC_TYPE, 0x1a)
#define KLOOM_IOC_ADD_CLASS _IOW(KLOOM_IOC_TYPE, 0x1b, struct kloom_ioc_class)
#define KLOOM_IOC_SET_CLASS _IOW(KLOOM_IOC_TYPE, 0x1c, struct kloom_ioc_set_class)
#define KLOOM_IOC_RENAME _IOW(KLOOM_IOC_TYPE, 0x1f, struct kloom_ioc_rename)
#define KLOOM_IOC_HOLD _IOWR(KLOOM_IOC_TYPE, 0x30, struct kloom_ioc_hold)
#define KLOOM_IOC_RELEASE _IO(KLOOM_IOC_TYPE, 0x31) /* takes an id */
#define KLOOM_IOC_PROBE _IO(KLOOM_IOC_TYPE, 0x32) /* takes an address */
#define KLOOM_IOC_CLONE _IO(KLOOM_IOC_TYPE, 0x33)
#define KLOOM_IOC_RUN_AND_TELL _IO(KLOOM_IOC_TYPE, 0x34) /* takes a __u32 * */
#define KLOOM_IOC_TIED _IO(KLOOM_IOC_TYPE, 0x35) /* gives how many carriers stay with a task for good */
#define KLOOM_IOC_INTERCEPT _IOW(KLOOM_IOC_TYPE, 0x38, struct kloom_ioc_intercept)

/* For a task. */
#define KLOOM_IOC_YIELD _IO(KLOOM_IOC_TYPE, 0x20)
#define KLOOM_IOC_WAIT _IOW(KLOOM_IOC_TYPE, 0x21, struct kloom_ioc_wait)
#define KLOOM_IOC_RECEIVE _IOW(KLOOM_IOC_TYPE, 0x22, struct kloom_ioc_transfer)
#define KLOOM_IOC_SEND _IOW(KLOOM_IOC_TYPE, 0x23, struct kloom_ioc_transfer)
#define KLOOM_IOC_EXCHANGE _IOWR(KLOOM_IOC_TYPE, 0x24, struct kloom_ioc_exchange)
#define KLOOM_IOC_EXIT _IO(KLOOM_IOC_TYPE, 0x25) /* takes an id to wake, or 0 */
#define KLOOM_IOC_BIND _IO(KLOOM_IOC_TYPE, 0x26) /* takes 1 or 0 */
#define KLOOM_IOC_PREEMPT _IO(KLOOM_IOC_TYPE, 0x27)
#define KLOOM_IOC_START _IO(KLOOM_IOC_TYPE, 0x28)
#define KLOOM_IOC_TIE _IO(KLOOM_IOC_TYPE, 0x29)
#define KLOOM_IOC_MOVE _IO(KLOOM_IOC_TYPE, 0x2a)
#define KLOOM_IOC_GIVE_WAY _IO(KLOOM_IOC_TYPE, 0x2b)
#define KLOOM_IOC_STORAGE _IOW(KLOOM_IOC_TYPE, 0x2c, struct kloom_ioc_storage)

#endif /* _UAPI_KLOOM_H */
