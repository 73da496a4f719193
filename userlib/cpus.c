// SPDX-License-Identifier: MIT
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "cpus.h"
#include "sys.h"

/* As many as a kernel can be built for. */
#define MAX_CPUS 8192

typedef cpu_set_t wide_cpu_set[MAX_CPUS / CPU_SETSIZE];

static wide_cpu_set allowed;
static unsigned int nr_allowed;

void kloom__cpus_init(void)
{
	CPU_ZERO_S(sizeof(allowed), allowed);
	sched_getaffinity(0, sizeof(allowed), allowed);
	nr_allowed = CPU_COUNT_S(sizeof(allowed), allowed) ?: 1;
}

/* If the CPU has been taken away since, the thread stays where it is allowed. */
void kloom__cpus_pin(unsigned int executor)
{
	unsigned int skip = executor % nr_allowed;
	wide_cpu_set one = { 0 };

	for (unsigned int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(allowed), allowed) && !skip--) {
			CPU_SET_S(cpu, sizeof(one), one);
			kloom__syscall(SYS_sched_setaffinity, 0, sizeof(one), one);
			return;
		}
	}
}

static bool find_cgroup_mount(char *path, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char text[PATH_MAX];
	bool found = false;

	if (!mounts)
		return false;
	while (!found && getmntent_r(mounts, &entry, text, sizeof(text)))
		found = !strcmp(entry.mnt_type, "cgroup2") &&
			(size_t)snprintf(path, size, "%s", entry.mnt_dir) < size;
	endmntent(mounts);
	return found;
}

static bool find_own_cgroup(char *path, size_t size)
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX];
	bool found = false;

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file))
		found = !strncmp(line, "0::", 3) &&
			(size_t)snprintf(path, size, "%s",
					 strtok_r(line + 3, "\n", &(char *){ 0 })) < size;
	fclose(file);
	return found;
}

/* In CPUs, rounded up. */
static unsigned long quota_of(const char *cgroup)
{
	unsigned long quota, period, cpus = ULONG_MAX;
	char path[PATH_MAX + sizeof("/cpu.max")];
	FILE *file;

	snprintf(path, sizeof(path), "%s/cpu.max", cgroup);
	file = fopen(path, "re");
	if (!file)
		return cpus;
	if (fscanf(file, "%lu %lu", &quota, &period) == 2 && quota && period)
		cpus = (quota + period - 1) / period;
	fclose(file);
	return cpus;
}

unsigned int kloom__cpus_usable(void)
{
	unsigned long cpus = nr_allowed;
	char path[PATH_MAX];
	size_t root;

	if (!find_cgroup_mount(path, sizeof(path)))
		return cpus;
	root = strlen(path);
	if (!find_own_cgroup(path + root, sizeof(path) - root))
		return cpus;

	for (char *end = path + strlen(path); end; end = strrchr(path + root, '/')) {
		unsigned long quota;

		*end = '\0';
		quota = quota_of(path);
		cpus = quota < cpus ? quota : cpus;
	}
	return cpus;
}
