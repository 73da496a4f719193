/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The interface of /dev/kloom. docs/uapi.md describes each request, that is, each ioctl.
 *
 * A struct grows only at its end, and zero in a new field keeps the old behaviour. The request
 * number carries the size that the caller was built with, which must be at least the struct's first
 * size. Reserved fields and unknown flags must be zero. Times are in nanoseconds, and deadlines are
 * absolute, on CLOCK_MONOTONIC.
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
#define KLOOM_FEATURE_CLASSES (1 << 3) /* classes, families and KLOOM_WAIT_LOCK */
#define KLOOM_FEATURE_POSIX (1 << 4) /* preempt_signal, KLOOM_TRANSFER_POSIX, RENAME */
#define KLOOM_FEATURE_DELAYS (1 << 5) /* KLOOM_IOC_DELAYS */
#define KLOOM_FEATURE_HOLD (1 << 6) /* HOLD, RELEASE, PROBE, KLOOM_MANAGE_AWAIT_WORK */
#define KLOOM_FEATURE_MAILBOX (1 << 7) /* mailboxes, CLONE, RUN_AND_TELL */
#define KLOOM_FEATURE_ORDINARY (1 << 8) /* KLOOM_TRANSFER_ORDINARY */
#define KLOOM_FEATURE_DISPATCH (1 << 9) /* interception, and tasks that are pthreads */
#define KLOOM_FEATURE_STORAGE (1 << 10) /* KLOOM_IOC_STORAGE, KLOOM_TRANSFER_STORAGE */
#define KLOOM_FEATURE_CAUSES (1 << 11) /* thread_failures, FOR_CALL, PTHREAD of a default task */
#define KLOOM_FEATURES ((KLOOM_FEATURE_CAUSES << 1) - 1) /* all of the above */

struct kloom_ioc_version {
	__u32 abi;
	__u32 max_runtimes; /* per user */
	__u64 features; /* KLOOM_FEATURE_* */
	__u32 max_tasks; /* per runtime, as are the next two limits */
	__u32 max_executors;
	__u32 max_carriers;
	__u32 max_fds; /* per wait */
	__u32 max_classes; /* per runtime, class 0 included */
	__u32 reserved;
};

#define KLOOM_SETUP_COOPERATIVE (1 << 0) /* no preemption and no hand-off */
#define KLOOM_SETUP_PIN (1 << 1) /* RUN asks each carrier to move to its executor's CPU */

#define KLOOM_SLICE_MIN 200000LL
#define KLOOM_SLICE_MAX 3600000000000LL

struct kloom_ioc_setup {
	__u32 flags; /* KLOOM_SETUP_* */
	__u32 executors; /* how many tasks may run at once */
	__u32 max_carriers; /* not counting tied carriers */
	__u32 min_spares; /* MANAGE asks for a carrier while there are fewer spares */
	__s64 slice; /* the length of a turn, for tasks that compute */
	__u32 preempt_signal; /* a real-time signal, or 0 for SIGURG */
	__u32 reserved;
};

/*
 * The caller chooses a task's id. The low bits are a slot, which must be free. The other bits are a
 * generation, which must not be zero.
 */
#define KLOOM_SLOT_BITS 24
#define KLOOM_SLOT_MASK ((1ULL << KLOOM_SLOT_BITS) - 1)

#define KLOOM_SPAWN_EAGER (1 << 0) /* the child runs at once, and the caller next */
#define KLOOM_SPAWN_PTHREAD (1 << 1) /* the caller is a pthread in its birth, and is the task */
#define KLOOM_SPAWN_BLOCKS (1 << 2) /* with KLOOM_SPAWN_PTHREAD: the task gets no upcalls */

#define KLOOM_NAME_SIZE 32

struct kloom_ioc_spawn {
	__u64 id;
	__u64 sp; /* the stack pointer with which the task first returns from a request */
	__u64 cookie; /* means nothing to the module, which reports it in KLOOM_IOC_TASKS */
	__u32 flags; /* KLOOM_SPAWN_* */
	__u32 reserved;
	__u64 name; /* const char *, or 0; read only for the tracepoint */
	__u32 class_id;
	__u32 family; /* any number that is the same for tasks which do the same work */
};

/* A new name goes only to the tracepoint: the module keeps no names. */
struct kloom_ioc_rename {
	__u64 id;
	__u64 name; /* const char * */
};

/* Class 0 is always there, with the default weight. */
#define KLOOM_WEIGHT_MIN 1
#define KLOOM_WEIGHT_DEFAULT 100
#define KLOOM_WEIGHT_MAX 10000

struct kloom_ioc_class {
	__u32 id; /* in, for CLASS; must be 0 for ADD_CLASS, which returns the new id */
	__u32 weight;
	char name[KLOOM_NAME_SIZE]; /* must end in a zero byte */
};

/*
 * The caller is about to wait for a lock that the task holds. If the task is queued, it gets a
 * short turn at once.
 */
#define KLOOM_SET_CLASS_LEND (1 << 0)

struct kloom_ioc_set_class {
	__u64 id; /* the task's */
	__u32 class_id;
	__u32 flags;
};

/* What may end a wait, besides its descriptors and its deadline. */
#define KLOOM_WAIT_WAKE (1 << 0)
#define KLOOM_WAIT_CANCEL (1 << 1)
#define KLOOM_WAIT_KILL (1 << 2)
/* The task will use up what is ready on its one descriptor, so such waiters are woken singly. */
#define KLOOM_WAIT_EXCLUSIVE (1 << 3)
/* The wait is for a lock, so a task that is not light keeps its turn. It has no descriptors. */
#define KLOOM_WAIT_LOCK (1 << 4)
/* The wait ends once the task's intercepted system call may go on. It has no descriptors. */
#define KLOOM_WAIT_CALL (1 << 8)

#define KLOOM_DEADLINE_NEVER 0x7fffffffffffffffLL

struct kloom_ioc_wait {
	__s64 deadline;
	__u64 fds; /* struct pollfd * */
	__u32 nr_fds;
	__u32 flags; /* KLOOM_WAIT_* */
};

/* The file's O_NONBLOCK and the socket's time-outs count as deadlines. Not for an exchange. */
#define KLOOM_TRANSFER_POSIX (1 << 5)
/*
 * Fail with -ERANGE where a blocking call on a stream socket would do more than wait for one try to
 * succeed: in a receive with a low-water mark above 1, and in a send before the handshake is done.
 */
#define KLOOM_TRANSFER_ORDINARY (1 << 6)
/* A receive from a file that is not a socket is a KLOOM_STORAGE_READ at the file's position. */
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
	__s32 sent; /* out: the number of bytes sent, or a negative errno */
	struct kloom_ioc_transfer receive; /* stays last, so that it can grow */
};

#define KLOOM_STORAGE_READ 0
#define KLOOM_STORAGE_WRITE 1
#define KLOOM_STORAGE_FETCH 2 /* reads into the page cache only, and has no buffer */
#define KLOOM_STORAGE_SYNC 3 /* the two syncs have no buffer, size or offset */
#define KLOOM_STORAGE_SYNC_DATA 4

#define KLOOM_STORAGE_VECTOR (1 << 5) /* buffer is an array of struct iovec, size its length */
#define KLOOM_STORAGE_POSITION (-1) /* as an offset: use and move the file's position */

/* -ENOTBLK means that nothing was done, and that the caller should make the system call. */
struct kloom_ioc_storage {
	__s64 deadline;
	__u64 buffer;
	__u32 size;
	__s32 fd;
	__u32 flags; /* KLOOM_WAIT_CANCEL, KLOOM_WAIT_KILL, KLOOM_STORAGE_VECTOR */
	__u32 operation; /* KLOOM_STORAGE_READ, _WRITE, _FETCH, _SYNC or _SYNC_DATA */
	__s64 offset;
};

/*
 * Results of KLOOM_IOC_RUN and KLOOM_IOC_PREEMPT. They also give -EINTR, which means: call again.
 */
#define KLOOM_RUN_RETIRE 1 /* the thread is no longer needed, and should end */
#define KLOOM_RUN_MOVED 0x10000 /* plus an executor's index: go to its CPU, and call again */

#define KLOOM_MANAGE_NO_DEMAND (1 << 0) /* do not ask for more carriers */
#define KLOOM_MANAGE_AWAIT_WORK (1 << 1) /* also return as soon as an executor is busy */

struct kloom_ioc_manage {
	__u64 started; /* how many threads were ever sent to KLOOM_IOC_RUN, less any it refused */
	__s64 deadline;
	__u32 flags; /* KLOOM_MANAGE_NO_DEMAND, KLOOM_MANAGE_AWAIT_WORK */
	__u32 reserved;
	__u64 thread_failures; /* so far; the module only passes this on to KLOOM_IOC_STATS */
};

/* Results of KLOOM_IOC_MANAGE. It gives 0 for KLOOM_IOC_NOTIFY, a busy executor or the deadline. */
#define KLOOM_MANAGE_DEMAND 1 /* another carrier is wanted */
#define KLOOM_MANAGE_FINISHED 2 /* the runtime has finished */

#define KLOOM_ALL_EXECUTORS 0xffffffffU

struct kloom_ioc_stats {
	__u32 executor; /* in: whose counters, or KLOOM_ALL_EXECUTORS */
	__u32 executors;
	__u32 carriers;
	__u32 spares;
	__u64 tasks;
	/* The next fields are those of the chosen executor, or the sums over all executors. */
	__u64 queued; /* tasks that are ready to run now */
	__u64 switches;
	__u64 steals; /* tasks taken from other executors */
	__u64 handoffs; /* times that an executor was taken from a thread that could not use it */
	__u64 preemptions;
	__u64 shortages; /* times that a spare was needed and there was none */
	__u64 queued_time; /* the total time that tasks have spent queued */
	/* For the whole runtime: times that the manager could not make a thread. */
	__u64 thread_failures;
};

#define KLOOM_DELAY_BUCKETS 28

/*
 * A histogram of how long a class's tasks have waited for an executor. Bucket n counts the delays
 * of less than 2^n microseconds that fit no earlier bucket. The last bucket counts all longer
 * delays too.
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
#define KLOOM_STATE_PREEMPTED 4 /* it is queued, and keeps its thread */

/* What a waiting task waits for, besides its deadline. */
#define KLOOM_FOR_NOTHING 0
#define KLOOM_FOR_WAKE 1
#define KLOOM_FOR_POLL 2
#define KLOOM_FOR_RECEIVE 3
#define KLOOM_FOR_SEND 4
#define KLOOM_FOR_FILE_READ 5
#define KLOOM_FOR_FILE_WRITE 6
#define KLOOM_FOR_SYNC 7
#define KLOOM_FOR_CALL 8 /* a caught system call, which KLOOM_IOC_PTHREAD names */

/* One task, as KLOOM_IOC_TASKS reports it. All times but cpu_time go in steps of a jiffy. */
struct kloom_ioc_task {
	__u64 id;
	__u64 cookie; /* from its spawn */
	__u64 sp; /* 0 while the task's registers are in a thread */
	__u64 fds; /* struct pollfd *, if it waits in a poll */
	__s64 time_left; /* to its deadline, or KLOOM_DEADLINE_NEVER */
	__u64 state_time; /* how long it has been in its state; 0 while it runs */
	__u64 cpu_time;
	__u64 queued_time;
	__u64 switches;
	__u32 steals;
	__u32 handoffs; /* counts only the hand-offs during which its thread was asleep */
	__u32 preemptions;
	__u32 executor;
	__s32 tid; /* of the thread that runs or keeps it, or 0 */
	__s32 fd; /* the descriptor that it waits for, if there is just one; else -1 */
	__u32 nr_fds;
	__u16 state; /* KLOOM_STATE_* */
	__u16 waits_for; /* KLOOM_FOR_* */
	__u32 class_id;
	__u32 reserved;
};

/* The result is how many entries were filled, which is 0 after the last task. */
struct kloom_ioc_tasks {
	__u64 entries; /* struct kloom_ioc_task * */
	__u32 entry_size; /* the caller's size of one entry */
	__u32 nr_entries;
	__u32 slot; /* in: the first slot to look at; out: the slot for the next call */
	__s32 owner; /* out: the process that opened the device, or 0 */
	__u32 flags;
	__u32 reserved;
};

/*
 * KLOOM_IOC_HOLD freezes an idle task. It gives 1 if a task is now frozen, and 0 if the caller
 * should call again to go on with the search.
 */
struct kloom_ioc_hold {
	__u64 idle; /* in: how long a task must have been in its wait */
	__u32 slot; /* in: the first slot to look at; out: the slot for the next call */
	__u32 flags;
	__u64 id; /* out: the frozen task */
	__u64 sp; /* out: its stack pointer, or 0 if it is bound and must not be trimmed */
};

/* The si_errno of a signal that asks for KLOOM_IOC_PREEMPT. Its si_code is SI_KERNEL. */
#define KLOOM_PREEMPT_MARK 0x6b6c6f6d

/*
 * A shared mapping at this offset has a mailbox for each executor. In place of KLOOM_IOC_WAKE, a
 * task may change its executor's mailbox from KLOOM_MAILBOX_EMPTY to an id, by
 * compare-and-exchange.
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
 * pages, under 4 GiB. A guard is 1 to 63 times KLOOM_GUARD_UNIT. A mapping is at most 64 GiB.
 */
#define KLOOM_STACK_UNIT 4096
#define KLOOM_STACK_SHIFT 36
#define KLOOM_GUARD_UNIT 65536
#define KLOOM_GUARD_SHIFT 56
#define KLOOM_STACK_OFFSET(stack, guard)                          \
	((__u64)(stack) / KLOOM_STACK_UNIT << KLOOM_STACK_SHIFT | \
	 (__u64)(guard) / KLOOM_GUARD_UNIT << KLOOM_GUARD_SHIFT)

/*
 * After KLOOM_IOC_INTERCEPT, a private mapping of one page at this offset, with PROT_NONE, makes
 * the module intercept the process's system calls.
 */
#define KLOOM_INTERCEPT_OFFSET (1ULL << 30)

#define KLOOM_INTERCEPT_PTHREADS (1 << 0) /* each new pthread is a task instead of a thread */

struct kloom_ioc_intercept {
	__u64 doorbell; /* a futex call on this address is a command to the module */
	/* Code that makes a system call, and then sends KLOOM_DOORBELL_REPORT with the result. */
	__u64 thread_entry;
	__u64 clone_args; /* const struct clone_args *, for a thread with no stack of its own */
	__u64 counters; /* struct kloom_counters *, at the start of a page of shared memory; or 0 */
	__u32 flags; /* KLOOM_INTERCEPT_PTHREADS */
	__u32 executors; /* 0 for one per CPU of the thread that makes the first pthread */
	__u32 quota; /* if executors is 0: the most executors to use, or 0 for no limit */
	__u32 reserved;
};

/* The kinds of upcall. An upcall sends a task that is a pthread into the library. */
#define KLOOM_UPCALL_WAITS 0 /* the task has to wait in an intercepted call */
#define KLOOM_UPCALL_MAY_FAIL 1 /* the same, in a call that can give ECANCELED */
#define KLOOM_UPCALL_PREEMPTED 2 /* the task is due to stop */
#define KLOOM_UPCALL_YIELDS 3 /* the task has called sched_yield() */

#define KLOOM_LIBRARY_CANCELS (1 << 0) /* the library ends an upcall's wait for a cancel */

/* Describes a library whose tasks are pthreads, for KLOOM_DOORBELL_SERVE_TASKS. */
struct kloom_library {
	__u64 start, end; /* its code; system calls from there are the thread's, not the task's */
	__u64 upcall_entry; /* called with a token, the kind of upcall, and the task's sp and pc */
	__u64 exit_entry; /* called in place of exit, with the pthread's robust list and its id */
	__s64 birth_offset; /* from the thread pointer to a struct kloom_birth *, or to NULL */
	__u64 blocked; /* the signals that the runtime's threads block */
	__u32 thread_signal; /* a signal that only real threads can be sent, or 0 */
	__u32 flags; /* KLOOM_LIBRARY_CANCELS */
	__s32 manager; /* the id of the thread that makes carriers and rescuers, or 0 */
	__u32 reserved;
};

/* The si_errno of a thread_signal that asks the manager for a rescuer. si_ptr is a task's id. */
#define KLOOM_RESCUE_MARK 0x72657363

/*
 * Announces that the next pthread on this stack is to be a task. Its clone returns in the child
 * first, and the child makes itself a task with KLOOM_SPAWN_PTHREAD.
 */
struct kloom_birth {
	__u64 stack;
	__u64 stack_size;
	__u64 blocked; /* the task's first signal mask, to which the library's blocked is added */
	__s32 id; /* out: the new pthread's id */
	__u32 reserved;
};

/*
 * The doorbell's commands, sent with futex(doorbell, FUTEX_WAKE_PRIVATE, 0, command, first,
 * second). If the process is not intercepted, that call gives 0.
 */
#define KLOOM_DOORBELL_HELLO 0 /* gives 1 */
#define KLOOM_DOORBELL_REPORT 1 /* takes the result of the system call at thread_entry */
#define KLOOM_DOORBELL_SERVE_TASKS 2 /* takes a const struct kloom_library * */
#define KLOOM_DOORBELL_RESUME 3 /* ends an upcall; takes its token and the result of its wait */
#define KLOOM_DOORBELL_TAKE_THREAD 4 /* takes a __u64 *, to get the address of the caller's id */
#define KLOOM_DOORBELL_LEAVE 5 /* drop threads' records after calls, so interception can end */

/* A pthread that is made as a task gets an id in this range, which is unique on the machine. */
#define KLOOM_FIRST_PTHREAD_ID (1 << 27)
#define KLOOM_LAST_PTHREAD_ID ((1 << 28) - 1)

/*
 * Why a pthread has a thread of its own: the number of a system call that it made, or one of these.
 */
#define KLOOM_CAUSE_OTHER_CALL 507 /* a 32-bit system call, or a call with a higher number */
#define KLOOM_CAUSE_REGISTERS 508 /* it uses the matrix registers, AMX or SME */
#define KLOOM_CAUSE_LOCK 509 /* it uses a robust or priority-inheriting lock */
#define KLOOM_CAUSE_TRACER 510 /* its thread is being traced */
#define KLOOM_CAUSE_CREATOR 511 /* it was made as a thread, to inherit its creator's state */
#define KLOOM_NR_CAUSES 512

#define KLOOM_COUNTED_PROCESSES 64

/* Totals over all the processes that gave this page as counters in KLOOM_IOC_INTERCEPT. */
struct kloom_counters {
	__u32 pthreads; /* how many pthreads were made */
	__u32 as_tasks; /* how many of those were made as tasks */
	__u32 tasks; /* how many are tasks now */
	__u32 most_tasks; /* the highest value of tasks */
	__u32 nr_processes; /* counts the entries ever written to processes */
	__s32 processes[KLOOM_COUNTED_PROCESSES]; /* the latest processes to start a runtime */
	__u32 promotions[KLOOM_NR_CAUSES]; /* how often a pthread got a thread, by cause */
};

struct kloom_ioc_pthread {
	__u64 id; /* in: the id of the pthread's task */
	__s32 tid; /* what gettid() returns in the pthread */
	__s32 call; /* the system call in which it waits, or -1 */
	__u64 arguments[6];
	__s64 time_left; /* to that call's deadline, or KLOOM_DEADLINE_NEVER */
	char name[16];
	/* A struct user_regs_struct. It is zeros for a default task, or a pthread on a thread. */
	__u64 registers[34];
};

struct kloom_ioc_pthreads {
	__u32 tasks; /* how many pthreads are tasks now */
	__u32 reserved;
	__u32 threads[KLOOM_NR_CAUSES]; /* how many have a thread of their own now, by cause */
};

/* Closing a clone stores this for each executor, in the array that KLOOM_IOC_CLONE was given. */
#define KLOOM_NO_DESCRIPTOR 0x7fffffff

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
#define KLOOM_IOC_CLONE _IO(KLOOM_IOC_TYPE, 0x33) /* takes a __s32 *, or 0 */
#define KLOOM_IOC_RUN_AND_TELL _IO(KLOOM_IOC_TYPE, 0x34) /* takes a __u32 * */
#define KLOOM_IOC_TIED _IO(KLOOM_IOC_TYPE, 0x35) /* counts the tied carriers */
#define KLOOM_IOC_RESCUE _IO(KLOOM_IOC_TYPE, 0x36) /* takes an id */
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
