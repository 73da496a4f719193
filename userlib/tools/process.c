// SPDX-License-Identifier: MIT
/*
 * The kernel decides who may look in. pidfd_getfd(), /proc/PID/mem and process_vm_readv() all need
 * the right to ptrace the process.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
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

#define SPAN_SIZE 65536
#define MAX_STRIDE 1024 /* records that lie further apart are cheaper to read one by one */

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

/* A process may also hold a descriptor of another process's runtime, as this tool is about to. */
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

/* Gives a copy of the process's descriptor, or a negative errno: -ENODEV if it has no runtime. */
static int copy_device(pid_t pid)
{
	int pidfd = pidfd_open(pid, 0), device = -ENODEV;
	const struct dirent *entry;
	DIR *fds;

	if (pidfd < 0)
		return errno == EINVAL || errno == ENOENT ? -ESRCH : -errno;
	/*
	 * Check the right first, or a user who may not read the links would be told of no runtime.
	 */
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

/* The results are those of copy_device(), and -ENOKEY if this tool may not open the device. */
static int attach_to_pthreads(pid_t pid)
{
	int memory = open(format("/proc/%d/mem", pid).text, O_RDONLY | O_CLOEXEC), device, attached;

	if (memory < 0)
		return errno == ENOENT || errno == ESRCH ? -ENODEV : -errno;
	device = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (device < 0) {
		close(memory);
		return file_has(format("/proc/%d/maps", pid).text, " " DEVICE "\n") ? -ENOKEY :
										      -ENODEV;
	}
	attached = ioctl(device, KLOOM_IOC_ATTACH, (unsigned long)memory);
	if (attached < 0)
		attached = errno == ENXIO || errno == ENOTTY ? -ENODEV : -errno;
	close(device);
	close(memory);
	return attached;
}

static void read_name(const char *path, char name[16])
{
	FILE *file = fopen(path, "re");

	if (!file)
		return;
	if (fscanf(file, "%15[^\n]", name) == 1)
		make_printable(name);
	fclose(file);
}

/* device may be a negative errno, which is passed on. */
static int take_device(struct process *process, pid_t pid, int device, bool runs_pthreads)
{
	if (device < 0)
		return device;
	*process = (struct process){
		.pid = pid,
		.device = device,
		.runs_pthreads = runs_pthreads,
		.tasks_by_thread = must(calloc(1, sizeof(struct set))),
	};
	read_name(format("/proc/%d/comm", pid).text, process->name);
	return 0;
}

int process_attach(struct process *process, pid_t pid)
{
	return take_device(process, pid, attach_to_pthreads(pid), true);
}

/*
 * A program under kloom run may call kloom_run() too. Its tasks then matter more than its pthreads.
 */
static int try_open(struct process *process, pid_t pid)
{
	int error = take_device(process, pid, copy_device(pid), false);

	return error == -ENODEV ? process_attach(process, pid) : error;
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
	set_free(process->tasks_by_thread);
	free(process->tasks_by_thread);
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

/* How many entries, from the first on, have records that lie close enough to be read together. */
static int count_neighbours(const struct kloom_ioc_task *entries, int count)
{
	int taken = 1;

	while (taken < count && entries[taken].cookie - entries[taken - 1].cookie <= MAX_STRIDE &&
	       entries[taken].cookie - entries[0].cookie <=
		       SPAN_SIZE - sizeof(struct kloom__record))
		taken++;
	return taken;
}

/*
 * A read costs far more than the bytes that it copies, so neighbouring records are read together.
 */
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

/* False if the task has ended since it was listed, or has got a thread of its own. */
static bool note_pthread(struct task *task, const struct process *process)
{
	struct kloom_ioc_pthread pthread = { .id = task->kernel.id };
	struct kloom_ioc_task *kernel = &task->kernel;

	if (ioctl(process->device, KLOOM_IOC_PTHREAD, &pthread))
		return false;
	if (process->runs_pthreads) {
		snprintf(task->record.name, sizeof(task->record.name), "%.15s", pthread.name);
		task->pthread_id = pthread.tid;
	}
	if (kernel->state != KLOOM_STATE_WAITING)
		return true;
	if (pthread.call < 0) {
		/* The wait has ended since the task was listed. */
		kernel->state = KLOOM_STATE_RUNNING;
		kernel->state_time = 0;
		return true;
	}
	task->is_in_call = true;
	task->call.cause = MIN(pthread.call, KLOOM_CAUSE_OTHER_CALL);
	memcpy(task->call.arguments, pthread.arguments, sizeof(task->call.arguments));
	kernel->time_left = pthread.time_left;
	return true;
}

/*
 * On entry *task is zeroed or holds the previous task, whose class is mostly the same and is kept.
 */
static bool combine(struct task *task, const struct process *process,
		    const struct kloom_ioc_task *entry, const struct kloom__record *record)
{
	/* By now the record may belong to the next task in that slot. */
	bool has_record = !process->runs_pthreads && record->id == entry->id;

	task->kernel = *entry;
	task->record = has_record ? *record : (struct kloom__record){ 0 };
	if (!task->class.weight || task->class.id != entry->class_id)
		task->class = process_class(process, entry->class_id);
	task->is_in_call = entry->state == KLOOM_STATE_BLOCKED &&
			   read_call_of_thread(process->pid, entry->tid, &task->call);
	if ((process->runs_pthreads || entry->waits_for == KLOOM_FOR_CALL) &&
	    !note_pthread(task, process))
		return false;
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

	/* Tasks have come and gone since the last listing. */
	set_free(process->tasks_by_thread);
	*process->tasks_by_thread = (struct set){ 0 };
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

static uint64_t count_sleeps(pid_t pid, pid_t tid)
{
	FILE *status = fopen(format("/proc/%d/task/%d/status", pid, tid).text, "re");
	unsigned long count = 0;
	struct text line;

	if (!status)
		return 0;
	while (fgets(line.text, sizeof(line.text), status) &&
	       sscanf(line.text, "voluntary_ctxt_switches: %lu", &count) != 1)
		continue;
	fclose(status);
	return count;
}

bool process_find_thread(const struct process *process, pid_t tid, struct task *task)
{
	*task = (struct task){
		.kernel = { .tid = tid,
			    .state = KLOOM_STATE_BLOCKED,
			    .time_left = KLOOM_DEADLINE_NEVER },
	};
	task->is_in_call = read_call_of_thread(process->pid, tid, &task->call);
	task->kernel.switches = count_sleeps(process->pid, tid);
	read_name(format("/proc/%d/task/%d/comm", process->pid, tid).text, task->record.name);
	return task->is_in_call;
}

struct thread_id {
	pid_t thread;
	uint64_t task;
};

static int compare_thread_ids(const void *a, const void *b)
{
	return ((const struct thread_id *)a)->thread - ((const struct thread_id *)b)->thread;
}

static void note_thread_id(const struct process *process, struct thread_id id)
{
	if (id.thread)
		set_add(process->tasks_by_thread, &id, sizeof(id), compare_thread_ids);
}

/*
 * A task that is a pthread has an id of its own. A shared task has the id of the thread it is on.
 */
static void list_thread_ids(const struct process *process)
{
	struct kloom_ioc_task entries[PAGE_TASKS];
	struct kloom_ioc_tasks page = { 0 };
	int count;

	while ((count = read_page(process->device, &page, entries, PAGE_TASKS)) > 0) {
		for (const struct kloom_ioc_task *entry = entries; entry < entries + count;
		     entry++) {
			struct kloom_ioc_pthread pthread = { .id = entry->id };

			ioctl(process->device, KLOOM_IOC_PTHREAD, &pthread);
			note_thread_id(process, (struct thread_id){ pthread.tid, entry->id });
			note_thread_id(process, (struct thread_id){ entry->tid, entry->id });
		}
	}
}

uint64_t process_task_of_thread(const struct process *process, pid_t thread)
{
	const struct thread_id key = { .thread = thread }, *found;

	if (!process->tasks_by_thread->count)
		list_thread_ids(process);
	found = set_find(process->tasks_by_thread, &key, compare_thread_ids);
	return found ? found->task : 0;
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

static int compare_with_slot(const void *id, const void *task)
{
	return (int)(*(const uint64_t *)id & KLOOM_SLOT_MASK) -
	       (int)(((const struct task *)task)->kernel.id & KLOOM_SLOT_MASK);
}

const struct task *task_with_id(const struct task *tasks, size_t count, uint64_t id)
{
	const struct task *found =
		count ? bsearch(&id, tasks, count, sizeof(*tasks), compare_with_slot) : NULL;

	return found && found->kernel.id == id ? found : NULL;
}
