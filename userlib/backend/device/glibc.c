// SPDX-License-Identifier: MIT
/* The offsets come from the descriptions that glibc exports for debuggers, and are tried out. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/rseq.h>
#include <unistd.h>

#include "glibc.h"
#include "userlib/base/handler.h"
#include "userlib/base/linked.h"
#include "userlib/base/thread.h"

struct description {
	uint32_t bits, count, offset;
};

/* An entry in the table of keys. Keys are given out lowest first. */
struct key {
	uintptr_t changes; /* odd while it is in use */
	void (*destructor)(void *value);
};

/* Among the loader's variables. Debuggers are told where the first is. */
struct loader_tls {
	void *modules;
	size_t static_modules, static_used, static_optional;
	void *first_vector;
	uint64_t generation;
};

/* The kernel's struct sigaction. */
struct action {
	void (*handle)(int signal, siginfo_t *info, void *context);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static struct {
	uint32_t tid_offset, cancellation_offset;
	const struct key *keys;
	void (*destroy_thread_locals)(void);
	int refusal;
	struct action setxid;
} glibc;

_Atomic pid_t *kloom__glibc_tid(pthread_t thread)
{
	return (_Atomic pid_t *)(thread + glibc.tid_offset);
}

atomic_int *kloom__glibc_cancellation(pthread_t thread)
{
	return (atomic_int *)(thread + glibc.cancellation_offset);
}

void kloom__glibc_disown_rseq(char *thread_pointer)
{
	((struct rseq *)(thread_pointer + __rseq_offset))->cpu_id = RSEQ_CPU_ID_REGISTRATION_FAILED;
}

const uint64_t *kloom__tls_generation = &(const uint64_t){ UINT64_MAX };

/* At load, since later dlsym() could wait for a dlopen() whose constructors wait for the runtime. */
__attribute__((constructor(101))) static void find_tls_generation(void)
{
	static const uint64_t in_static_program;
	const char *loader = dlsym(RTLD_DEFAULT, "_rtld_global");
	const struct description *modules =
		dlsym(RTLD_DEFAULT, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list");
	const struct loader_tls *tls;

	if (!loader)
		kloom__tls_generation = &in_static_program;
	if (!loader || !modules) {
		(void)dlerror();
		return;
	}
	tls = (const struct loader_tls *)(loader + modules->offset);
	/* A pointer, and then a small number that libc's own thread-locals have raised. */
	if ((uintptr_t)tls->first_vector > UINT16_MAX && tls->generation &&
	    tls->generation <= UINT32_MAX)
		kloom__tls_generation = &tls->generation;
}

static bool find_word(const char *name, uint32_t *offset)
{
	const struct description *word = dlsym(RTLD_DEFAULT, name);

	if (!word || word->bits != 32)
		return false;
	*offset = word->offset;
	return true;
}

static bool cancel_state_is_in_its_word(void)
{
	const atomic_int *word = kloom__glibc_cancellation(pthread_self());
	int state, enabled, disabled;

	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
	enabled = *word;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	disabled = *word;
	pthread_setcancelstate(state, NULL);
	return disabled & ~enabled;
}

static bool keys_are_in_their_table(void)
{
	pthread_key_t key;
	bool found;

	if (!glibc.keys || pthread_key_create(&key, free))
		return false;
	found = glibc.keys[key].changes & 1 && glibc.keys[key].destructor == free;
	pthread_key_delete(key);
	return found;
}

static const char *find_obstacle(void)
{
	if (kloom__sanitizer_is_linked())
		return "a sanitizer follows each thread; set KLOOM_BACKEND=threads";
	glibc.keys = dlsym(RTLD_DEFAULT, "__pthread_keys");
	glibc.destroy_thread_locals = dlsym(RTLD_DEFAULT, "__call_tls_dtors");
	if (!glibc.destroy_thread_locals)
		return "its destructors are out of reach, as in a static program";
	if (!find_word("_thread_db_pthread_tid", &glibc.tid_offset) ||
	    *kloom__glibc_tid(pthread_self()) != kloom__syscall(SYS_gettid))
		return "a thread's id is not where it is expected";
	if (!find_word("_thread_db_pthread_cancelhandling", &glibc.cancellation_offset) ||
	    !cancel_state_is_in_its_word())
		return "a thread's cancel state is not where it is expected";
	return keys_are_in_their_table() ? NULL : "its table of keys is not as expected";
}

static void check_once(void)
{
	int saved_errno = errno;
	const char *obstacle = find_obstacle();

	if (obstacle) {
		dprintf(STDERR_FILENO,
			"kloom: tasks cannot have their own thread-local storage with this glibc %s: %s\n",
			gnu_get_libc_version(), obstacle);
		glibc.refusal = -EOPNOTSUPP;
	}
	errno = saved_errno;
}

int kloom__glibc_check(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, check_once);
	return glibc.refusal;
}

/* Whether it found a value. */
static bool clear_keys(bool destroys)
{
	bool found = false;

	for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX && glibc.keys[key].changes; key++) {
		void (*destructor)(void *value) = glibc.keys[key].destructor;
		void *value = pthread_getspecific(key);

		if (!value)
			continue;
		found = true;
		pthread_setspecific(key, NULL);
		if (destroys && destructor)
			destructor(value);
	}
	return found;
}

void kloom__glibc_run_destructors(void)
{
	glibc.destroy_thread_locals();
	for (int round = 0; clear_keys(round < PTHREAD_DESTRUCTOR_ITERATIONS); round++)
		;
}

/* setuid() waits for an answer in the control block of the thread that it signalled. */
static void handle_setxid(int signal, siginfo_t *info, void *context)
{
	char *own = kloom__thread_pointer(), *home = kloom__thread_at(own)->home;

	kloom__set_thread_pointer(home ?: own);
	glibc.setxid.handle(signal, info, context);
	kloom__set_thread_pointer(own);
}

static void wrap_handler(void)
{
	struct action action;
	sigset_t others;

	kloom__syscall(SYS_rt_sigaction, KLOOM__SIGSETXID, NULL, &glibc.setxid, KLOOM__SIGSET_SIZE);
	kloom__asynchronous_signals(&others);
	action = glibc.setxid;
	action.handle = handle_setxid;
	/* As the handler that preempts has them. */
	action.flags |= SA_ONSTACK | SA_NODEFER | SA_RESTART;
	action.mask = others.__val[0];
	kloom__syscall(SYS_rt_sigaction, KLOOM__SIGSETXID, &action, NULL, KLOOM__SIGSET_SIZE);
}

void kloom__glibc_wrap_setxid(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, wrap_handler);
}
