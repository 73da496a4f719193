// SPDX-License-Identifier: GPL-2.0-only
/* How a daemon gives up its rights. No kernel thread may keep them, and pthreads stay tasks. */
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "kernel_threads.h"

/* What the later steps of a daemon need. */
#define KEPT (1 << CAP_SETUID | 1 << CAP_SETGID | 1 << CAP_SYS_CHROOT)

struct creds {
	unsigned long long permitted, effective, no_new_privs, filters;
	char users[64], groups[64];
	ino_t root;
};

static const char *field(const struct text *status, const char *name)
{
	const char *line = strstr(status->bytes, name);

	return line ? line + strlen(name) : "0";
}

/* Gives false if the thread has ended. */
static bool read_creds(pid_t tid, struct creds *creds)
{
	struct text status;
	struct stat root;
	char path[64];

	snprintf(path, sizeof(path), "self/task/%d/root", tid);
	if (!read_thread_file(tid, "status", &status))
		return false;
	if (fstatat(proc_folder(), path, &root, 0)) {
		CHECK(errno == ENOENT || errno == ESRCH || errno == EACCES);
		return false;
	}
	creds->root = root.st_ino;
	creds->permitted = strtoull(field(&status, "CapPrm:"), NULL, 16);
	creds->effective = strtoull(field(&status, "CapEff:"), NULL, 16);
	creds->no_new_privs = atoi(field(&status, "NoNewPrivs:"));
	creds->filters = atoi(field(&status, "Seccomp_filters:"));
	CHECK_EQ(sscanf(field(&status, "Uid:"), "%63[^\n]", creds->users), 1);
	CHECK_EQ(sscanf(field(&status, "Gid:"), "%63[^\n]", creds->groups), 1);
	return true;
}

static struct creds mains;

static bool has_no_more_than_main(pid_t tid)
{
	struct creds own;

	return !read_creds(tid, &own) ||
	       (!(own.permitted & ~mains.permitted) && !(own.effective & ~mains.effective) &&
		own.no_new_privs >= mains.no_new_privs && own.filters >= mains.filters &&
		!strcmp(own.users, mains.users) && !strcmp(own.groups, mains.groups) &&
		own.root == mains.root);
}

/* This may have to wait, since /proc lists a thread for a moment after its join. */
static void expect_no_thread_has_more(void)
{
	CHECK(read_creds(getpid(), &mains));
	AWAIT(every_thread(has_no_more_than_main));
}

static struct __user_cap_data_struct capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];

	CHECK_SYS(syscall(SYS_capget, &header, sets));
	return sets[0];
}

static void keep_only(uint32_t kept)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { kept, kept, 0 } };

	CHECK_SYS(syscall(SYS_capset, &header, sets));
}

static void forbid(int call, uint32_t action, int flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { 4, code };

	CHECK_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

/* No runtime has a use for this call. */
static void filter(int flags)
{
	forbid(SYS_syncfs, SECCOMP_RET_ERRNO | EDOM, flags);
}

static void *is_filtered(void *unused)
{
	return as_ptr(syncfs(-1) && errno == EDOM);
}

static bool main_is_filtered;

static void *compare_with_main(void *unused)
{
	struct stat root;

	CHECK_EQ(capabilities().permitted, (uint32_t)mains.permitted);
	CHECK_EQ(capabilities().effective, (uint32_t)mains.effective);
	CHECK_EQ(geteuid(), atoi(mains.users));
	CHECK_EQ(getegid(), atoi(mains.groups));
	CHECK_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), mains.no_new_privs);
	CHECK_EQ(is_filtered(NULL), main_is_filtered);
	CHECK_SYS(stat("/", &root));
	CHECK_EQ(root.st_ino, mains.root);
	CHECK_EQ(gettid() >= FIRST_TASK_ID, as_tasks());
	return NULL;
}

static void expect_tasks_like_main(void)
{
	struct idlers *idlers = start_idlers(FEW_THREADS + 4, compare_with_main);

	main_is_filtered = is_filtered(NULL);
	expect_few_threads();
	expect_no_thread_has_more();
	dismiss(idlers);
}

/* The steps of a daemon */

static void step_pthread(void)
{
	in_thread(give_back, NULL);
}

static void step_setuid(void)
{
	CHECK_SYS(setgroups(0, NULL));
	CHECK_SYS(setgid(NOBODY));
	CHECK_SYS(setuid(NOBODY));
}

static void step_keepcaps(void)
{
	CHECK_SYS(prctl(PR_SET_KEEPCAPS, 1));
}

static void step_capset(void)
{
	keep_only(KEPT);
}

/* A folder that is removed is empty, and leaves nothing to clean up. */
static void step_chroot(void)
{
	char path[] = "/dev/shm/kloom-root-XXXXXX";

	CHECK(mkdtemp(path));
	CHECK_SYS(chdir(path));
	CHECK_SYS(rmdir(path));
	CHECK_SYS(chroot("."));
}

static void step_fork(void)
{
	pid_t child = CHECK_SYS(fork());

	if (child)
		_exit(wait_child(child) ? 1 : 0);
}

static void step_seccomp(void)
{
	filter(0);
}

static void step_tsync(void)
{
	filter(SECCOMP_FILTER_FLAG_TSYNC);
}

static void run_steps(void (*const steps[])(void))
{
	bool has_had_threads = false;

	proc_folder();
	for (; *steps; steps++) {
		(*steps)();
		has_had_threads |= *steps == step_pthread;
		if (!has_had_threads)
			CHECK_EQ(kernel_threads(), 1);
		expect_no_thread_has_more();
	}
	expect_tasks_like_main();
}

#define DAEMON(name, ...)                                            \
	TEST(name)                                                   \
	{                                                            \
		void (*const steps[])(void) = { __VA_ARGS__, NULL }; \
                                                                     \
		NEEDS_ROOT();                                        \
		run_steps(steps);                                    \
	}

DAEMON(setuid_then_fork, step_setuid, step_fork)
DAEMON(chroot_then_setuid, step_chroot, step_setuid)
DAEMON(setuid_then_capset_and_a_filter, step_keepcaps, step_setuid, step_capset, step_seccomp)
DAEMON(everything_before_any_pthread, step_tsync, step_capset, step_chroot, step_fork, step_setuid,
       step_fork)
DAEMON(a_pthread_then_setuid, step_pthread, step_setuid)
DAEMON(a_pthread_then_capset, step_pthread, step_capset)
DAEMON(a_pthread_then_a_filter, step_pthread, step_seccomp)
DAEMON(a_pthread_then_a_filter_for_all, step_pthread, step_tsync)
DAEMON(a_pthread_then_setuid_that_keeps_capabilities, step_pthread, step_keepcaps, step_setuid,
       step_capset)
DAEMON(a_pthread_then_chroot_setuid_and_fork, step_pthread, step_chroot, step_setuid, step_fork)
DAEMON(a_pthread_between_all_steps, step_pthread, step_fork, step_pthread, step_capset,
       step_pthread, step_seccomp, step_pthread, step_chroot, step_pthread, step_tsync,
       step_pthread, step_setuid, step_pthread, step_fork)

/* With no pthread yet */

TEST(there_is_one_thread_until_the_first_pthread)
{
	CHECK_EQ(kernel_threads(), 1);
	handle(SIGUSR1, note_signal, 0);
	CHECK_OK(raise(SIGUSR1));
	nap();
	CHECK_OK(wait_child(start_process_thread(give_back, NULL)));
	CHECK_EQ(kernel_threads(), 1);
}

TEST(a_capability_that_was_kept_across_setuid_can_be_used)
{
	NEEDS_ROOT();
	step_keepcaps();
	CHECK_SYS(setuid(NOBODY));
	keep_only(1 << CAP_SETGID);
	CHECK_SYS(setgid(NOBODY));
	expect_tasks_like_main();
}

/* User namespaces are only for a process with one thread. */

static void *enter_user_namespace(void *unused)
{
	return as_ptr(!!unshare(CLONE_NEWUSER));
}

#define NEEDS_USER_NAMESPACES() \
	NEEDS(!wait_child(start_process(enter_user_namespace, NULL)), "needs user namespaces")

TEST(a_user_namespace_can_be_made_after_setuid)
{
	NEEDS_ROOT();
	NEEDS_USER_NAMESPACES();
	step_setuid();
	/*
	 * A system may refuse with EPERM to all but root. A second thread would give EINVAL
	 * instead.
	 */
	CHECK(!unshare(CLONE_NEWUSER) || errno == EPERM);
}

TEST(a_user_namespace_can_be_made_once_all_pthreads_were_joined)
{
	struct idlers *idlers;

	NEEDS_USER_NAMESPACES();
	idlers = start_idlers(CROWD, give_back);
	CHECK_FAILS(unshare(CLONE_NEWUSER), EINVAL);
	dismiss(idlers);
	/* Even on threads, the last one is counted for a moment after its join. */
	AWAIT(!unshare(CLONE_NEWUSER));
	CHECK_EQ(in_thread(give_back, &idlers), &idlers);
}

/* With pthreads that wait */

static void *is_nobody(void *unused)
{
	return as_ptr(getuid() == NOBODY && geteuid() == NOBODY && !capabilities().permitted);
}

TEST(setuid_reaches_two_thousand_waiters)
{
	struct idlers *idlers;

	NEEDS_ROOT();
	idlers = start_idlers(2000, is_nobody);
	CHECK_SYS(setuid(NOBODY));
	expect_few_threads();
	/*
	 * Natively this check would be slow, and adds nothing: each idler reports its own user
	 * below.
	 */
	if (as_tasks())
		expect_no_thread_has_more();
	CHECK_EQ(dismiss(idlers), 2000);
}

static atomic_int stop;

static void *create_until_stopped(void *unused)
{
	while (!stop)
		in_thread(give_back, NULL);
	return in_thread(is_nobody, NULL);
}

static void *switch_users(void *unused)
{
	for (int i = 0; i < 5; i++) {
		CHECK_SYS(seteuid(NOBODY));
		CHECK_SYS(seteuid(0));
	}
	step_setuid();
	return NULL;
}

TEST(setuid_in_a_thread_misses_none_that_is_being_created)
{
	pthread_t creators[2];

	NEEDS_ROOT();
	for (int i = 0; i < 2; i++)
		creators[i] = start_thread(create_until_stopped, NULL);
	in_thread(switch_users, NULL);
	stop = 1;
	for (int i = 0; i < 2; i++)
		CHECK(join_thread(creators[i]));
	expect_tasks_like_main();
}

static void *has_capabilities(void *unused)
{
	return as_ptr(!!capabilities().effective);
}

TEST(capset_in_main_spares_older_threads_and_binds_newer_ones)
{
	struct idlers *older, *newer;

	NEEDS_ROOT();
	older = start_idlers(CROWD, has_capabilities);
	keep_only(0);
	newer = start_idlers(CROWD, has_capabilities);
	CHECK_EQ(dismiss(older), CROWD);
	CHECK_EQ(dismiss(newer), 0);
	expect_no_thread_has_more();
}

TEST(a_filter_in_main_spares_older_threads_and_binds_newer_ones)
{
	struct idlers *older = start_idlers(CROWD, is_filtered), *newer;

	filter(0);
	newer = start_idlers(CROWD, is_filtered);
	CHECK_EQ(dismiss(older), 0);
	CHECK_EQ(dismiss(newer), CROWD);
	expect_no_thread_has_more();
}

static void *filter_itself(void *flags)
{
	filter((intptr_t)flags);
	nap();
	CHECK(is_filtered(NULL));
	return in_thread(is_filtered, NULL);
}

TEST(a_filter_in_a_thread_binds_only_it_and_its_children)
{
	struct idlers *others = start_idlers(CROWD, is_filtered);

	CHECK(in_thread(filter_itself, NULL));
	CHECK_EQ(dismiss(others), 0);
	CHECK(!is_filtered(NULL));
	CHECK(!in_thread(is_filtered, NULL));
}

TEST(a_filter_for_all_from_a_thread_binds_those_that_wait)
{
	struct idlers *others = start_idlers(CROWD, is_filtered);

	CHECK(in_thread(filter_itself, as_ptr(SECCOMP_FILTER_FLAG_TSYNC)));
	CHECK(is_filtered(NULL));
	expect_no_thread_has_more();
	CHECK_EQ(dismiss(others), CROWD);
}

/* Filters that forbid a call which the program does not make, and a runtime may */

static void *sleep_and_create(void *unused)
{
	CHECK_SYS(usleep(1000));
	return in_thread(give_back, as_ptr(1));
}

TEST(pthreads_work_under_a_filter_that_kills_for_ioctl)
{
	forbid(SYS_ioctl, SECCOMP_RET_KILL_PROCESS, 0);
	CHECK_EQ(dismiss(start_idlers(CROWD, sleep_and_create)), CROWD);
}

static void forbid_ioctl_under_waiters(uint32_t action, int flags)
{
	struct idlers *idlers = start_idlers(CROWD, sleep_and_create);

	forbid(SYS_ioctl, action, flags);
	CHECK_EQ(dismiss(idlers), CROWD);
	CHECK(in_thread(sleep_and_create, NULL));
}

TEST(waiters_outlast_a_filter_for_all_that_refuses_ioctl)
{
	forbid_ioctl_under_waiters(SECCOMP_RET_ERRNO | EPERM, SECCOMP_FILTER_FLAG_TSYNC);
}

TEST(waiters_outlast_a_filter_for_all_that_kills_for_ioctl)
{
	forbid_ioctl_under_waiters(SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
}

TEST(waiters_outlast_a_filter_in_main_that_kills_for_ioctl)
{
	forbid_ioctl_under_waiters(SECCOMP_RET_KILL_PROCESS, 0);
}

/* Docker's filter refuses clone3() in this way, and glibc then uses clone(). */
TEST(pthreads_are_tasks_under_a_filter_without_clone3)
{
	forbid(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS, 0);
	expect_tasks_like_main();
}

TEST_HARNESS_MAIN
