// SPDX-License-Identifier: GPL-2.0-only
/* What Linux keeps for each thread stays with it, passes to its children and reaches no other. */
#include <linux/capability.h>
#include <linux/io_uring.h>
#include <linux/ioprio.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "kernel_threads.h"

/* A call that holds its kernel thread while it blocks, even in a task. */
static void *hold_a_thread(void *unused)
{
	sem_t *semaphore = shared_memory(sizeof(*semaphore));

	CHECK_SYS(sem_init(semaphore, 1, 0));
	CHECK_FAILS(sem_timedwait(semaphore, after(CLOCK_REALTIME, BRIEF)), ETIMEDOUT);
	return NULL;
}

/* Makes it likely that a task goes on on another kernel thread. */
static void change_places(void)
{
	pthread_t other = start_thread(hold_a_thread, NULL);

	usleep(500);
	CHECK_OK(pthread_detach(other));
}

static long (*get)(void);
static void (*change)(void);
static long usual, changed;
static atomic_int has_changed, have_looked;

static void *look(void *unused)
{
	return as_ptr(get());
}

static void *change_and_keep(void *unused)
{
	change();
	changed = get();
	CHECK_NE(changed, usual);
	has_changed = 1;
	do {
		change_places();
		CHECK_EQ(get(), changed);
	} while (!have_looked);
	CHECK_EQ(in_thread(look, NULL), changed);
	return NULL;
}

static void *stand_by(void *unused)
{
	AWAIT(has_changed);
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(get(), usual);
		change_places();
	}
	return NULL;
}

static void check_own(long (*getter)(void), void (*changer)(void))
{
	pthread_t bystanders[2], owner;

	get = getter;
	change = changer;
	usual = get();
	for (int i = 0; i < 2; i++)
		bystanders[i] = start_thread(stand_by, NULL);
	owner = start_thread(change_and_keep, NULL);
	for (int i = 0; i < 2; i++)
		join_thread(bystanders[i]);
	have_looked = 1;
	join_thread(owner);
	CHECK_EQ(get(), usual);
	CHECK_EQ(in_thread(look, NULL), usual);
}

#define OWN(name, needs, getter, changer)             \
	static long get_##name(void)                  \
	{                                             \
		return getter;                        \
	}                                             \
	static void change_##name(void)               \
	{                                             \
		CHECK_SYS(changer);                   \
	}                                             \
	TEST(name##_is_a_threads_own)                 \
	{                                             \
		needs;                                \
		check_own(get_##name, change_##name); \
	}

static long inode_of(const char *path)
{
	struct stat status;

	CHECK_SYS(stat(path, &status));
	return status.st_ino;
}

static long effective_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];

	CHECK_SYS(syscall(SYS_capget, &header, sets));
	return sets[0].effective;
}

static long drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[2] = { 0 };

	return syscall(SYS_capset, &header, none);
}

#define SPARE_FD 200

static int key;

#define NEEDS_KEY(rights) NEEDS((key = pkey_alloc(0, rights)) >= 0, "needs protection keys")

OWN(the_io_priority, , syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0),
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 7)))
OWN(the_nice_value, NEEDS(getpriority(PRIO_PROCESS, 0) < 19, "is as nice as can be"),
    syscall(SYS_getpriority, PRIO_PROCESS, 0),
    syscall(SYS_setpriority, PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1))
OWN(the_timer_slack, , prctl(PR_GET_TIMERSLACK), prctl(PR_SET_TIMERSLACK, 12345))
OWN(the_personality, , personality(0xffffffff), personality(UNAME26))
OWN(no_new_privs, NEEDS(!prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), "has it already"),
    prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
OWN(an_unshared_folder, , inode_of("."), unshare(CLONE_FS) ?: chdir("/proc"))
OWN(an_unshared_descriptor, , fcntl(SPARE_FD, F_GETFD),
    unshare(CLONE_FILES) ?: dup2(STDERR_FILENO, SPARE_FD))
OWN(the_fsuid, NEEDS_ROOT(), syscall(SYS_setfsuid, -1), syscall(SYS_setfsuid, NOBODY))
OWN(a_raw_user_id, NEEDS_ROOT(), geteuid(), syscall(SYS_setresuid, -1, NOBODY, -1))
OWN(a_capability, NEEDS_ROOT(), effective_capabilities(), drop_capabilities())
OWN(the_bounding_set, NEEDS_ROOT(), prctl(PR_CAPBSET_READ, CAP_CHOWN),
    prctl(PR_CAPBSET_DROP, CAP_CHOWN))
OWN(a_namespace, NEEDS_ROOT(), inode_of("/proc/thread-self/ns/uts"), unshare(CLONE_NEWUTS))
OWN(a_protection_key, NEEDS_KEY(PKEY_DISABLE_ACCESS), pkey_get(key), pkey_set(key, 0))

static void *store(void *page)
{
	*(volatile char *)page = 1;
	return as_ptr(pkey_get(key));
}

TEST(a_key_that_is_newer_than_the_first_thread_is_inherited)
{
	void *page = shared_memory(1);

	in_thread(give_back, NULL);
	NEEDS_KEY(0);
	CHECK_SYS(pkey_mprotect(page, 1, PROT_READ | PROT_WRITE, key));
	CHECK_EQ(in_thread(store, page), 0);
}

/* What is tied to the thread that made it */

static long secret = 42;

static void *be_traced(void *unused)
{
	CHECK_SYS(ptrace(PTRACE_TRACEME, 0, 0, 0));
	raise(SIGSTOP);
	return as_ptr(secret);
}

static void *be_attached_to(void *fd)
{
	char byte;

	CHECK_EQ(read((intptr_t)fd, &byte, 1), 1);
	return as_ptr(secret);
}

static void peek_and_poke(pid_t tracee)
{
	CHECK_EQ(waitpid(tracee, NULL, 0), tracee);
	for (int i = 0; i < 5; i++) {
		change_places();
		CHECK_EQ(ptrace(PTRACE_PEEKDATA, tracee, &secret, 0), secret);
	}
	CHECK_SYS(ptrace(PTRACE_POKEDATA, tracee, &secret, 7));
	CHECK_SYS(ptrace(PTRACE_DETACH, tracee, 0, 0));
}

THREAD_TEST(a_tracer_keeps_the_tracee_that_it_attached_to)
{
	pid_t child;
	int fds[2];

	unix_pair(fds);
	child = start_process(be_attached_to, as_ptr(fds[0]));
	CHECK_SYS(ptrace(PTRACE_ATTACH, child, 0, 0));
	peek_and_poke(child);
	put_byte(fds[1], 'x');
	CHECK_EQ(wait_child(child), 7);
}

THREAD_TEST(a_child_that_asks_for_it_is_traced_by_the_thread_that_forked)
{
	pid_t child = start_process(be_traced, NULL);

	peek_and_poke(child);
	CHECK_EQ(wait_child(child), 7);
}

static long make_ring(void)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SINGLE_ISSUER |
						   IORING_SETUP_DEFER_TASKRUN };

	return syscall(SYS_io_uring_setup, 4, &params);
}

static void *enter(void *ring)
{
	return as_ptr(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) < 0 ? errno : 0);
}

static void *keep_ring(void *unused)
{
	void *ring = as_ptr(make_ring());

	if ((intptr_t)ring < 0)
		return NULL;
	for (int i = 0; i < 5; i++) {
		change_places();
		CHECK_OK(enter(ring));
	}
	return &key;
}

TEST(a_ring_with_a_single_issuer_stays_with_it)
{
	NEEDS(in_thread(keep_ring, NULL), "needs io_uring");
}

static int helper_ready[2];

static void *die_with_parent(void *unused)
{
	CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	put_byte(helper_ready[1], 'x');
	sleep(case_seconds());
	return NULL;
}

/* In a task, this takes a kernel thread that ends when the pthread does. */
static void *take_a_thread_and_end(void *unused)
{
	make_ring();
	return as_ptr(wait_child(start_process(give_back, NULL)));
}

static void *keep_helper(void *unused)
{
	pid_t helper = start_process(die_with_parent, NULL);
	char byte;

	CHECK_EQ(read(helper_ready[0], &byte, 1), 1);
	for (int i = 0; i < 4; i++) {
		CHECK_OK(in_thread(take_a_thread_and_end, NULL));
		change_places();
	}
	CHECK_EQ(waitpid(helper, NULL, WNOHANG), 0);
	return as_ptr(helper);
}

TEST(the_death_signal_comes_when_the_thread_that_forked_ends)
{
	unix_pair(helper_ready);
	CHECK_EQ(wait_child((intptr_t)in_thread(keep_helper, NULL)), 128 + SIGKILL);
}

TEST_HARNESS_MAIN
