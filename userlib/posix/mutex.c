// SPDX-License-Identifier: MIT
/*
 * Robust and priority-inheriting mutexes, which the module cannot handle alone: glibc locks them
 * with no system call.
 *
 * Such a mutex has its owner's id in its futex word, where Linux and other processes take it for
 * the id of a real thread. So a pthread that uses such a mutex gets a thread for good. glibc is
 * shown that thread's id only during calls on such a mutex, since other locks that the pthread
 * holds record the pthread's own id.
 */
#include <pthread.h>
#include <stdbool.h>

#include "intercept.h"
#include "libc.h"
#include "userlib/backend/device/pthread/doorbell.h"

/* Bits of a mutex's kind. They are part of glibc's ABI, as processes share them. */
#define ROBUST 0x10
#define INHERITS 0x20

struct saved_id {
	_Atomic pid_t *word; /* or NULL */
	pid_t own_id;
};

static inline bool needs_real_id(const pthread_mutex_t *mutex)
{
	int kind = __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED);

	return __builtin_expect(kind & (ROBUST | INHERITS), 0) && kind > 0;
}

/*
 * Puts the real thread's id in the word where glibc keeps the pthread's id, which is the word that
 * it gave to clone. The word has a real id already after a fork, and in a signal handler that
 * interrupted such a call.
 */
static struct saved_id use_real_id(void)
{
	static __thread __attribute__((tls_model("initial-exec"))) struct {
		_Atomic pid_t *word;
		pid_t real_id;
		bool is_known;
	} caller;
	struct saved_id saved = { 0 };

	if (!caller.is_known) {
		caller.real_id = kloom__ring_doorbell(&doorbell, KLOOM_DOORBELL_TAKE_THREAD,
						      (long)&caller.word, 0);
		caller.is_known = true;
	}
	if (caller.word && *caller.word >= KLOOM_FIRST_PTHREAD_ID) {
		saved = (struct saved_id){ caller.word, *caller.word };
		*caller.word = caller.real_id;
	}
	return saved;
}

static void restore_id(const struct saved_id *saved)
{
	if (saved->word)
		*saved->word = saved->own_id;
}

/* The cleanup attribute restores the id even when a cancel unwinds the call. */
#define STAND_IN(function, parameters, ...)                                                 \
	static __attribute__((noinline)) int function##_with_real_id parameters             \
	{                                                                                   \
		struct saved_id saved __attribute__((cleanup(restore_id))) = use_real_id(); \
                                                                                            \
		return LIBC(function)(__VA_ARGS__);                                         \
	}                                                                                   \
	EXPORTED int function parameters                                                    \
	{                                                                                   \
		return needs_real_id(mutex) ? function##_with_real_id(__VA_ARGS__) :        \
					      LIBC(function)(__VA_ARGS__);                  \
	}

/* clang-format off */
STAND_IN(pthread_mutex_lock, (pthread_mutex_t *mutex), mutex)
STAND_IN(pthread_mutex_trylock, (pthread_mutex_t *mutex), mutex)
STAND_IN(pthread_mutex_unlock, (pthread_mutex_t *mutex), mutex)
STAND_IN(pthread_mutex_timedlock, (pthread_mutex_t *mutex, const struct timespec *until),
	 mutex, until)
STAND_IN(pthread_mutex_clocklock,
	 (pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until),
	 mutex, clock, until)
STAND_IN(pthread_cond_wait, (pthread_cond_t *cond, pthread_mutex_t *mutex), cond, mutex)
STAND_IN(pthread_cond_timedwait,
	 (pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *until),
	 cond, mutex, until)
STAND_IN(pthread_cond_clockwait,
	 (pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until),
	 cond, mutex, clock, until)
/* clang-format on */
