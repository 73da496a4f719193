// SPDX-License-Identifier: MIT
/*
 * Finds the CPU quota of the caller's cgroup.
 *
 * /proc/thread-self/cgroup names that cgroup, and mountinfo names the cgroup at the root of each
 * mount. Both paths start at the root of the cgroup namespace, with a leading "/.." for each step
 * above that root. Together they give the directory of the caller's cgroup in a mount. The
 * directory is trusted only if it lists the caller, since another mount may hide the expected one.
 */
#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "quota.h"

struct cgroup {
	bool v1;
	unsigned int steps_up; /* from the root of the namespace */
	const char *name; /* the rest of the path, after those steps */
};

/* A path to which components are appended, and from which they are removed again. */
struct path {
	size_t size;
	char text[PATH_MAX];
};

static bool append(struct path *path, const char *separator, const char *name)
{
	if (path->size + strlen(separator) + strlen(name) >= sizeof(path->text))
		return false;
	path->size = stpcpy(stpcpy(path->text + path->size, separator), name) - path->text;
	return true;
}

static void shorten(struct path *path, size_t size)
{
	path->size = size;
	path->text[size] = '\0';
}

static FILE *open_in(struct path *dir, const char *name)
{
	size_t size = dir->size;
	FILE *file = append(dir, "/", name) ? fopen(dir->text, "re") : NULL;

	shorten(dir, size);
	return file;
}

/* Leaves @numbers alone where the file has no number, as when it says "max". */
static void read_numbers(struct path *dir, const char *name, long *numbers, int count)
{
	FILE *file = open_in(dir, name);

	if (!file)
		return;
	while (count-- && fscanf(file, "%ld", numbers) == 1)
		numbers++;
	fclose(file);
}

static unsigned long quota_of(const struct cgroup *own, struct path *dir)
{
	enum {
		QUOTA,
		PERIOD
	};
	long limit[2] = { 0 };

	if (own->v1) {
		read_numbers(dir, "cpu.cfs_quota_us", &limit[QUOTA], 1);
		read_numbers(dir, "cpu.cfs_period_us", &limit[PERIOD], 1);
	} else {
		read_numbers(dir, "cpu.max", limit, 2);
	}
	if (limit[QUOTA] <= 0 || limit[PERIOD] <= 0)
		return ULONG_MAX;
	return howmany(limit[QUOTA], limit[PERIOD]);
}

static bool lists_caller(const struct cgroup *own, struct path *dir)
{
	FILE *file = open_in(dir, own->v1 ? "tasks" : "cgroup.threads");
	pid_t self = gettid(), thread = 0;

	if (!file)
		return false;
	while (thread != self && fscanf(file, "%d", &thread) == 1)
		;
	fclose(file);
	return thread == self;
}

/*
 * Extends @dir to the directory of the caller's cgroup. The path goes through @unknown directories,
 * and then @rest. The namespace hides the names of those directories, so every candidate is tried.
 */
static bool descend(const struct cgroup *own, struct path *dir, unsigned int unknown,
		    const char *rest)
{
	size_t size = dir->size;
	bool found = false;
	DIR *children;

	if (!unknown)
		return append(dir, "", rest) && lists_caller(own, dir);
	children = opendir(dir->text);
	if (!children)
		return false;
	/* cppcheck-suppress readdirCalled ; the stream is ours alone */
	for (const struct dirent *child; !found && (child = readdir(children));) {
		if (child->d_type != DT_DIR || !strcmp(child->d_name, ".") ||
		    !strcmp(child->d_name, ".."))
			continue;
		shorten(dir, size);
		found = append(dir, "/", child->d_name) && descend(own, dir, unknown - 1, rest);
	}
	closedir(children);
	return found;
}

/* The part of the path @name that follows @ancestor, or NULL if @name is not below @ancestor. */
static const char *below(const char *name, const char *ancestor)
{
	size_t size = strlen(ancestor);

	return !strncmp(name, ancestor, size) && (!name[size] || name[size] == '/') ? name + size :
										      NULL;
}

static struct cgroup parse_cgroup(const char *name, bool v1)
{
	struct cgroup cgroup = { .v1 = v1 };

	for (const char *rest; (rest = below(name, "/..")); name = rest)
		cgroup.steps_up++;
	cgroup.name = strcmp(name, "/") ? name : "";
	return cgroup;
}

static unsigned long quota_in_mount(const struct cgroup *own, const char *root, const char *point)
{
	struct cgroup top = parse_cgroup(root, own->v1);
	const char *rest = below(own->name, top.name);
	unsigned long cpus = ULONG_MAX;
	struct path dir = { 0 };

	if (!rest || top.steps_up < own->steps_up || !append(&dir, "", point) ||
	    !descend(own, &dir, top.steps_up - own->steps_up, rest))
		return cpus;
	for (const char *end = dir.text + dir.size; end;
	     end = strrchr(dir.text + strlen(point), '/')) {
		unsigned long quota;

		shorten(&dir, end - dir.text);
		quota = quota_of(own, &dir);
		cpus = MIN(cpus, quota);
	}
	return cpus;
}

static bool names_cpu(char *list)
{
	while (list)
		if (!strcmp(strsep(&list, ","), "cpu"))
			return true;
	return false;
}

/* mountinfo writes white space and backslashes as \ooo. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++, out++) {
		*out = *in;
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		}
	}
	*out = '\0';
	return text;
}

/* Skips @skip fields, and takes the next. NULL if the line has too few. */
static char *take_field(char **line, int skip)
{
	char *field;

	do
		field = strsep(line, " \n");
	while (skip--);
	return field;
}

/* ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS */
static unsigned long quota_in_line(const struct cgroup *own, char *line)
{
	char *tail = strstr(line, " - ");
	const char *type = take_field(&tail, 2);
	char *options = take_field(&tail, 1);
	char *root = take_field(&line, 3);
	char *point = take_field(&line, 0);

	if (!options || !point || strcmp(type, own->v1 ? "cgroup" : "cgroup2") ||
	    (own->v1 && !names_cpu(options)))
		return ULONG_MAX;
	return quota_in_mount(own, unescape(root), unescape(point));
}

/* Every mount is tried, since some may show more of the cgroup's ancestors than others. */
static unsigned long quota_in_mounts(const struct cgroup *own)
{
	FILE *mounts = fopen("/proc/thread-self/mountinfo", "re");
	unsigned long cpus = ULONG_MAX;
	char *line = NULL;
	size_t capacity = 0;

	if (!mounts)
		return cpus;
	while (getline(&line, &capacity, mounts) > 0) {
		unsigned long quota = quota_in_line(own, line);

		cpus = MIN(cpus, quota);
	}
	free(line);
	fclose(mounts);
	return cpus;
}

unsigned long kloom__quota_cpus(void)
{
	/* Threads can be in different cgroups, and the runtime's will be in the caller's. */
	FILE *cgroups = fopen("/proc/thread-self/cgroup", "re");
	unsigned long cpus = ULONG_MAX;
	char *line = NULL;
	size_t capacity = 0;

	if (!cgroups)
		return cpus;
	/* ID:CONTROLLERS:NAME, where ID is 0 for v2. Only one hierarchy can have a quota. */
	while (cpus == ULONG_MAX && getline(&line, &capacity, cgroups) > 0) {
		char *rest = line;
		bool v1 = strcmp(strsep(&rest, ":"), "0");
		char *controllers = strsep(&rest, ":");
		struct cgroup own;

		if (!rest || (v1 && !names_cpu(controllers)))
			continue;
		own = parse_cgroup(strsep(&rest, "\n"), v1);
		cpus = quota_in_mounts(&own);
	}
	free(line);
	fclose(cgroups);
	return cpus;
}
