// SPDX-License-Identifier: MIT
/*
 * Calls that only a thread can make. A guest settles first. After some of them it is also unlike the
 * carriers, in a way that the threads which it starts must inherit.
 */
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "settle.h"

#define SETTLES(type, name, parameters, arguments) \
	INTERCEPT type name parameters             \
	{                                          \
		settle(#name);                     \
		return LIBC(name) arguments;       \
	}

#define SETS_APART(name, parameters, arguments) \
	INTERCEPT int name parameters           \
	{                                       \
		settle(#name);                  \
		stands_apart = true;            \
		return LIBC(name) arguments;    \
	}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

int __xpg_sigpause(int signal);
int capset(cap_user_header_t header, cap_user_data_t data);

/* clang-format off */
SETTLES(int, sigwait, (const sigset_t *set, int *signal), (set, signal))
SETTLES(int, sigwaitinfo, (const sigset_t *set, siginfo_t *info), (set, info))
SETTLES(int, sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *time),
	(set, info, time))
SETTLES(int, sigsuspend, (const sigset_t *mask), (mask))
SETTLES(int, __xpg_sigpause, (int signal), (signal))
SETTLES(int, sighold, (int signal), (signal))
SETTLES(int, sigrelse, (int signal), (signal))
SETTLES(sighandler_t, sigset, (int signal, sighandler_t handler), (signal, handler))
SETTLES(int, sigblock, (int mask), (mask))
SETTLES(int, sigsetmask, (int mask), (mask))

/* The new program inherits the thread's mask. */
SETTLES(int, system, (const char *command), (command))
SETTLES(FILE *, popen, (const char *command, const char *mode), (command, mode))
SETTLES(int, execv, (const char *path, char *const argv[]), (path, argv))
SETTLES(int, execvp, (const char *file, char *const argv[]), (file, argv))
SETTLES(int, execve, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp))
SETTLES(int, execvpe, (const char *file, char *const argv[], char *const envp[]), (file, argv, envp))
SETTLES(int, fexecve, (int fd, char *const argv[], char *const envp[]), (fd, argv, envp))
SETTLES(int, execveat, (int fd, const char *path, char *const argv[], char *const envp[], int flags),
	(fd, path, argv, envp, flags))

SETS_APART(nice, (int change), (change))
SETS_APART(unshare, (int flags), (flags))
SETS_APART(setns, (int fd, int type), (fd, type))
SETS_APART(setfsuid, (uid_t user), (user))
SETS_APART(setfsgid, (gid_t group), (group))
SETS_APART(capset, (cap_user_header_t header, cap_user_data_t data), (header, data))
/* clang-format on */
