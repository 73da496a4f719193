// SPDX-License-Identifier: MIT
/* The kernel decides who may look in: pidfd_getfd(), mem and process_vm_readv() check as ptrace. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "process.h"

#define DEVICE "/dev/kloom"
#define SPAN_SIZE 65536
#define MAX_STRIDE 1024 /* beyond which a read of its own is cheaper */

int read_page(int device, struct kloom_ioc_tasks *page, struct kloom_ioc_task *entries,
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
	return !strcmp(target, DEVICE);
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

/* As copy_device(), and -ENOKEY if only our own lack of the device is in the way. */
static int visit_pthreads(pid_t pid)
{
	int memory = open(format("/proc/%d/mem", pid).text, O_RDONLY | O_CLOEXEC), device, visit;

	if (memory < 0)
		return errno == ENOENT || errno == ESRCH ? -ENODEV : -errno;
	device = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (device < 0) {
		close(memory);
		return file_has(format("/proc/%d/maps", pid).text, " " DEVICE "\n") ? -ENOKEY :
										      -ENODEV;
	}
	visit = ioctl(device, KLOOM_IOC_ATTACH, (unsigned long)memory);
	if (visit < 0)
		visit = errno == ENXIO || errno == ENOTTY ? -ENODEV : -errno;
	close(device);
	close(memory);
	return visit;
}

/* device may be a negative errno, which is passed on. */
static int take_device(struct process *process, pid_t pid, int device, bool runs_pthreads)
{
	FILE *name;

	if (device < 0)
		return device;
	*process = (struct process){ .pid = pid, .device = device, .runs_pthreads = runs_pthreads };
	name = fopen(format("/proc/%d/comm", pid).text, "re");
	if (name) {
		if (fscanf(name, "%15[^\n]", process->name) == 1)
			make_printable(process->name);
		fclose(name);
	}
	return 0;
}

int process_visit(struct process *process, pid_t pid)
{
	return take_device(process, pid, visit_pthreads(pid), true);
}

/* If a process has both kinds of runtime, its pthreads are mostly the threads of the other. */
static int try_open(struct process *process, pid_t pid)
{
	int error = take_device(process, pid, copy_device(pid), false);

	return error == -ENODEV ? process_visit(process, pid) : error;
}

void process_open(struct process *process, pid_t pid)
{
	errno = -try_open(process, pid);
	if (errno == ENODEV)
		errx(STATUS_FAILED,
		     "process %d is not inside kloom_run(), and has no pthreads under kloom run",
		     pid);
	if (errno == ENOKEY)
		errx(STATUS_NOT_PERMITTED,
		     "looking into process %d takes the right to open " DEVICE
		     "; see 'kloom doctor'",
		     pid);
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
		errx(STATUS_FAILED, NO_RUNTIME_FOUND);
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

	if (process->runs_pthreads)
		return;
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

static void note_descriptors(struct task *task, const struct process *process)
{
	struct kloom_ioc_task *kernel = &task->kernel;
	struct pollfd only = { 0 };

	if (call_takes_descriptor(&task->call)) {
		kernel->nr_fds = 1;
		kernel->fd = (int)task->call.arguments[0];
	} else if (call_takes_pollfds(&task->call)) {
		kernel->fds = task->call.arguments[0];
		kernel->nr_fds = task->call.arguments[1];
		if (kernel->nr_fds == 1 && process_read(process, kernel->fds, &only, sizeof(only)))
			kernel->fd = only.fd;
	}
}

/* False if it has ended, or has got a thread of its own, since it was listed. */
static bool note_pthread(struct task *task, const struct process *process)
{
	struct kloom_ioc_pthread pthread = { .id = task->kernel.id };
	struct kloom_ioc_task *kernel = &task->kernel;

	if (ioctl(process->device, KLOOM_IOC_PTHREAD, &pthread))
		return false;
	snprintf(task->record.name, sizeof(task->record.name), "%.15s", pthread.name);
	make_printable(task->record.name);
	task->pthread_id = pthread.tid;
	task->is_in_call = false;
	if (kernel->state == KLOOM_STATE_BLOCKED) {
		task->is_in_call = read_call_of_thread(process->pid, kernel->tid, &task->call);
	} else if (kernel->state == KLOOM_STATE_WAITING && pthread.call >= 0) {
		task->is_in_call = true;
		task->call = (struct call){ MIN(pthread.call, KLOOM_CAUSE_OTHER_CALL),
					    { pthread.arguments[0], pthread.arguments[1] } };
		kernel->time_left = pthread.time_left;
	} else if (kernel->state == KLOOM_STATE_WAITING) {
		/* Its wait has ended since it was listed. */
		kernel->state = KLOOM_STATE_RUNNING;
		kernel->state_time = 0;
	}
	if (task->is_in_call)
		note_descriptors(task, process);
	return true;
}

/* task holds the one before, or zeros. A class never changes, and most tasks have that one's. */
static bool combine(struct task *task, const struct process *process,
		    const struct kloom_ioc_task *entry, const struct kloom__record *record)
{
	task->kernel = *entry;
	if (!task->class.weight || task->class.id != entry->class_id)
		task->class = process_class(process, entry->class_id);
	if (process->runs_pthreads)
		return note_pthread(task, process);
	/* The record may be the next task's by now. */
	task->record = record->id == entry->id ? *record : (struct kloom__record){ 0 };
	task->record.name[sizeof(task->record.name) - 1] = '\0';
	make_printable(task->record.name);
	return true;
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
		for (int i = 0; i < count; i++)
			if (combine(&task, process, &entries[i], &records[i]))
				visit(process, &task, data);
	}
	if (count < 0)
		fail("cannot list the tasks of process %d", process->pid);
}

bool process_find_task(const struct process *process, uint64_t id, struct task *task)
{
	struct kloom_ioc_tasks page = { .slot = id & KLOOM_SLOT_MASK };
	struct kloom_ioc_task entry = { 0 };
	struct kloom__record record = { 0 };
	struct task found = { 0 };

	if (read_page(process->device, &page, &entry, 1) != 1 || entry.id != id)
		return false;
	read_records(process, &entry, &record, 1);
	if (!combine(&found, process, &entry, &record))
		return false;
	*task = found;
	return true;
}

bool process_read_registers(const struct process *process, uint64_t id,
			    struct user_regs_struct *registers)
{
	static const struct user_regs_struct none;
	struct kloom_ioc_pthread pthread = { .id = id };

	_Static_assert(sizeof(none) <= sizeof(pthread.registers), "the request holds them all");
	if (ioctl(process->device, KLOOM_IOC_PTHREAD, &pthread))
		return false;
	memcpy(registers, pthread.registers, sizeof(*registers));
	return memcmp(registers, &none, sizeof(none)) != 0;
}

int compare_slots(const void *a, const void *b)
{
	return (int)(*(const __u64 *)a & KLOOM_SLOT_MASK) -
	       (int)(*(const __u64 *)b & KLOOM_SLOT_MASK);
}
