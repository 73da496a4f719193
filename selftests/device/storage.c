// SPDX-License-Identifier: GPL-2.0-only
/* Waits for a disk that is slow, or fails. file_systems.sh runs these on files too. */
#include <sys/file.h>
#include <sys/param.h>

#include "lib/disk.h"
#include "lib/look.h"
#include "lib/tasks.h"

#define CROWD 48
#define FEW_THREADS 16

/* Syncs come last in a mixed crowd, since on Btrfs they have a lock that direct reads need. */
#define FIRST_TO_SYNC 36

#define DISK_TEST(name) FIRST_TASK_OF(TEST(name), name, disk_make(), TWO_EXECUTORS)

static _Alignas(BLOCK) char buffers[CROWD][BLOCK];
static int fd, own_fds[CROWD], gathered[2];

static void skip_if_reads_block(void)
{
	if (disk_has(OVERLAYFS_SUPER_MAGIC))
		skip("overlayfs does not tell when a page has come");
}

static void skip_if_calls_block(void)
{
	if (tasks_are_shared())
		skip("a shared task's plain calls block its thread");
}

static void await_waiting(kloom_task_t task)
{
	AWAIT(look_at(task).state == KLOOM_STATE_WAITING);
}

/* Far enough apart that no read fetches another's. */
static off_t place_of(const void *index)
{
	return as_int(index) * 8 * BLOCK;
}

static void *checked(void *index, ssize_t count)
{
	CHECK_EQ(count, BLOCK);
	check_from(buffers[as_int(index)], place_of(index), BLOCK);
	return NULL;
}

static void *by_kloom_pread(void *i)
{
	return checked(i, kloom_pread(fd, buffers[as_int(i)], BLOCK, place_of(i), patience()));
}

static void *by_kloom_read(void *i)
{
	return checked(i, kloom_read(own_fds[as_int(i)], buffers[as_int(i)], BLOCK, patience()));
}

static void *by_kloom_readv(void *i)
{
	const struct iovec part = { buffers[as_int(i)], BLOCK };

	return checked(i, kloom_readv(own_fds[as_int(i)], &part, 1, patience()));
}

static void *by_kloom_sendfile(void *i)
{
	int ends[2];

	unix_pair(ends);
	CHECK_SYS(fcntl(ends[0], F_SETFL, as_int(i) % 2 ? O_NONBLOCK : 0));
	CHECK_OK(kloom_sendfile(ends[0], fd, place_of(i), BLOCK, NULL, patience()));
	return checked(i, read(ends[1], buffers[as_int(i)], BLOCK));
}

static void *by_kloom_calls(void *i)
{
	static const kloom_fn ways[] = { by_kloom_pread, by_kloom_read, by_kloom_readv,
					 by_kloom_sendfile };

	return ways[as_int(i) / 2 % ARRAY_SIZE(ways)](i);
}

static void *by_plain_calls(void *i)
{
	const struct iovec part = { buffers[as_int(i)], BLOCK };

	switch (as_int(i) % 4) {
	case 0:
		return checked(i, pread(fd, part.iov_base, BLOCK, place_of(i)));
	case 1:
		return checked(i, preadv(fd, &part, 1, place_of(i)));
	case 2:
		return checked(i, read(own_fds[as_int(i)], part.iov_base, BLOCK));
	}
	return checked(i, readv(own_fds[as_int(i)], &part, 1));
}

static void *write_by_any_call(void *i)
{
	char *buffer = memset(buffers[as_int(i)], (int)as_int(i), BLOCK);

	switch (as_int(i) % (tasks_are_shared() ? 2 : 4)) {
	case 0:
		return as_ptr(kloom_pwrite(fd, buffer, BLOCK, place_of(i), 0) != BLOCK);
	case 1:
		return as_ptr(kloom_write(own_fds[as_int(i)], buffer, BLOCK, 0) != BLOCK);
	case 2:
		return as_ptr(pwrite(fd, buffer, BLOCK, place_of(i)) != BLOCK);
	}
	return as_ptr(write(own_fds[as_int(i)], buffer, BLOCK) != BLOCK);
}

static void open_all(int flags)
{
	fd = disk_open(flags);
	for (int i = 0; i < CROWD; i++) {
		own_fds[i] = disk_open(flags);
		CHECK_SYS(lseek(own_fds[i], place_of(as_ptr(i)), SEEK_SET));
	}
}

/* Call this after disk_hold(). The tasks begin in order. */
static kloom_task_t *gather(kloom_fn fn)
{
	kloom_task_t *tasks = calloc(CROWD, sizeof(*tasks));

	CHECK(tasks);
	for (int i = 0; i < CROWD; i++) {
		tasks[i] = spawn(fn, as_ptr(i));
		await_waiting(tasks[i]);
	}
	return tasks;
}

static void check_holds_no_thread(kloom_fn fn, int flags)
{
	struct kloom_stats now;
	kloom_task_t *tasks;

	open_all(flags);
	disk_hold();
	tasks = gather(fn);
	now = stats();
	CHECK_LE(now.threads - now.spare_threads, FEW_THREADS);
	disk_release();
	CHECK_OK(join_all(tasks, CROWD));
}

DISK_TEST(buffered_reads_hold_no_thread)
{
	skip_if_reads_block();
	check_holds_no_thread(by_kloom_calls, 0);
}

DISK_TEST(plain_buffered_reads_hold_no_thread)
{
	skip_if_reads_block();
	skip_if_calls_block();
	check_holds_no_thread(by_plain_calls, 0);
	CHECK_EQ(lseek(own_fds[2], 0, SEEK_CUR), place_of(as_ptr(2)) + BLOCK);
}

DISK_TEST(direct_reads_hold_no_thread)
{
	check_holds_no_thread(tasks_are_shared() ? by_kloom_pread : by_plain_calls, O_DIRECT);
	check_holds_no_thread(by_kloom_read, O_DIRECT);
	CHECK_EQ(lseek(own_fds[2], 0, SEEK_CUR), place_of(as_ptr(2)) + BLOCK);
}

DISK_TEST(direct_writes_hold_no_thread_and_leave_the_file_system_free_to_freeze)
{
	_Alignas(BLOCK) char block[BLOCK];

	if (disk_has(BTRFS_SUPER_MAGIC))
		skip("for its checksums, Btrfs writes through the cache and waits");
	check_holds_no_thread(write_by_any_call, O_DIRECT);
	for (int i = 0; i < CROWD; i++) {
		CHECK_EQ(pread(fd, block, BLOCK, place_of(as_ptr(i))), BLOCK);
		CHECK_OK(memcmp(block, buffers[i], BLOCK));
	}
	if (disk_folder())
		CHECK_OK(system("cd $KLOOM_TEST_DISK/../disk && fsfreeze -f . && fsfreeze -u ."));
}

TEST(reads_under_kloom_run_hold_no_thread)
{
	int ready[2];
	pid_t child;

	if (access("build/kloom", X_OK))
		skip("the tools are not cross-built");
	disk_make();
	skip_if_reads_block();
	CHECK_SYS(pipe(ready));
	disk_hold();
	child = fork_child();
	if (!child) {
		CHECK_SYS(dup2(ready[1], STDOUT_FILENO));
		CHECK_SYS(execl("build/kloom", "kloom", "run", "--",
				"build/selftests/programs/cold_readers", disk->path, NULL));
	}
	get_byte(ready[0]);
	CHECK_LE(read_field(FORMAT("/proc/%d/status", child), "Threads:"), 2 * FEW_THREADS);
	disk_release();
	CHECK_OK(wait_child(child));
}

static void *read_first_block(void *deadline)
{
	return as_ptr(kloom_read(fd, buffers[0], BLOCK, as_int(deadline)));
}

DISK_TEST(a_buffered_read_that_is_given_up_takes_nothing_and_leaves_the_buffer_alone)
{
	kloom_task_t cancelled, killed;

	skip_if_reads_block();
	fd = disk_open(0);
	disk_hold();
	CHECK_EQ(as_int(read_first_block(as_ptr(0))), -ETIME);
	CHECK_EQ(as_int(read_first_block(as_ptr(soon()))), -ETIME);
	cancelled = spawn(read_first_block, as_ptr(KLOOM_NEVER));
	killed = spawn(read_first_block, as_ptr(KLOOM_NEVER));
	await_waiting(cancelled);
	await_waiting(killed);
	CHECK_EQ(look_at(killed).waits_for, KLOOM_FOR_FILE_READ);
	CHECK_EQ(look_at(killed).fd, fd);
	CHECK_OK(kloom_cancel(cancelled));
	CHECK_EQ(join(cancelled), -ECANCELED);
	CHECK_OK(kloom_kill(killed));
	CHECK_EQ(kloom_join(killed, NULL, patience()), -EOWNERDEAD);

	disk_release();
	CHECK_EQ(kloom_read(fd, buffers[1], BLOCK, patience()), BLOCK);
	check_from(buffers[1], 0, BLOCK);
	CHECK_OK(memcmp(buffers[0], buffers[2], BLOCK));
}

DISK_TEST(a_read_that_is_cached_in_part_is_whole)
{
	fd = disk_open(0);
	CHECK_EQ(pread(fd, buffers, BLOCK, 0), BLOCK);
	CHECK_EQ(pread(fd, buffers, BLOCK, 5 * BLOCK), BLOCK);
	CHECK_EQ(kloom_read(fd, buffers, sizeof(buffers), patience()), sizeof(buffers));
	check_from(buffers, 0, sizeof(buffers));
	CHECK_EQ(kloom_pread(fd, buffers, sizeof(buffers), (BLOCKS - 2) * BLOCK, patience()),
		 2 * BLOCK);
}

static void *read_onto_stack(void *rest)
{
	_Alignas(BLOCK) char block[BLOCK];
	off_t offset = rest ? BLOCK : 8 * BLOCK;

	CHECK_EQ(kloom_pread(fd, block, BLOCK, offset, soon()), BLOCK);
	check_from(block, offset, BLOCK);
	finished++;
	return as_ptr(kloom_sleep(as_int(rest)));
}

DISK_TEST(a_direct_read_outlasts_its_deadline_a_cancel_and_a_kill)
{
	kloom_task_t cancelled, killed;

	fd = disk_open(O_DIRECT);
	disk_hold();
	cancelled = spawn(read_onto_stack, NULL);
	killed = spawn(read_onto_stack, as_ptr(1000 * SEC));
	await_waiting(cancelled);
	await_waiting(killed);
	CHECK_OK(kloom_cancel(cancelled));
	CHECK_OK(kloom_kill(killed));
	CHECK_EQ(kloom_join(killed, NULL, soon() + 20 * MSEC), -ETIME);
	CHECK_EQ(finished, 0);
	disk_release();
	CHECK_EQ(join(cancelled), -ECANCELED);
	CHECK_EQ(kloom_join(killed, NULL, patience()), -EOWNERDEAD);
}

static void *take_blocks(void *index)
{
	char *buffer = buffers[as_int(index)];
	intptr_t sum = 0;
	ssize_t count;

	while ((count = as_int(index) % 2 ? read(fd, buffer, BLOCK) :
					    kloom_read(fd, buffer, BLOCK, patience()))) {
		const off_t offset = *(const off_t *)buffer;

		CHECK_EQ(count, BLOCK);
		check_from(buffer, offset, BLOCK);
		sum += offset / BLOCK;
		finished++;
	}
	return as_ptr(sum);
}

DISK_TEST(readers_that_share_a_position_get_each_block_once)
{
	/* Linux itself promises this only of a regular file. */
	int readers = disk_folder() ? 8 : 1;

	for (int direct = 0; direct < 2; direct++) {
		fd = CHECK_SYS(open(disk->path, direct ? O_DIRECT : 0));
		finished = 0;
		CHECK_EQ(join_all(spawn_many(readers, take_blocks), readers),
			 BLOCKS * (BLOCKS - 1) / 2);
		CHECK_EQ(finished, BLOCKS);
		CHECK_EQ(lseek(fd, 0, SEEK_CUR), BLOCKS * BLOCK);
	}
}

static void *read_what_is_left(void *index)
{
	ssize_t count = kloom_pread(own_fds[as_int(index)], buffers[as_int(index)], BLOCK,
				    place_of(index), patience());

	return count ? checked(index, count) : NULL;
}

static void *cut_file(void *unused)
{
	if (disk_folder())
		CHECK_SYS(truncate(disk->path, 0));
	return unused;
}

DISK_TEST(reads_outlast_a_close_and_a_truncation)
{
	kloom_task_t *tasks, cutter;

	skip_if_reads_block();
	open_all(0);
	for (int i = 0; i < CROWD; i += 2)
		CHECK_SYS(fcntl(own_fds[i], F_SETFL, O_DIRECT));
	disk_hold();
	tasks = gather(read_what_is_left);
	for (int i = 0; i < CROWD; i++)
		CHECK_OK(i % 3 ? kloom_close(own_fds[i]) : close(own_fds[i]));
	cutter = spawn(cut_file, NULL);
	disk_release();
	CHECK_OK(join_all(tasks, CROWD));
	join(cutter);
}

static void *sync_by_any_call(void *i)
{
	switch (as_int(i) % (tasks_are_shared() ? 2 : 4)) {
	case 0:
		return as_ptr(kloom_fsync(fd, patience()));
	case 1:
		return as_ptr(kloom_fdatasync(fd, patience()));
	case 2:
		return as_ptr(fsync(fd) ? -errno : 0);
	}
	return as_ptr(fdatasync(fd) ? -errno : 0);
}

static void *wait_in_any_way(void *i)
{
	if (as_int(i) >= FIRST_TO_SYNC)
		return sync_by_any_call(i);
	if (as_int(i) % 3)
		CHECK_SYS(fcntl(own_fds[as_int(i)], F_SETFL, O_DIRECT));
	return as_int(i) % 2 && !tasks_are_shared() ?
		       as_ptr(read(own_fds[as_int(i)], buffers[as_int(i)], BLOCK)) :
		       by_kloom_read(i);
}

/* It locks the disk, and says when its tasks wait. */
static void *wait_until_killed(void *fn)
{
	CHECK_SYS(flock(fd, LOCK_EX));
	free(gather((kloom_fn)fn));
	put_byte(gathered[1], 'x');
	return sleep_for_ever(NULL);
}

static void dirty(int file)
{
	CHECK_EQ(pwrite(file, buffers[0], BLOCK, (BLOCKS - 1) * BLOCK), BLOCK);
}

static pid_t kill_in_waits(kloom_fn fn)
{
	pid_t child;

	disk_make();
	skip_if_reads_block();
	CHECK_SYS(pipe(gathered));
	await_module_unused();
	child = fork_child();
	if (!child) {
		open_all(0);
		dirty(fd);
		disk_hold();
		run(CONFIG(TWO_EXECUTORS), wait_until_killed, (void *)fn);
	}
	get_byte(gathered[0]);
	CHECK_SYS(kill(child, SIGKILL));
	return child;
}

TEST(a_process_ends_only_after_its_syncs_and_direct_transfers_and_leaves_no_lock)
{
	pid_t child = kill_in_waits(wait_in_any_way);
	int file = disk_open(0);

	usleep(100 * 1000);
	CHECK_EQ(waitpid(child, NULL, WNOHANG), 0);
	disk_release();
	CHECK_EQ(wait_child(child), 128 + SIGKILL);
	CHECK_SYS(flock(file, LOCK_EX | LOCK_NB));
	await_module_unused();
}

TEST(a_process_ends_with_buffered_reads_in_flight_which_keep_only_the_module)
{
	CHECK_EQ(wait_child(kill_in_waits(by_kloom_pread)), 128 + SIGKILL);
	CHECK_SYS(flock(disk_open(0), LOCK_EX | LOCK_NB));
	CHECK_GE(module_users(), CROWD);
	disk_release();
	await_module_unused();
}

DISK_TEST(syncs_hold_no_thread_and_those_of_one_file_are_shared)
{
	kloom_task_t *tasks;

	fd = disk_open(0);
	dirty(fd);
	/* Newer kernels sync a loop device's file when they attach it. */
	disk->syncs = 0;
	disk_hold();
	CHECK_EQ(kloom_fsync(fd, soon()), -ETIME);
	tasks = gather(sync_by_any_call);
	CHECK_EQ(look_at(tasks[0]).waits_for, KLOOM_FOR_SYNC);
	disk_release();
	CHECK_OK(join_all(tasks, CROWD));
	if (!disk_folder()) {
		CHECK_GE(disk->syncs, 1);
		CHECK_LE(disk->syncs, 2);
	}
}

static void *sync_own_file(void *i)
{
	return as_ptr(kloom_fdatasync(own_fds[as_int(i)], patience()));
}

DISK_TEST(syncs_of_more_files_than_there_are_workers_all_end)
{
	kloom_task_t *tasks;

	open_all(0);
	dirty(fd);
	disk_hold();
	tasks = gather(sync_own_file);
	disk_release();
	CHECK_OK(join_all(tasks, CROWD));
}

static void take_signal(int number)
{
	(void)number;
	started++;
}

static pthread_t signalled[CROWD];

static void *wait_and_be_signalled(void *i)
{
	signalled[as_int(i)] = pthread_self();
	return as_int(i) >= FIRST_TO_SYNC ? sync_by_any_call(i) :
	       as_int(i) % 2		  ? by_plain_calls(i) :
					    by_kloom_read(i);
}

DISK_TEST(a_signal_fails_no_wait_for_storage)
{
	kloom_task_t *tasks;

	skip_if_reads_block();
	skip_if_calls_block();
	CHECK_SYS(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = take_signal }, NULL));
	open_all(0);
	for (int i = 0; i < CROWD; i += 5)
		CHECK_SYS(fcntl(own_fds[i], F_SETFL, O_DIRECT));
	dirty(fd);
	disk_hold();
	tasks = gather(wait_and_be_signalled);
	for (int i = 0; i < CROWD; i++)
		CHECK_OK(pthread_kill(signalled[i], SIGUSR1));
	disk_release();
	CHECK_OK(join_all(tasks, CROWD));
	CHECK_EQ(started, CROWD);
}

#define REGION (BLOCKS / 8 * BLOCK)

static void step_at_random(unsigned int *state, int direct, char *model, off_t base, char *buffer)
{
	bool is_direct = !random_below(state, 3);
	int unit = is_direct ? BLOCK : 1, file = is_direct ? direct : fd;
	int offset = random_below(state, REGION / unit) * unit;
	int size = (1 + random_below(state, MIN(REGION - offset, 6 * BLOCK) / unit)) * unit;
	int64_t deadline = random_below(state, 4) ? patience() :
						    kloom_now() + random_below(state, 2000) * USEC;
	bool is_plain = random_below(state, 2);
	ssize_t result;

	switch (random_below(state, 8)) {
	case 0 ... 1:
		for (int i = 0, first = rand_r(state); i < size; i++)
			buffer[i] = model[offset + i] = (char)(first + i / 7);
		CHECK_EQ(is_plain ? pwrite(file, buffer, size, base + offset) :
				    kloom_pwrite(file, buffer, size, base + offset, deadline),
			 size);
		break;
	case 2:
		result = is_plain ? fdatasync(file) : kloom_fsync(file, deadline);
		CHECK(!result || result == -ETIME);
		break;
	case 3:
		CHECK_OK(posix_fadvise(fd, base, REGION, POSIX_FADV_DONTNEED));
		break;
	default:
		result = is_plain ? pread(file, buffer, size, base + offset) :
				    kloom_pread(file, buffer, size, base + offset, deadline);
		CHECK(result == -ETIME ||
		      (result == size && !memcmp(buffer, model + offset, size)));
	}
}

static void *work_on_region(void *index)
{
	char *model = malloc(REGION), *buffer = aligned_alloc(BLOCK, 6 * BLOCK);
	unsigned int state = random_seed((unsigned int)as_int(index));
	int direct = disk_open(O_DIRECT);

	CHECK(model && buffer);
	fill_from(model, as_int(index) * REGION, REGION);
	for (int i = 0; i < 30 + scaled(150); i++)
		step_at_random(&state, direct, model, as_int(index) * REGION, buffer);
	free(model);
	free(buffer);
	return NULL;
}

DISK_TEST(random_operations_agree_with_a_model)
{
	fd = disk_open(0);
	join_all(spawn_many(8, work_on_region), 8);
}

DISK_TEST(errors_of_reads_reach_the_caller)
{
	int direct = disk_open(O_DIRECT);

	fd = disk_open(0);
	disk_hold();
	disk_fail("KLOOM_TEST_ERROR");
	disk_release();
	CHECK_EQ(kloom_pread(fd, buffers, BLOCK, 0, patience()), -EIO);
	CHECK_EQ(kloom_read(direct, buffers, BLOCK, patience()), -EIO);
	CHECK(pread(fd, buffers, BLOCK, 8 * BLOCK) == -1 && errno == EIO);
	CHECK(read(direct, buffers, BLOCK) == -1 && errno == EIO);
	disk_hold();
	disk_mend();
	disk_release();
	CHECK_EQ(kloom_read(direct, buffers, BLOCK, patience()), BLOCK);
	check_from(buffers, 0, BLOCK);
}

/* This looks at the kernel's stacks, since a sync by the test would consume the error. */
static bool kernel_is_syncing(void)
{
	return !system("grep -qs 'sync_file.*kloom' /proc/[0-9]*/stack");
}

DISK_TEST(the_error_of_a_sync_that_was_given_up_goes_to_the_next)
{
	if (disk_folder())
		skip("a file system may not survive this, and the next case needs it");
	fd = disk_open(0);
	dirty(fd);
	disk_hold();
	CHECK_EQ(kloom_fsync(fd, soon()), -ETIME);
	AWAIT(kernel_is_syncing());
	disk_fail("KLOOM_TEST_FLAKEY");
	disk_release();
	AWAIT(!kernel_is_syncing());
	disk_mend();
	CHECK_EQ(kloom_fsync(fd, patience()), -EIO);
	CHECK_OK(kloom_fsync(fd, patience()));
}

/* Last, since a file system may shut down. */
DISK_TEST(the_error_of_a_sync_reaches_all_who_wait_for_the_file)
{
	kloom_task_t *tasks;

	fd = disk_open(0);
	dirty(fd);
	disk_hold();
	tasks = gather(sync_by_any_call);
	disk_fail("KLOOM_TEST_FLAKEY");
	disk_release();
	CHECK_EQ(join_all(tasks, CROWD), CROWD * -EIO);
}

TEST_HARNESS_MAIN
