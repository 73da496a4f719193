// SPDX-License-Identifier: GPL-2.0-only
/*
 * The system calls that the module intercepts. They name only the program's own threads and files.
 */
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/personality.h>
#include <sys/uio.h>

#include "fuzz.h"

#define NR_WORDS 4
#define NR_FUTEX_WAKE 454
#define SIGSET_SIZE 8

static uint32_t private_words[NR_WORDS], *shared_words;

static uint32_t *pick_word(void)
{
	if (one_in(16))
		return (uint32_t *)(pick_buffer() & (one_in(4) ? ~0UL : ~3UL));
	return (one_in(8) ? shared_words : private_words) + below(one_in(2) ? 1 : NR_WORDS);
}

static struct timespec *pick_time_from(struct timespec *time, int64_t start)
{
	int64_t end = start + ONE_OF(0, USEC, 100 * USEC, 500 * USEC, 2 * MSEC) * slowdown();

	*time = (struct timespec){ end / SEC, end % SEC };
	if (one_in(20))
		*time = (struct timespec){ ONE_OF(-1, 0, INT64_MAX), ONE_OF(-1, 0, SEC) };
	return one_in(6) ? NULL : time;
}

#define DURATION() pick_time_from(&(struct timespec){ 0 }, 0)
#define DEADLINE(clock) pick_time_from(&(struct timespec){ 0 }, clock_ns(clock))

static const uint64_t *pick_mask(void)
{
	static const uint64_t masks[] = { 0, 1 << (SIGCHLD - 1), ~(UINT64_C(1) << (SIGWINCH - 1)) };

	return one_in(3) ? NULL : &masks[below(ARRAY_SIZE(masks))];
}

static int pick_futex_flags(void)
{
	return one_in(5) ? 0 : FUTEX_PRIVATE_FLAG;
}

static void wait_on_word(void)
{
	int flags = pick_futex_flags(), bits = (int)ONE_OF(-1, -1, 1, 2, 0);
	uint32_t value = ONE_OF(0, 0, 0, 0, 1, FUTEX_WAITERS);

	private_words[below(NR_WORDS)] = 0;
	if (one_in(2))
		CALL(futex, pick_word(), FUTEX_WAIT | flags, value, DURATION());
	else if (one_in(2))
		CALL(futex, pick_word(), FUTEX_WAIT_BITSET | flags, value,
		     DEADLINE(CLOCK_MONOTONIC), 0, bits);
	else if (!one_in(4))
		CALL(futex, pick_word(), FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME | flags, value,
		     DEADLINE(CLOCK_REALTIME), 0, bits);
	else
		CALL(futex_waitv,
		     (&(struct futex_waitv){ value, (uintptr_t)pick_word(), FUTEX_32 | flags, 0 }),
		     1, 0, DEADLINE(CLOCK_MONOTONIC), CLOCK_MONOTONIC);
}

static void wake_word(void)
{
	int command = (int)ONE_OF(FUTEX_WAKE, FUTEX_WAKE, FUTEX_WAKE_BITSET, FUTEX_REQUEUE,
				  FUTEX_CMP_REQUEUE, FUTEX_WAKE_OP, FUTEX_FD, 99);
	long count = ONE_OF(0, 1, 1, 2, INT_MAX, -1), last = ONE_OF(0, 0, 1, -1);

	if (command == FUTEX_WAKE_OP)
		last = below(16) << 28 | below(7) << 24 | below(3) << 12 | below(3);
	if (one_in(10))
		make_call(NR_FUTEX_WAKE, (long[6]){ (long)pick_word(), last, count,
						    FUTEX_32 | pick_futex_flags() });
	else
		CALL(futex, pick_word(), command | pick_futex_flags(), count,
		     ONE_OF(0, 1, INT_MAX, -1), pick_word(), last);
}

/* No signal ends a wait for such a lock, so each has a deadline. */
static void use_word_with_owner(void)
{
	int command = (int)ONE_OF(FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_TRYLOCK_PI, FUTEX_UNLOCK_PI,
				  FUTEX_WAIT_REQUEUE_PI, FUTEX_CMP_REQUEUE_PI);
	int64_t end = clock_ns(command == FUTEX_LOCK_PI ? CLOCK_REALTIME : CLOCK_MONOTONIC) +
		      MSEC * slowdown();
	struct timespec deadline = { end / SEC, end % SEC };
	uint32_t *lock = &private_words[NR_WORDS - 1];

	*lock = (one_in(2) ? gettid() : pick_thread()) | (one_in(4) ? FUTEX_WAITERS : 0);
	if (command == FUTEX_WAIT_REQUEUE_PI)
		CALL(futex, pick_word(), command | pick_futex_flags(), 0, &deadline, lock);
	else if (command == FUTEX_CMP_REQUEUE_PI)
		CALL(futex, pick_word(), command | pick_futex_flags(), 1, 1, lock, 0);
	else
		CALL(futex, lock, command | pick_futex_flags(), 0, &deadline);
}

/* The files start out with O_NONBLOCK, and the module leaves calls on those to Linux. */
static int pick_blocking_file(void)
{
	struct timeval limit = { .tv_usec = ONE_OF(0, 500) * slowdown() % 1000000 };
	int fd = pick_file();

	if (!one_in(4))
		fcntl(fd, F_SETFL, 0);
	if (one_in(3))
		setsockopt(fd, SOL_SOCKET, one_in(2) ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
			   sizeof(limit));
	return fd;
}

static void move_bytes(void)
{
	struct iovec parts[2] = { { (void *)pick_buffer(), ONE_OF(0, 1, 8, 8, 3000, 70000) },
				  { (void *)pick_buffer(), ONE_OF(0, 1, 8, 70000, -1) } };
	struct mmsghdr message = { .msg_hdr = { .msg_iov = parts, .msg_iovlen = 1 + below(2) } };
	long flags = ONE_OF(0, 0, 0, MSG_WAITALL, MSG_PEEK, MSG_DONTWAIT, MSG_OOB, MSG_MORE);
	int fd = pick_blocking_file();

	switch (below(9)) {
	case 0 ... 2:
		make_call(one_in(2) ? SYS_read : SYS_write,
			  (long[6]){ fd, (long)parts->iov_base, (long)parts->iov_len });
		break;
	case 3:
		make_call(one_in(2) ? SYS_readv : SYS_writev,
			  (long[6]){ fd, (long)parts, ONE_OF(0, 1, 2, 2, -1) });
		break;
	case 4 ... 5:
		make_call(one_in(2) ? SYS_recvfrom : SYS_sendto,
			  (long[6]){ fd, (long)parts->iov_base, (long)parts->iov_len, flags });
		break;
	case 6 ... 7:
		make_call(one_in(2) ? SYS_recvmsg : SYS_sendmsg,
			  (long[6]){ fd, (long)&message, flags });
		break;
	default:
		CALL(recvmmsg, fd, &message, 1, one_in(2) ? MSG_WAITFORONE : flags, DURATION());
	}
}

static void use_storage(void)
{
	struct iovec parts[2] = { { (void *)(pick_buffer() & -512),
				    ONE_OF(0, 1, 512, 4096, 65536) },
				  { (void *)(pick_buffer() & -512), ONE_OF(0, 512, 8192, -1) } };
	int fd = pick_storage();

	if (one_in(4))
		make_call(ONE_OF(SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev),
			  (long[6]){ fd, (long)parts, ONE_OF(0, 1, 2, 2, -1), pick_offset() });
	else
		make_call(ONE_OF(SYS_read, SYS_write, SYS_pread64, SYS_pread64, SYS_pwrite64,
				 SYS_fsync, SYS_fdatasync),
			  (long[6]){ fd, (long)parts->iov_base, (long)parts->iov_len,
				     pick_offset() });
}

static void poll_files(void)
{
	struct pollfd fds[20];
	long count = ONE_OF(0, 1, 1, 2, 4, ARRAY_SIZE(fds));

	for (long i = 0; i < count; i++)
		fds[i] = (struct pollfd){ pick_file(), (short)ONE_OF(POLLIN, POLLPRI, POLLOUT, 0),
					  0 };
#ifdef SYS_poll
	if (one_in(2)) {
		CALL(poll, fds, count, ONE_OF(-1, 0, 1, slowdown()));
		return;
	}
#endif
	CALL(ppoll, one_in(20) ? pick_buffer() : (uintptr_t)fds, count, DURATION(), pick_mask(),
	     SIGSET_SIZE);
}

static void select_files(void)
{
	long limit = ONE_OF(0, FIRST_FILE + 1, FIRST_FILE + NR_FILES, FD_SETSIZE, -1);
	fd_set sets[3] = { 0 };

	for (unsigned int count = below(4); count; count--)
		FD_SET(FIRST_FILE + below(NR_FILES), &sets[ONE_OF(0, 0, 0, 1, 2)]);
#ifdef SYS_select
	if (one_in(2)) {
		CALL(select, limit, &sets[0], &sets[1], NULL,
		     (&(struct timeval){ 0, ONE_OF(0, 500, -1) * slowdown() }));
		return;
	}
#endif
	CALL(pselect6, limit, &sets[0], one_in(20) ? pick_buffer() : 0, &sets[2], DURATION(),
	     ((long[]){ (long)pick_mask(), SIGSET_SIZE }));
}

static void use_epoll(void)
{
	struct epoll_event event = { .events =
					     ONE_OF(EPOLLIN, EPOLLIN, EPOLLOUT | EPOLLONESHOT,
						    EPOLLIN | EPOLLET, EPOLLIN | EPOLLEXCLUSIVE) };
	int epoll = one_in(8) ? pick_file() : SHARED_EPOLL;

	if (one_in(3))
		CALL(epoll_ctl, epoll, ONE_OF(EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL),
		     pick_file(), &event);
	else if (one_in(2))
		CALL(epoll_pwait, epoll, pick_buffer(), ONE_OF(0, 1, 8, 8),
		     ONE_OF(-1, 0, 1, slowdown()), pick_mask(), SIGSET_SIZE);
	else
		CALL(epoll_pwait2, epoll, &event, 1, DURATION(), pick_mask(), SIGSET_SIZE);
}

static void replace_file(int slot, long fd)
{
	if (fd >= 0) {
		dup3((int)fd, slot, 0);
		close((int)fd);
	}
}

static void open_meeting_points(void)
{
	int listener = socket(one_in(3) ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in loopback = loopback_at(0);

	/* With only its family, a Unix socket gets a name of the kernel's choice. */
	if (!bind(listener, (struct sockaddr *)&loopback, sizeof(loopback)) ||
	    !bind(listener, &(struct sockaddr){ .sa_family = AF_UNIX }, sizeof(sa_family_t)))
		listen(listener, (int)below(2));
	replace_file(SHARED_LISTENER, listener);
	replace_file(SHARED_EPOLL, epoll_create1(0));
}

static void accept_or_connect(void)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	int slot = FIRST_FILE + (int)below(NR_FILES);

	if (one_in(2)) {
		replace_file(slot, CALL(accept4, one_in(4) ? pick_blocking_file() : SHARED_LISTENER,
					one_in(2) ? pick_buffer() : 0, &size, ONE_OF(0, 0, 0, -1)));
	} else if (!getsockname(SHARED_LISTENER, (struct sockaddr *)&address, &size)) {
		replace_file(slot, socket(address.ss_family, SOCK_STREAM, 0));
		CALL(connect, slot, &address, size);
	}
}

static void sleep_somehow(void)
{
	clockid_t clock = (clockid_t)ONE_OF(CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME);

	switch (below(8)) {
	case 0 ... 1:
		CALL(nanosleep, DURATION(), pick_buffer());
		break;
	case 2:
		CALL(clock_nanosleep, clock, 0, DURATION(), pick_buffer());
		break;
	case 3:
		CALL(clock_nanosleep, clock, TIMER_ABSTIME, DEADLINE(clock));
		break;
	case 4:
		CALL(rt_sigsuspend, pick_mask(), SIGSET_SIZE);
		break;
	case 5:
		CALL(rt_sigtimedwait, pick_mask(), pick_buffer(), DURATION(), SIGSET_SIZE);
		break;
	default:
		CALL(sched_yield, 0);
	}
}

static void sleep_in_handler(int signal)
{
	int error = errno;

	(void)signal;
	if (!role.serves_native_tasks)
		syscall(SYS_nanosleep, &(struct timespec){ 0, USEC }, NULL);
	errno = error;
}

static void set_handler(int signal, void (*handler)(int))
{
	sigaction(signal,
		  &(struct sigaction){ .sa_handler = handler,
				       .sa_flags = SA_ONSTACK | (one_in(2) ? SA_RESTART : 0) },
		  NULL);
}

static void use_signals(void)
{
	int signal = (int)ONE_OF(SIGWINCH, SIGCHLD, SIGCHLD, QUEUED_SIGNAL, QUEUED_SIGNAL, 0, 99);
	siginfo_t info = { .si_code = (int)ONE_OF(SI_QUEUE, SI_QUEUE, SI_USER) };

	switch (below(8)) {
	case 0 ... 2:
		CALL(tgkill, getpid(), pick_thread(), one_in(40) ? SIGSTOP : signal);
		break;
	case 3:
		CALL(rt_tgsigqueueinfo, getpid(), pick_thread(), signal, &info);
		break;
	case 4:
		CALL(kill, getpid(), one_in(10) ? SIGSTOP : signal);
		break;
	case 5:
		set_handler(one_in(2) ? SIGCHLD : QUEUED_SIGNAL,
			    one_in(3) ? SIG_IGN : sleep_in_handler);
		break;
	default:
		CALL(rt_sigprocmask, SIG_SETMASK, pick_mask(), NULL, SIGSET_SIZE);
	}
}

static clockid_t clock_of(pid_t thread)
{
	const unsigned int of_thread = 4;

	return (clockid_t)(~(unsigned int)thread << 3 | of_thread | below(4));
}

static void ask_of_thread(void)
{
	pid_t id = one_in(4) ? 0 : pick_thread();
	long name;

	switch (below(7)) {
	case 0:
		CALL(clock_gettime, clock_of(id), pick_buffer());
		CALL(clock_getres, clock_of(id), pick_buffer());
		break;
	case 1:
		CALL(getrusage, RUSAGE_THREAD, pick_buffer());
		CALL(tkill, id, 0);
		break;
	case 2:
		CALL(sched_getaffinity, id, sizeof(cpu_set_t), pick_buffer());
		CALL(getpriority, PRIO_PROCESS, id);
		break;
	case 3:
		CALL(prctl, PR_SET_NAME, pick_buffer());
		break;
	default:
		name = CALL(openat, AT_FDCWD, FORMAT("/proc/self/task/%d/comm", id), O_RDWR);
		CALL(write, name, pick_buffer(), below(20));
		CALL(read, name, pick_buffer(), below(20));
		replace_file(FIRST_FILE + NR_FILES - 1, name);
	}
}

/* Each of these calls names a pthread, and may cause that pthread to get a thread of its own. */
static void tie_thread(void)
{
	pid_t id = one_in(3) ? 0 : pick_thread();
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGWINCH };
	int timer;

	event._sigev_un._tid = id;
	switch (below(8)) {
	case 0:
		CALL(setpriority, PRIO_PROCESS, id, below(2));
		break;
	case 1:
		CALL(sched_setscheduler, id, ONE_OF(SCHED_OTHER, SCHED_BATCH), &(int){ 0 });
		break;
	case 2:
		if (!CALL(timer_create, one_in(2) ? clock_of(id) : CLOCK_MONOTONIC, &event, &timer))
			CALL(timer_settime, timer, 0,
			     &(struct itimerspec){ .it_value.tv_nsec = MSEC });
		break;
	case 3:
		CALL(fcntl, pick_file(), F_SETOWN_EX, (&(struct f_owner_ex){ F_OWNER_TID, id }));
		break;
	case 4:
		CALL(faccessat, AT_FDCWD, FORMAT("/proc/self/task/%d/status", id), R_OK);
		break;
	case 5:
		CALL(capget,
		     (&(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, id }),
		     pick_buffer());
		break;
	case 6:
		CALL(personality, ONE_OF(PER_LINUX, PER_LINUX, ADDR_NO_RANDOMIZE));
		break;
	default:
		CALL(get_robust_list, id, pick_buffer(), pick_buffer());
	}
}

/* The robust list is a cycle that never comes back to its head, or starts at a random address. */
static void prepare_for_exit(void)
{
	static struct robust_list_head head;
	static struct robust_list entry = { &entry };

	head.list.next = one_in(3) ? (void *)pick_buffer() : &entry;
	head.futex_offset = (long)((uintptr_t)&private_words[NR_WORDS - 1] - (uintptr_t)&entry);
	if (one_in(2))
		CALL(set_robust_list, &head, sizeof(head));
	else
		CALL(set_tid_address, pick_word());
}

/* The saved user id stays root's, so the program can become root again. */
static void change_creds(void)
{
	if (one_in(2))
		CALL(setresuid, -1, ONE_OF(0, 0, NOBODY), -1);
	else if (one_in(2))
		CALL(setgid, ONE_OF(0, NOBODY));
	else
		CALL(prctl, ONE_OF(PR_SET_KEEPCAPS, PR_SET_NO_NEW_PRIVS), 1);
}

/*
 * The filter refuses one call. Its first four instructions are random and decide nothing: they only
 * exercise the module's reader of filters.
 */
static void install_filter(void)
{
	long refused = role.misbehaves ? ONE_OF(SYS_futex, SYS_exit, SYS_clone3) :
					 ONE_OF(SYS_getppid, SYS_getppid, SYS_clone3);
	struct sock_filter code[] = {
		[4] = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (one_in(2) ? ENOSYS : EAGAIN)),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	for (int i = 0; i < 4; i++) {
		code[i].code = ONE_OF(BPF_LD | BPF_ABS, BPF_LD | BPF_LEN, BPF_LDX | BPF_IMM, BPF_ST,
				      BPF_ALU | below(11) << 4, BPF_JMP | (1 + below(4)) << 4,
				      BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA);
		code[i].k = one_in(20) ? UINT32_MAX : 4 + 4 * below(3);
	}
	CALL(seccomp, SECCOMP_SET_MODE_FILTER, one_in(3) ? SECCOMP_FILTER_FLAG_TSYNC : 0,
	     (&(struct sock_fprog){ ARRAY_SIZE(code), one_in(20) ? NULL : code }));
}

void prepare_calls(void)
{
	shared_words = shared_memory(NR_WORDS * sizeof(*shared_words));
	set_handler(SIGCHLD, sleep_in_handler);
	set_handler(QUEUED_SIGNAL, sleep_in_handler);
	open_meeting_points();
}

const struct action call_actions[] = {
	{ 70, wait_on_word },	    { 80, wake_word },	   { 4, use_word_with_owner },
	{ 90, move_bytes },	    { 35, use_storage },   { 35, poll_files },
	{ 25, select_files },	    { 40, use_epoll },	   { 25, accept_or_connect },
	{ 3, open_meeting_points }, { 35, sleep_somehow }, { 70, use_signals },
	{ 25, ask_of_thread },	    { 8, tie_thread },	   { 4, prepare_for_exit },
	{ 6, change_creds },	    { 2, install_filter }, { 0, NULL },
};
