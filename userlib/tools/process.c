// SPDX-License-Identifier: MIT
/* The kernel decides who may look in: pidfd_getfd() and process_vm_readv() both check as ptrace. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "process.h"

#define PAGE_TASKS 1024
#define SPAN_SIZE 65536
#define MAX_STRIDE 1024 /* beyond which a read of its own is cheaper */

static int read_page(int device, struct kloom_ioc_tasks *page, struct kloom_ioc_task *entries,
		     unsigned int room)
{
	page->entries = (uintptr_t)entries;
	page->entry_size = sizeof(*entries);
	page->nr_entries = room;
	return ioctl(device, KLOOM_IOC_TASKS, page);
}

static bool names_the_device(DIR *fds, const char *number)
{
	char target[32];
	ssize_t length = readlinkat(dirfd(fds), number, target, sizeof(target) - 1);

	target[length < 0 ? 0 : length] = '\0';
	return !strcmp(target, "/dev/kloom");
}

/* A process may also hold the descriptor of another's runtime, as this one is about to. */
static int copy_if_own(int pidfd, int fd, pid_t pid)
{
	struct kloom_ioc_tasks page = { 0 };
	struct kloom_ioc_task entry;
	int copy = pidfd_getfd(pidfd, fd, 0), error;

	if (copy < 0)
		return errno == EBADF ? -ENODEV : -errno;
	if (read_page(copy, &page, &entry, 1) < 0)
		error = errno == ENOTTY ? -EPROTO : -ENODEV;
	else if (page.owner != pid)
		error = -ENODEV;
	else
		return copy;
	close(copy);
	return error;
}

/* The copy, or a negative errno: -ENODEV for a process without a runtime. */
static int copy_device(pid_t pid)
{
	int pidfd = pidfd_open(pid, 0), device = -ENODEV;
	const struct dirent *entry;
	DIR *fds;

	if (pidfd < 0)
		return errno == EINVAL || errno == ENOENT ? -ESRCH : -errno;
	/* Those who may not read the links must not be told that there is no runtime. */
	if (pidfd_getfd(pidfd, -1, 0) < 0 && errno == EPERM) {
		close(pidfd);
		return -EPERM;
	}
	fds = opendir(format("/proc/%d/fd", pid).text);
	if (!fds)
		device = errno == ENOENT ? -ESRCH : -errno;
	while (fds && device == -ENODEV && (entry = readdir(fds)))
		if (names_the_device(fds, entry->d_name))
			device = copy_if_own(pidfd, atoi(entry->d_name), pid);
	if (fds)
		closedir(fds);
	close(pidfd);
	return device;
}

static int try_open(struct process *process, pid_t pid)
{
	int device = copy_device(pid);
	FILE *name;

	if (device < 0)
		return device;
	*process = (struct process){ .pid = pid, .device = device };
	name = fopen(format("/proc/%d/comm", pid).text, "re");
	if (name) {
		if (fscanf(name, "%15[^\n]", process->name) == 1)
			make_printable(process->name);
		fclose(name);
	}
	return 0;
}

void process_open(struct process *process, pid_t pid)
{
	errno = -try_open(process, pid);
	if (errno == ENODEV)
		errx(STATUS_FAILED, "process %d is not inside kloom_run()", pid);
	if (errno == EPROTO)
		errx(STATUS_FAILED, "the module does not match this tool; see 'kloom doctor'");
	if (errno == EPERM || errno == EACCES)
		errx(STATUS_NOT_PERMITTED,
		     "looking into process %d takes the right to ptrace it; try sudo", pid);
	if (errno)
		fail("cannot look into process %d", pid);
}

void process_close(struct process *process)
{
	close(process->device);
}

bool process_next(struct process *process)
{
	DIR *all = open_directory("/proc");
	const struct dirent *entry;
	pid_t after = process->pid;

	while ((entry = readdir(all)))
		if (atoi(entry->d_name) > after && !try_open(process, atoi(entry->d_name)))
			break;
	closedir(all);
	return process->pid != after;
}

void process_open_or_find(struct process *process, pid_t pid)
{
	struct process other;

	if (pid) {
		process_open(process, pid);
		return;
	}
	*process = (struct process){ 0 };
	if (!process_next(process))
		errx(STATUS_FAILED, "no process that you may ptrace is inside kloom_run()");
	other = *process;
	if (process_next(&other))
		errx(STATUS_USAGE, "name a process, such as %d (%s) or %d (%s)", process->pid,
		     process->name, other.pid, other.name);
}

bool process_read(const struct process *process, uint64_t address, void *to, size_t size)
{
	struct iovec here = { to, size }, there = { (void *)address, size };

	return process_vm_readv(process->pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

struct kloom_ioc_stats process_stats(const struct process *process, uint32_t executor)
{
	struct kloom_ioc_stats stats = { .executor = executor };

	if (ioctl(process->device, KLOOM_IOC_STATS, &stats))
		fail("cannot read the counters of process %d", process->pid);
	return stats;
}

/* How many of the entries have their records close behind the first one's, that one included. */
static int count_neighbours(const struct kloom_ioc_task *entries, int count)
{
	int taken = 1;

	while (taken < count && entries[taken].cookie - entries[taken - 1].cookie <= MAX_STRIDE &&
	       entries[taken].cookie - entries[0].cookie <=
		       SPAN_SIZE - sizeof(struct kloom__record))
		taken++;
	return taken;
}

/* Each piece of a read costs far more than its bytes, so neighbours are read as one. */
static void read_records(const struct process *process, const struct kloom_ioc_task *entries,
			 struct kloom__record *records, int count)
{
	char span[SPAN_SIZE];

	for (int first = 0, end; first < count; first = end) {
		uint64_t start = entries[first].cookie;
		bool there;

		end = first + count_neighbours(&entries[first], count - first);
		there = process_read(process, start, span,
				     entries[end - 1].cookie - start + sizeof(*records));
		for (int i = first; i < end; i++) {
			if (there)
				memcpy(&records[i], span + (entries[i].cookie - start),
				       sizeof(*records));
			else
				records[i].id = 0;
		}
	}
}

struct kloom_ioc_class process_class(const struct process *process, uint32_t id)
{
	struct kloom_ioc_class class = { .id = id };

	if (ioctl(process->device, KLOOM_IOC_CLASS, &class))
		fail("cannot read the classes of process %d", process->pid);
	make_printable(class.name);
	if (!*class.name)
		snprintf(class.name, sizeof(class.name), "%u", id);
	return class;
}

/* task holds the one before, or zeros. A class never changes, and most tasks have that one's. */
static void combine(struct task *task, const struct process *process,
		    const struct kloom_ioc_task *entry, const struct kloom__record *record)
{
	task->kernel = *entry;
	if (!task->class.weight || task->class.id != entry->class_id)
		task->class = process_class(process, entry->class_id);
	/* The record may be the next task's by now. */
	task->record = record->id == entry->id ? *record : (struct kloom__record){ 0 };
	task->record.name[sizeof(task->record.name) - 1] = '\0';
	make_printable(task->record.name);
}

void process_each_task(const struct process *process, task_visitor *visit, void *data)
{
	struct kloom_ioc_task entries[PAGE_TASKS];
	struct kloom__record records[PAGE_TASKS];
	struct kloom_ioc_tasks page = { 0 };
	struct task task = { 0 };
	int count;

	while ((count = read_page(process->device, &page, entries, PAGE_TASKS)) > 0) {
		read_records(process, entries, records, count);
		for (int i = 0; i < count; i++) {
			combine(&task, process, &entries[i], &records[i]);
			visit(process, &task, data);
		}
	}
	if (count < 0)
		fail("cannot list the tasks of process %d", process->pid);
}

bool process_find_task(const struct process *process, uint64_t id, struct task *task)
{
	struct kloom_ioc_tasks page = { .slot = id & KLOOM_SLOT_MASK };
	struct kloom_ioc_task entry = { 0 };
	struct kloom__record record = { 0 };

	if (read_page(process->device, &page, &entry, 1) != 1 || entry.id != id)
		return false;
	read_records(process, &entry, &record, 1);
	*task = (struct task){ 0 };
	combine(task, process, &entry, &record);
	return true;
}

int compare_slots(const void *a, const void *b)
{
	return (int)(*(const __u64 *)a & KLOOM_SLOT_MASK) -
	       (int)(*(const __u64 *)b & KLOOM_SLOT_MASK);
}
