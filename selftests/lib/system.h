/* SPDX-License-Identifier: GPL-2.0-only */
/* Looking at processes and the module from outside, and setting up what a case runs in. */
#ifndef SELFTESTS_SYSTEM_H
#define SELFTESTS_SYSTEM_H

#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "helpers.h"

/* A string that lasts until the end of the enclosing block. */
#define FORMAT(...) format_into((char[256]){ 0 }, 256, __VA_ARGS__)

__attribute__((format(printf, 3, 4))) static inline char *format_into(char *buffer, int size,
								      const char *format, ...)
{
	va_list args;

	va_start(args, format);
	CHECK_LT(vsnprintf(buffer, size, format, args), size);
	va_end(args);
	return buffer;
}

static inline long module_users(void)
{
	return read_field("/sys/module/kloom/refcnt", "");
}

/*
 * While the module is in use, rmmod fails. Work items drop the last references, a little after the
 * last close.
 */
static inline void await_module_unused(void)
{
	AWAIT(on_threads() || module_users() == 0);
}

/* The caller's descriptor whose link in /proc reads @target, or -1. */
static inline int find_descriptor(const char *target)
{
	for (int fd = 0; fd < 1024; fd++) {
		char link[64] = "";

		if (readlink(FORMAT("/proc/self/fd/%d", fd), link, sizeof(link) - 1) > 0 &&
		    !strcmp(link, target))
			return fd;
	}
	return -1;
}

static inline int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	int count = 0;

	CHECK(maps);
	for (int c; (c = getc(maps)) != EOF;)
		count += c == '\n';
	fclose(maps);
	return count;
}

static inline long timer_interrupts(void)
{
	FILE *file = fopen("/proc/timer_list", "re");
	long total = 0;
	char line[256];

	CHECK(file);
	while (fgets(line, sizeof(line), file))
		if (strstr(line, ".nr_events"))
			total += strtol(strchr(line, ':') + 1, NULL, 10);
	fclose(file);
	return total;
}

/* Only this process will see the empty directory. It must not have threads yet. */
static inline void hide_directory(const char *path)
{
	be_root_of_own_world();
	CHECK_SYS(unshare(CLONE_NEWNS));
	CHECK_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	CHECK_SYS(mount("none", path, "tmpfs", 0, NULL));
}

/* Two nested cgroups, which a fixture's parent process must remove. */
#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_PARENT CGROUP_ROOT "/kloom-test"
#define CGROUP CGROUP_PARENT "/inner"

static inline void cgroup_create(const char *controllers)
{
	CHECK_SYS(mkdir(CGROUP_PARENT, 0755));
	CHECK_SYS(mkdir(CGROUP, 0755));
	write_file(CGROUP_ROOT "/cgroup.subtree_control", controllers);
	write_file(CGROUP_PARENT "/cgroup.subtree_control", controllers);
}

static inline void cgroup_enter(void)
{
	write_file(CGROUP "/cgroup.procs", "0");
}

/* The bytes that CGROUP is charged for, the kernel's memory included. */
static inline long memory_in_use(void)
{
	return read_field(CGROUP "/memory.current", "");
}

static inline void cgroup_remove(void)
{
	write_file(CGROUP "/cgroup.kill", "1");
	AWAIT(rmdir(CGROUP) == 0);
	CHECK_SYS(rmdir(CGROUP_PARENT));
}

/* A fixture whose cases find CGROUP made, with @controllers such as "+cpu +pids". */
#define CGROUP_FIXTURE(name, controllers)   \
	FIXTURE(name){};                    \
	FIXTURE_SETUP(name)                 \
	{                                   \
		cgroup_create(controllers); \
	}                                   \
	FIXTURE_TEARDOWN_PARENT(name)       \
	{                                   \
		cgroup_remove();            \
	}

#endif
