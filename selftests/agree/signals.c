// SPDX-License-Identifier: GPL-2.0-only
/* The steps with signals and faults. */
#include <poll.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "agree.h"

static __thread volatile sig_atomic_t noises, broken_pipes, faults, message_code, message_value;
static __thread volatile sig_atomic_t has_message;
static __thread sigjmp_buf *volatile escape;

/* Some of these handlers wait, and all may nest in the others. */
static void on_signal(int signal, siginfo_t *info, void *context)
{
	int error = errno;

	if (signal == SIG_NOISE) {
		noises++;
		if (info->si_value.sival_int % 4 == 0)
			poll(NULL, 0, 1);
	} else if (signal == SIGPIPE) {
		broken_pipes++;
	} else if (signal == SIG_MESSAGE) {
		message_code = info->si_code;
		message_value = info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;
		has_message = 1;
	} else if (signal == SIGSEGV) {
		faults++;
		if (escape)
			siglongjmp(*escape, 1);
		CHECK_SYS(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE));
	}
	errno = error;
}

void catch_signals(void)
{
	const int signals[] = { SIG_NOISE, SIGPIPE, SIG_MESSAGE, SIG_INTERRUPT, SIGSEGV };
	struct sigaction action = { .sa_sigaction = on_signal };

	for (size_t i = 0; i < LENGTH(signals); i++) {
		action.sa_flags = SA_SIGINFO | (signals[i] == SIG_INTERRUPT ? 0 : SA_RESTART);
		CHECK_SYS(sigaction(signals[i], &action, NULL));
	}
}

void forget_signals(void)
{
	noises = 0;
}

/* Real-time signals queue, and the call that unblocks them delivers what is left. */
void note_noise(void)
{
	mask_signal(SIG_BLOCK, SIG_NOISE);
	mask_signal(SIG_UNBLOCK, SIG_NOISE);
	note("had %d noises", noises);
}

/* The noise reaches the other actors in whichever step they are. */
void play_noise(struct step *step, int role)
{
	struct program *program = self->program;

	if (!program->is_noisy)
		return;
	for (int i = 0; i < program->actor_count; i++) {
		if (step->choices[0] >> i & 1)
			CHECK_OK(pthread_sigqueue(
				program->actors[i].thread, SIG_NOISE,
				(union sigval){ .sival_int = step->choices[1] + i }));
		dawdle();
	}
	/* glibc signals every thread, whose handler repeats this call. */
	if (step->choices[2] % 4 == 0)
		CHECK_SYS(setegid(getegid()));
}

static void receive_message(int way)
{
	struct signalfd_siginfo record;
	sigset_t only, others;
	siginfo_t info;
	int fd;

	sigemptyset(&only);
	sigaddset(&only, SIG_MESSAGE);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &others));
	sigdelset(&others, SIG_MESSAGE);
	has_message = 0;
	if (way == 0) {
		CHECK_EQ(PATIENTLY(sigwaitinfo(&only, &info)), SIG_MESSAGE);
		on_signal(SIG_MESSAGE, &info, NULL);
	} else if (way == 1) {
		fd = CHECK_SYS(signalfd(-1, &only, 0));
		CHECK_EQ(read(fd, &record, sizeof(record)), sizeof(record));
		close(fd);
		message_code = record.ssi_code;
		message_value = record.ssi_int;
	} else {
		do
			CHECK_EQ(way == 2 ? sigsuspend(&others) : ppoll(NULL, 0, NULL, &others),
				 -1);
		while (!has_message && self->program->is_noisy);
		CHECK(has_message);
	}
	note("way %d gave the code %d and the value %d", way, message_code, message_value);
}

void play_message(struct step *step, int role)
{
	const struct actor *receiver = step->cast[1];
	union sigval value = { .sival_int = step->choices[1] };

	meet(step);
	dawdle();
	if (role)
		receive_message(step->choices[2] % 4);
	else if (step->choices[0] % 3 == 0)
		CHECK_OK(pthread_kill(receiver->thread, SIG_MESSAGE));
	else if (step->choices[0] % 3 == 1)
		CHECK_OK(pthread_sigqueue(receiver->thread, SIG_MESSAGE, value));
	else
		CHECK_SYS(tgkill(getpid(), receiver->tid, SIG_MESSAGE));
	/*
	 * pthread_kill() holds a lock of the receiver's. The receiver must not go on to fork
	 * meanwhile, since its child would get the lock still held.
	 */
	meet(step);
}

static int wait_for_good(struct step *step, int way)
{
	char byte;

	switch (way) {
	case 0:
		return read(step->fds[0], &byte, 1);
	case 1:
		return poll(&(struct pollfd){ step->fds[0], POLLIN, 0 }, 1, -1);
	case 2:
		return sem_wait(&step->lock.semaphore);
	default:
		return nanosleep(&(struct timespec){ .tv_sec = 3600 }, NULL);
	}
}

/* Signals come until one has found the other actor inside its wait. */
void play_interrupt(struct step *step, int role)
{
	int result, error;

	if (!role) {
		meet(step);
		for (; !step->word; usleep(300))
			CHECK_OK(pthread_kill(step->cast[1]->thread, SIG_INTERRUPT));
		meet(step);
		return;
	}
	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, step->fds));
	CHECK_SYS(sem_init(&step->lock.semaphore, 0, 0));
	mask_signal(SIG_UNBLOCK, SIG_INTERRUPT);
	meet(step);
	result = wait_for_good(step, step->choices[0] % 4);
	error = errno;
	step->word = 1;
	meet(step);
	/* This delivers the last signal, if that is still on its way. */
	mask_signal(SIG_UNBLOCK, SIG_INTERRUPT);
	mask_signal(SIG_BLOCK, SIG_INTERRUPT);
	note("gave %d with the error %d", result, error);
	close(step->fds[0]);
	close(step->fds[1]);
}

/*
 * A close would not break the connection, since a forked child may hold the descriptor too. So this
 * uses shutdown().
 */
void play_broken_pipe(struct step *step, int role)
{
	int flags = step->choices[0] % 2 ? MSG_NOSIGNAL : 0, before = broken_pipes;
	ssize_t result;

	if (!role) {
		CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, step->fds));
		CHECK_SYS(shutdown(step->fds[0], SHUT_RDWR));
	}
	meet(step);
	if (role) {
		result = send(step->fds[1], "x", 1, flags);
		note("gave %zd with the error %d and %d signals", result, errno,
		     broken_pipes - before);
	}
	meet(step);
	close(step->fds[role]);
}

void play_fault(struct step *step, int role)
{
	volatile char *page =
		CHECK_SYS(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	volatile bool stored = false;
	int before = faults;
	sigjmp_buf back = { 0 };

	escape = step->choices[0] % 2 ? &back : NULL;
	if (!sigsetjmp(back, 1)) {
		*page = 1;
		stored = true;
	}
	escape = NULL;
	note("%d faults, and %s", faults - before, stored ? "a store" : "a jump");
	munmap((void *)page, 1);
}
