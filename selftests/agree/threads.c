// SPDX-License-Identifier: GPL-2.0-only
/* The steps with a thread's own state, with short-lived threads, and with processes. */
#include <fenv.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "agree.h"

/* Nothing sends these, so actors may block them as they like. */
static const int spare_signals[] = { SIGHUP, SIGURG, SIGWINCH };

/* What a program starts with must not depend on who started it. */
void reset_state(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIG_MESSAGE);
	sigaddset(&set, SIG_INTERRUPT);
	CHECK_OK(pthread_sigmask(SIG_SETMASK, &set, NULL));
	CHECK_SYS(prctl(PR_SET_NAME, "actor"));
}

struct state {
	char text[80];
};

static struct state own_state(void)
{
	char name[16] = "";
	struct state state;
	int blocked = 0;
	sigset_t set;

	CHECK_SYS(prctl(PR_GET_NAME, name));
	CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &set));
	CHECK(sigismember(&set, SIG_MESSAGE) && !sigismember(&set, SIG_NOISE));
	for (size_t i = 0; i < LENGTH(spare_signals); i++)
		blocked |= sigismember(&set, spare_signals[i]) << i;
	snprintf(state.text, sizeof(state.text), "name %s, mask %d, rounding %x, policy %d", name,
		 blocked, fegetround(), sched_getscheduler(0));
	return state;
}

void note_state(void)
{
	CHECK_EQ(gettid(), self->tid);
	note("left %s", own_state().text);
}

void play_state(struct step *step, int role)
{
	static const int modes[] = { FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };
	unsigned int choice = step->choices[1];
	char name[16];

	switch (step->choices[0] % 4) {
	case 0:
		snprintf(name, sizeof(name), "%u", choice);
		CHECK_OK(pthread_setname_np(pthread_self(), name));
		break;
	case 1:
		mask_signal(choice % 2 ? SIG_BLOCK : SIG_UNBLOCK, spare_signals[choice / 2 % 3]);
		break;
	case 2:
		CHECK_OK(fesetround(modes[choice % 4]));
		break;
	default:
		CHECK_SYS(sched_setscheduler(0, choice % 2 ? SCHED_BATCH : SCHED_OTHER,
					     &(struct sched_param){ 0 }));
	}
}

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;

static void count_up(void *counter)
{
	++*(atomic_int *)counter;
}

static void make_key(void)
{
	usleep(100);
	CHECK_OK(pthread_key_create(&key, count_up));
}

struct descendant {
	struct step *step;
	int generations;
};

/* Gives a digest of the state that the thread and its descendants inherited. */
static void *have_children(void *arg)
{
	const struct descendant *own = arg;
	struct descendant child = { own->step, own->generations - 1 };
	int count = own->generations ? 1 + own->step->choices[own->generations] % 2 : 0;
	struct state state = own_state();
	uintptr_t sum = digest(0, state.text, strlen(state.text));
	pthread_t children[2];

	CHECK_OK(pthread_once(&once, make_key));
	CHECK_OK(pthread_setspecific(key, &own->step->word));
	for (int i = 0; i < count; i++)
		children[i] = start_thread(have_children, &child);
	for (int i = 0; i < count; i++)
		sum += (uintptr_t)join_thread(children[i]);
	if (own->step->choices[3] % 2)
		pthread_exit(as_ptr(sum));
	return as_ptr(sum);
}

void play_family(struct step *step, int role)
{
	intptr_t sum = join_thread(
		start_thread(have_children, &(struct descendant){ step, step->choices[0] % 3 }));

	note("inherited %#jx, and ran %d destructors", (uintmax_t)sum, step->word);
}

static void wait_once(struct step *step)
{
	char byte;

	switch (step->choices[0] % 7) {
	case 0:
		CHECK_EQ(read(step->fds[0], &byte, 1), -1);
		break;
	case 1:
		poll(&(struct pollfd){ step->fds[0], POLLIN, 0 }, 1, -1);
		break;
	case 2:
		pthread_cond_wait(&step->condition, &step->lock.mutex);
		break;
	case 3:
		sleep(3600);
		break;
	case 4:
		pause();
		break;
	case 5:
		send(step->fds[1], step, sizeof(*step), 0);
		break;
	default:
		sched_yield();
		pthread_testcancel();
	}
}

static void unlock_and_count(void *arg)
{
	struct step *step = arg;

	step->word += pthread_mutex_unlock(&step->lock.mutex) ? 100 : 1;
}

static void *wait_until_cancelled(void *arg)
{
	struct step *step = arg;

	CHECK_OK(pthread_mutex_lock(&step->lock.mutex));
	pthread_cleanup_push(unlock_and_count, step);
	if (step->choices[1] % 2) {
		CHECK_OK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL));
		usleep(300);
		step->word += 10;
		CHECK_OK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL));
	}
	for (;;)
		wait_once(step);
	pthread_cleanup_pop(0);
	return NULL;
}

static void *pause_for_good(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

/* At the first cancel glibc loads a library and sets a handler, which a fork may copy half done. */
void prepare_cancels(void)
{
	pthread_t thread = start_thread(pause_for_good, NULL);

	CHECK_OK(pthread_cancel(thread));
	join_thread(thread);
}

/* The cancel may come at any time from before the thread has run. */
void play_cancel(struct step *step, int role)
{
	pthread_t victim;
	intptr_t result;

	init_lock(&step->lock, CHECKED);
	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, step->fds));
	CHECK_SYS(setsockopt(step->fds[1], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int)));
	victim = start_thread(wait_until_cancelled, step);
	if (step->choices[2] % 2)
		usleep(step->choices[3] % 1000);
	dawdle();
	CHECK_OK(pthread_cancel(victim));
	result = join_thread(victim);
	note("gave %jd, and cleaned up with %d", (intmax_t)result, step->word);
	close(step->fds[0]);
	close(step->fds[1]);
}

/* The child runs a smaller program, and exits with a digest of that program's output. */
static __attribute__((noreturn)) void be_child(struct step *step)
{
	size_t size = 0;
	char *text = NULL;
	FILE *output = open_memstream(&text, &size);

	/* A stream of the parent's ends only when every copy of its descriptor is closed. */
	closefrom(STDERR_FILENO + 1);
	CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	CHECK(output);
	forget_signals();
	run_program(step->choices[0], true, output);
	CHECK_OK(fclose(output));
	_exit(2 + digest(0, text, size) % 251);
}

void play_fork(struct step *step, int role)
{
	pid_t child;
	int status;

	if (self->program->is_nested)
		return;
	child = CHECK_SYS(fork());
	if (!child)
		be_child(step);
	CHECK_EQ(waitpid(child, &status, 0), child);
	if (!WIFEXITED(status) || WEXITSTATUS(status) < 2)
		FAIL("the child failed with the status %#x", status);
	note("the child gave %d", WEXITSTATUS(status));
}
