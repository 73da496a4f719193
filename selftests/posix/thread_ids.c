// SPDX-License-Identifier: GPL-2.0-only
/* The calls that take what gettid() gives, from the thread itself and from another. */
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/ioprio.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "kernel_threads.h"

/* The thread that a case names, and what its handler saw. */
static pthread_t subject;
static atomic_int subject_id, handler_id, signal_code, signal_value;
static sem_t dismissed;

static void record_signal(int signal, siginfo_t *info, void *context)
{
	signal_code = info->si_code;
	signal_value = info->si_value.sival_int;
	handler_id = gettid();
}

static void catch_signal(void)
{
	struct sigaction action = { .sa_sigaction = record_signal, .sa_flags = SA_SIGINFO };

	CHECK_SYS(sigaction(SIGUSR1, &action, NULL));
}

static void expect_signal(pid_t tid, int code)
{
	AWAIT(handler_id);
	CHECK_EQ(handler_id, tid);
	CHECK_EQ(signal_code, code);
	handler_id = 0;
}

static void *be_named(void *unused)
{
	subject_id = gettid();
	CHECK_SYS(TEMP_FAILURE_RETRY(sem_wait(&dismissed)));
	CHECK_EQ(gettid(), subject_id);
	return NULL;
}

static void start_subject(void)
{
	CHECK_SYS(sem_init(&dismissed, 0, 0));
	subject = start_thread(be_named, NULL);
	AWAIT(subject_id);
	await_waiters();
}

static void finish_subject(void)
{
	CHECK_SYS(sem_post(&dismissed));
	join_thread(subject);
}

/*
 * Three cases, each in a new process: a thread names itself, a thread names another thread, and the
 * main thread names another thread.
 */
#define ID_TEST(name)                           \
	static void name(pid_t tid);            \
	THREAD_TEST(name##_for_the_caller)      \
	{                                       \
		catch_signal();                 \
		subject = pthread_self();       \
		subject_id = gettid();          \
		name(subject_id);               \
		CHECK_EQ(gettid(), subject_id); \
	}                                       \
	static void *name##_from(void *unused)  \
	{                                       \
		catch_signal();                 \
		start_subject();                \
		name(subject_id);               \
		finish_subject();               \
		return NULL;                    \
	}                                       \
	TEST(name##_from_a_thread)              \
	{                                       \
		in_thread(name##_from, NULL);   \
	}                                       \
	TEST(name##_from_main)                  \
	{                                       \
		name##_from(NULL);              \
	}                                       \
	static void name(pid_t tid)

ID_TEST(signals_take_an_id)
{
	siginfo_t info = { .si_code = SI_QUEUE };

	CHECK_SYS(kill(tid, 0));
	CHECK_FAILS(tgkill(getppid(), tid, 0), ESRCH);
	CHECK_FAILS(tgkill(getpid(), tid, 1000), EINVAL);
	CHECK_SYS(syscall(SYS_tkill, tid, SIGUSR1));
	expect_signal(tid, SI_TKILL);
	CHECK_SYS(tgkill(getpid(), tid, SIGUSR1));
	expect_signal(tid, SI_TKILL);
	info.si_value.sival_int = 42;
	CHECK_SYS(syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, SIGUSR1, &info));
	expect_signal(tid, SI_QUEUE);
	CHECK_EQ(signal_value, 42);
	/* This one is for the whole process. */
	CHECK_SYS(kill(tid, SIGUSR1));
	AWAIT(handler_id);
	CHECK_EQ(signal_code, SI_USER);
}

/* The first version of the kernel's struct sched_attr, which only a new glibc declares. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

ID_TEST(scheduling_takes_an_id)
{
	struct sched_param param = { .sched_priority = -1 };
	struct scheduling attr;
	cpu_set_t cpus, seen;

	CHECK_SYS(sched_rr_get_interval(tid, span(0)));
	CHECK_EQ(sched_getscheduler(tid), SCHED_OTHER);
	CHECK_SYS(sched_getparam(tid, &param));
	CHECK_EQ(param.sched_priority, 0);
	CHECK_SYS(sched_getaffinity(tid, sizeof(cpus), &cpus));
	for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
		CPU_CLR(cpu, &cpus);
	CHECK_SYS(sched_setaffinity(tid, sizeof(cpus), &cpus));
	CHECK_SYS(sched_getaffinity(tid, sizeof(seen), &seen));
	CHECK(CPU_EQUAL(&cpus, &seen));
	CHECK_SYS(sched_setscheduler(tid, SCHED_BATCH, &param));
	CHECK_SYS(sched_setparam(tid, &param));
	CHECK_SYS(syscall(SYS_sched_getattr, tid, &attr, sizeof(attr), 0));
	CHECK_EQ(attr.policy, SCHED_BATCH);
	attr.policy = SCHED_OTHER;
	CHECK_EQ(sched_getscheduler(getpid()), SCHED_OTHER);
	CHECK_SYS(syscall(SYS_sched_setattr, tid, &attr, 0));
	CHECK_EQ(sched_getscheduler(tid), SCHED_OTHER);
}

ID_TEST(priorities_take_an_id)
{
	int nice = getpriority(PRIO_PROCESS, getpid()), lower = nice < 19 ? nice + 1 : nice;
	long io = CHECK_SYS(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, getpid()));
	long slow = IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 7);

	CHECK_EQ(syscall(SYS_getpriority, PRIO_PROCESS, tid), 20 - nice);
	CHECK_EQ(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, tid), io);
	CHECK_SYS(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, tid, slow));
	CHECK_SYS(setpriority(PRIO_PROCESS, tid, lower));
	CHECK_EQ(getpriority(PRIO_PROCESS, tid), lower);
	CHECK_EQ(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, tid), slow);
	CHECK_EQ(getpriority(PRIO_PROCESS, getpid()), nice);
	CHECK_EQ(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, getpid()), io);
}

ID_TEST(capabilities_take_an_id)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, getpid() };
	struct __user_cap_data_struct mains[2], seen[2], none[2] = { 0 };

	CHECK_SYS(syscall(SYS_capget, &header, mains));
	header.pid = tid;
	CHECK_SYS(syscall(SYS_capget, &header, seen));
	CHECK_OK(memcmp(seen, mains, sizeof(seen)));
	if (tid != gettid()) {
		CHECK_FAILS(syscall(SYS_capset, &header, none), EPERM);
		return;
	}
	CHECK_SYS(syscall(SYS_capset, &header, none));
	CHECK_EQ(header.pid, tid);
	CHECK_SYS(syscall(SYS_capget, &header, seen));
	CHECK_OK(memcmp(seen, none, sizeof(seen)));
}

ID_TEST(questions_about_the_process_take_an_id)
{
	int source = 42, copy = 0;
	struct rlimit limit;

	CHECK_EQ(getpgid(tid), getpgrp());
	CHECK_EQ(getsid(tid), getsid(0));
	CHECK_SYS(prlimit(tid, RLIMIT_NOFILE, NULL, &limit));
	CHECK_EQ(limit.rlim_cur, sysconf(_SC_OPEN_MAX));
	if (process_vm_readv(tid, &(struct iovec){ &copy, sizeof(copy) }, 1,
			     &(struct iovec){ &source, sizeof(source) }, 1, 0) < 0)
		CHECK_EQ(errno, ENOSYS);
	else
		CHECK_EQ(copy, source);
}

ID_TEST(get_robust_list_takes_an_id)
{
	struct robust_list_head *head;
	size_t size;

	CHECK_SYS(syscall(SYS_get_robust_list, tid, &head, &size));
	CHECK_EQ(size, sizeof(*head));
	/* glibc keeps it in the thread's control block, and it is empty. */
	CHECK_LT((uintptr_t)head - subject, 4096);
	CHECK_GE(head, subject);
	CHECK_EQ(head->list.next, &head->list);
}

ID_TEST(the_owner_of_a_file_can_be_an_id)
{
	struct f_owner_ex owner = { F_OWNER_TID, tid };
	int fds[2];

	open_pipe(fds);
	CHECK_SYS(fcntl(fds[0], F_SETOWN_EX, &owner));
	CHECK_SYS(fcntl(fds[0], F_SETSIG, SIGUSR1));
	CHECK_SYS(fcntl(fds[0], F_SETFL, O_ASYNC));
	owner.pid = 0;
	CHECK_SYS(fcntl(fds[0], F_GETOWN_EX, &owner));
	CHECK_EQ(owner.pid, tid);
	put_byte(fds[1], 'x');
	expect_signal(tid, POLL_IN);
}

ID_TEST(a_timer_can_signal_an_id)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
	timer_t timer;

	event._sigev_un._tid = tid;
	CHECK_SYS(timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK_SYS(timer_settime(timer, 0, &(struct itimerspec){ .it_value = *span(BRIEF) }, NULL));
	expect_signal(tid, SI_TIMER);
}

/* As the kernel encodes it, and as the JVM does by itself. */
static clockid_t cpu_clock_of(pid_t tid)
{
	return (clockid_t)(~(unsigned int)tid << 3 | 6);
}

ID_TEST(a_cpu_clock_can_be_made_from_an_id)
{
	clockid_t clock;
	int64_t before;

	CHECK_OK(pthread_getcpuclockid(subject, &clock));
	CHECK_SYS(clock_getres(cpu_clock_of(tid), span(0)));
	before = clock_ns(clock);
	CHECK_GE(clock_ns(cpu_clock_of(tid)), before);
	before = clock_ns(cpu_clock_of(tid));
	CHECK_LE(before, clock_ns(clock));
}

ID_TEST(proc_has_a_folder_for_an_id)
{
	struct text text;
	char path[64];

	CHECK_OK(pthread_setname_np(subject, "named"));
	CHECK(read_thread_file(tid, "comm", &text));
	CHECK_STREQ(text.bytes, "named\n");
	snprintf(path, sizeof(path), "/proc/self/task/%d/comm", tid);
	CHECK_EQ(write(CHECK_SYS(open(path, O_WRONLY)), "renamed", 7), 7);
	CHECK_OK(pthread_getname_np(subject, path, sizeof(path)));
	CHECK_STREQ(path, "renamed");
	CHECK(read_thread_file(tid, "stat", &text));
	CHECK(strstr(text.bytes, "(renamed)"));
	snprintf(path, sizeof(path), "/proc/%d/task/%d/status", getpid(), tid);
	CHECK_SYS(open(path, O_RDONLY));
	snprintf(path, sizeof(path), "/proc/self/task/%d", tid);
	CHECK_SYS(access(path, F_OK));
}

THREAD_TEST(the_id_of_a_thread_that_ended_names_nothing)
{
	struct text text;

	start_subject();
	finish_subject();
	/* The joiner is woken a little before the kernel forgets the thread. */
	AWAIT(tgkill(getpid(), subject_id, 0));
	CHECK_EQ(errno, ESRCH);
	CHECK_FAILS(sched_getscheduler(subject_id), ESRCH);
	CHECK_FAILS(syscall(SYS_getpriority, PRIO_PROCESS, subject_id), ESRCH);
	CHECK_FAILS(clock_gettime(cpu_clock_of(subject_id), span(0)), EINVAL);
	CHECK(!read_thread_file(subject_id, "comm", &text));
}

static atomic_int *ids;

static void *publish_id(void *index)
{
	ids[(intptr_t)index] = gettid();
	AWAIT(ids[0] && ids[1]);
	return NULL;
}

TEST(threads_of_two_processes_have_different_ids)
{
	pid_t children[2];

	ids = shared_memory(2 * sizeof(*ids));
	for (int i = 0; i < 2; i++)
		children[i] = start_process_thread(publish_id, as_ptr(i));
	for (int i = 0; i < 2; i++)
		CHECK_OK(wait_child(children[i]));
	CHECK_NE(ids[0], ids[1]);
}

/* CPU time */

#define WORK (40 * MSEC)

static int64_t own_usage(void)
{
	struct rusage usage;

	CHECK_SYS(getrusage(RUSAGE_THREAD, &usage));
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SEC +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static void *work(void *unused)
{
	SPIN_UNTIL(clock_ns(CLOCK_THREAD_CPUTIME_ID) >= WORK);
	nap();
	CHECK_GE(own_usage(), WORK / 2);
	return NULL;
}

static void *compare_usage_with_clock(void *unused)
{
	int64_t usage = own_usage();

	CHECK_LE(usage, clock_ns(CLOCK_THREAD_CPUTIME_ID) + WORK / 2);
	return NULL;
}

TEST(a_threads_usage_is_its_own)
{
	struct idlers *idlers = start_idlers(CROWD, compare_usage_with_clock);

	in_thread(work, NULL);
	dismiss(idlers);
}

THREAD_TEST(a_timer_can_run_on_a_threads_cpu_clock)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
	int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	timer_t timer;

	catch_signal();
	event._sigev_un._tid = gettid();
	CHECK_SYS(timer_create(cpu_clock_of(gettid()), &event, &timer));
	CHECK_SYS(timer_settime(timer, 0, &(struct itimerspec){ .it_value = *span(BRIEF) }, NULL));
	SPIN_UNTIL(handler_id);
	expect_signal(gettid(), SI_TIMER);
	CHECK_GE(clock_ns(CLOCK_THREAD_CPUTIME_ID) - before, BRIEF);
}

/* Futexes that hold their owner's id */

static atomic_int word;
static int guarded;

static long futex_pi(int operation, const struct timespec *deadline)
{
	return syscall(SYS_futex, &word, operation | FUTEX_PRIVATE_FLAG, 0, deadline);
}

/*
 * Linux may write the id of the real thread, which differs from what gettid() gives a pthread that
 * began as a task.
 */
static void expect_to_own_word(void)
{
	pid_t owner = word & FUTEX_TID_MASK;

	CHECK_EQ(owner, as_tasks() && owner < FIRST_TASK_ID ? real_thread() : gettid());
}

static void lock_pi(void)
{
	if (!atomic_compare_exchange_strong(&word, &(int){ 0 }, gettid()))
		CHECK_SYS(futex_pi(FUTEX_LOCK_PI, NULL));
	expect_to_own_word();
}

static void unlock_pi(void)
{
	if (!atomic_compare_exchange_strong(&word, &(int){ gettid() }, 0))
		CHECK_SYS(futex_pi(FUTEX_UNLOCK_PI, NULL));
}

static void *count_under_lock(void *unused)
{
	for (int i = 0; i < 5; i++) {
		int seen;

		lock_pi();
		seen = guarded;
		usleep(100);
		guarded = seen + 1;
		unlock_pi();
	}
	return NULL;
}

TEST(a_raw_inheriting_futex_excludes_and_holds_its_owners_id)
{
	pthread_t threads[CROWD];

	start_crowd(threads, count_under_lock);
	count_under_lock(NULL);
	finish_crowd(threads);
	CHECK_EQ(guarded, 5 * (CROWD + 1));
	CHECK_EQ(word, 0);
}

static void *fail_to_take(void *unused)
{
	CHECK_FAILS(futex_pi(FUTEX_TRYLOCK_PI, NULL), EAGAIN);
	CHECK_FAILS(futex_pi(FUTEX_UNLOCK_PI, NULL), EPERM);
	CHECK_TIMES_OUT(CLOCK_REALTIME, futex_pi(FUTEX_LOCK_PI, deadline), -1);
	CHECK_EQ(errno, ETIMEDOUT);
	return NULL;
}

THREAD_TEST(a_raw_inheriting_futex_knows_its_owner)
{
	lock_pi();
	CHECK_FAILS(futex_pi(FUTEX_LOCK_PI, NULL), EDEADLK);
	in_thread(fail_to_take, NULL);
	unlock_pi();
	CHECK_SYS(futex_pi(FUTEX_TRYLOCK_PI, NULL));
	expect_to_own_word();
}

TEST_HARNESS_MAIN
