// SPDX-License-Identifier: MIT
/* Forks and new programs; and the calls after which the device may be out of reach. */
#include <spawn.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime.h"
#include "settle.h"

/* The child has one real thread. If a guest forked, the library is to take it for a plain one. */
static void become_thread_in_child(void)
{
	struct guest *guest = this_guest();

	if (if_task(guest)) {
		kloom__syscall(SYS_prctl, PR_SET_NAME, guest->name);
		kloom__syscall(SYS_sigaltstack, &guest->signal_stack, NULL);
	}
	if (guest)
		backend()->hosting->forked();
	known_tid = 0;
	forget_runtime();
	if (guest && guest->state == AS_TASK)
		change_real_mask(SIG_SETMASK, guest->mask);
}

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		      void *object);

/* The layer's handler comes before all others, which may use its locks. */
__attribute__((constructor)) static void prepare_for_forks(void)
{
	static atomic_flag done = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&done))
		LIBC(__register_atfork)(NULL, NULL, become_thread_in_child, NULL);
}

INTERCEPT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
				void *object)
{
	prepare_for_forks();
	return LIBC(__register_atfork)(prepare, parent, child, object);
}

INTERCEPT pid_t _Fork(void)
{
	pid_t child = LIBC(_Fork)();

	if (!child)
		become_thread_in_child();
	return child;
}

/* Called by the stub that stands in for vfork(). The child will share the caller's storage. */
void *before_vfork(void);

void *before_vfork(void)
{
	settle("vfork");
	return own_task() ? _Fork : LIBC(vfork);
}

static const posix_spawnattr_t *with_mask(const posix_spawnattr_t *attr, posix_spawnattr_t *copy)
{
	const struct guest *guest = this_guest_task();
	short flags;

	if (!guest)
		return attr;
	if (attr)
		*copy = *attr;
	else
		posix_spawnattr_init(copy);
	posix_spawnattr_getflags(copy, &flags);
	if (!(flags & POSIX_SPAWN_SETSIGMASK)) {
		sigset_t mask = set_of(guest->mask);

		posix_spawnattr_setflags(copy, (short)(flags | POSIX_SPAWN_SETSIGMASK));
		posix_spawnattr_setsigmask(copy, &mask);
	}
	return copy;
}

#define SPAWN(name)                                                                               \
	INTERCEPT int name(pid_t *child, const char *path,                                        \
			   const posix_spawn_file_actions_t *actions,                             \
			   const posix_spawnattr_t *attr, char *const argv[], char *const envp[]) \
	{                                                                                         \
		posix_spawnattr_t copy;                                                           \
                                                                                                  \
		return LIBC(name)(child, path, actions, with_mask(attr, &copy), argv, envp);      \
	}

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

static size_t count_arguments(const char *argument, va_list rest)
{
	size_t count = 0;
	va_list copy;

	va_copy(copy, rest);
	for (; argument; argument = va_arg(copy, const char *))
		count++;
	va_end(copy);
	return count;
}

static int execute_list(__typeof__(execve) *execute, bool has_environment, const char *path,
			const char *first, va_list rest)
{
	char *argv[count_arguments(first, rest) + 1];

	argv[0] = (char *)first;
	for (char **last = argv; *last; last++)
		last[1] = va_arg(rest, char *);
	return execute(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define EXECUTE_LIST(name, execute, has_environment)                                \
	INTERCEPT int name(const char *path, const char *first, ...)                \
	{                                                                           \
		va_list rest;                                                       \
		int result;                                                         \
                                                                                    \
		va_start(rest, first);                                              \
		result = execute_list(execute, has_environment, path, first, rest); \
		va_end(rest);                                                       \
		return result;                                                      \
	}

EXECUTE_LIST(execl, execve, false)
EXECUTE_LIST(execle, execve, true)
EXECUTE_LIST(execlp, execvpe, false)

/* A server that root starts gives its rights up before it makes its threads. */
static void start_while_root(bool leaves_root)
{
	if (leaves_root && makes_guests() && !geteuid())
		start_runtime();
}

static bool is_other_user(uid_t user)
{
	return user && user != (uid_t)-1;
}

INTERCEPT int setuid(uid_t user)
{
	start_while_root(is_other_user(user));
	return LIBC(setuid)(user);
}

INTERCEPT int setreuid(uid_t real, uid_t effective)
{
	start_while_root(is_other_user(real));
	return LIBC(setreuid)(real, effective);
}

INTERCEPT int setresuid(uid_t real, uid_t effective, uid_t saved)
{
	start_while_root(is_other_user(real));
	return LIBC(setresuid)(real, effective, saved);
}
