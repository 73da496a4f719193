// SPDX-License-Identifier: GPL-2.0-only
/* What old programs rely on. A number in this file may never change. */
#include "lib/intercept.h"

#define FIELD(type, field, offset, size)                              \
	do {                                                          \
		CHECK_EQ(offsetof(struct type, field), offset);       \
		CHECK_EQ(sizeof(((struct type *)NULL)->field), size); \
	} while (0)

TEST(structs_of_a_runtime_keep_their_layout)
{
	FIELD(kloom_ioc_version, abi, 0, 4);
	FIELD(kloom_ioc_version, max_runtimes, 4, 4);
	FIELD(kloom_ioc_version, features, 8, 8);
	FIELD(kloom_ioc_version, max_tasks, 16, 4);
	FIELD(kloom_ioc_version, max_executors, 20, 4);
	FIELD(kloom_ioc_version, max_carriers, 24, 4);
	FIELD(kloom_ioc_version, max_fds, 28, 4);
	FIELD(kloom_ioc_version, max_classes, 32, 4);

	FIELD(kloom_ioc_setup, flags, 0, 4);
	FIELD(kloom_ioc_setup, executors, 4, 4);
	FIELD(kloom_ioc_setup, max_carriers, 8, 4);
	FIELD(kloom_ioc_setup, min_spares, 12, 4);
	FIELD(kloom_ioc_setup, slice, 16, 8);
	FIELD(kloom_ioc_setup, preempt_signal, 24, 4);

	FIELD(kloom_ioc_manage, started, 0, 8);
	FIELD(kloom_ioc_manage, deadline, 8, 8);
	FIELD(kloom_ioc_manage, flags, 16, 4);
	FIELD(kloom_ioc_manage, reserved, 20, 4);
	FIELD(kloom_ioc_manage, thread_failures, 24, 8);

	FIELD(kloom_ioc_stats, executor, 0, 4);
	FIELD(kloom_ioc_stats, executors, 4, 4);
	FIELD(kloom_ioc_stats, carriers, 8, 4);
	FIELD(kloom_ioc_stats, spares, 12, 4);
	FIELD(kloom_ioc_stats, tasks, 16, 8);
	FIELD(kloom_ioc_stats, queued, 24, 8);
	FIELD(kloom_ioc_stats, switches, 32, 8);
	FIELD(kloom_ioc_stats, steals, 40, 8);
	FIELD(kloom_ioc_stats, handoffs, 48, 8);
	FIELD(kloom_ioc_stats, preemptions, 56, 8);
	FIELD(kloom_ioc_stats, shortages, 64, 8);
	FIELD(kloom_ioc_stats, queued_time, 72, 8);
	FIELD(kloom_ioc_stats, thread_failures, 80, 8);
}

TEST(structs_of_a_task_keep_their_layout)
{
	FIELD(kloom_ioc_spawn, id, 0, 8);
	FIELD(kloom_ioc_spawn, sp, 8, 8);
	FIELD(kloom_ioc_spawn, cookie, 16, 8);
	FIELD(kloom_ioc_spawn, flags, 24, 4);
	FIELD(kloom_ioc_spawn, reserved, 28, 4);
	FIELD(kloom_ioc_spawn, name, 32, 8);
	FIELD(kloom_ioc_spawn, class_id, 40, 4);
	FIELD(kloom_ioc_spawn, family, 44, 4);

	FIELD(kloom_ioc_class, id, 0, 4);
	FIELD(kloom_ioc_class, weight, 4, 4);
	FIELD(kloom_ioc_class, name, 8, 32);

	FIELD(kloom_ioc_set_class, id, 0, 8);
	FIELD(kloom_ioc_set_class, class_id, 8, 4);
	FIELD(kloom_ioc_set_class, flags, 12, 4);

	FIELD(kloom_ioc_rename, id, 0, 8);
	FIELD(kloom_ioc_rename, name, 8, 8);

	FIELD(kloom_ioc_hold, idle, 0, 8);
	FIELD(kloom_ioc_hold, slot, 8, 4);
	FIELD(kloom_ioc_hold, flags, 12, 4);
	FIELD(kloom_ioc_hold, id, 16, 8);
	FIELD(kloom_ioc_hold, sp, 24, 8);

	FIELD(kloom_ioc_wait, deadline, 0, 8);
	FIELD(kloom_ioc_wait, fds, 8, 8);
	FIELD(kloom_ioc_wait, nr_fds, 16, 4);
	FIELD(kloom_ioc_wait, flags, 20, 4);

	FIELD(kloom_ioc_transfer, deadline, 0, 8);
	FIELD(kloom_ioc_transfer, buffer, 8, 8);
	FIELD(kloom_ioc_transfer, size, 16, 4);
	FIELD(kloom_ioc_transfer, fd, 20, 4);
	FIELD(kloom_ioc_transfer, flags, 24, 4);
	FIELD(kloom_ioc_transfer, reserved, 28, 4);

	FIELD(kloom_ioc_exchange, send_buffer, 0, 8);
	FIELD(kloom_ioc_exchange, send_size, 8, 4);
	FIELD(kloom_ioc_exchange, sent, 12, 4);
	FIELD(kloom_ioc_exchange, receive, 16, 32);

	FIELD(kloom_ioc_storage, deadline, 0, 8);
	FIELD(kloom_ioc_storage, buffer, 8, 8);
	FIELD(kloom_ioc_storage, size, 16, 4);
	FIELD(kloom_ioc_storage, fd, 20, 4);
	FIELD(kloom_ioc_storage, flags, 24, 4);
	FIELD(kloom_ioc_storage, operation, 28, 4);
	FIELD(kloom_ioc_storage, offset, 32, 8);
}

TEST(structs_for_looking_in_keep_their_layout)
{
	FIELD(kloom_ioc_task, id, 0, 8);
	FIELD(kloom_ioc_task, cookie, 8, 8);
	FIELD(kloom_ioc_task, sp, 16, 8);
	FIELD(kloom_ioc_task, fds, 24, 8);
	FIELD(kloom_ioc_task, time_left, 32, 8);
	FIELD(kloom_ioc_task, state_time, 40, 8);
	FIELD(kloom_ioc_task, cpu_time, 48, 8);
	FIELD(kloom_ioc_task, queued_time, 56, 8);
	FIELD(kloom_ioc_task, switches, 64, 8);
	FIELD(kloom_ioc_task, steals, 72, 4);
	FIELD(kloom_ioc_task, handoffs, 76, 4);
	FIELD(kloom_ioc_task, preemptions, 80, 4);
	FIELD(kloom_ioc_task, executor, 84, 4);
	FIELD(kloom_ioc_task, tid, 88, 4);
	FIELD(kloom_ioc_task, fd, 92, 4);
	FIELD(kloom_ioc_task, nr_fds, 96, 4);
	FIELD(kloom_ioc_task, state, 100, 2);
	FIELD(kloom_ioc_task, waits_for, 102, 2);
	FIELD(kloom_ioc_task, class_id, 104, 4);

	FIELD(kloom_ioc_tasks, entries, 0, 8);
	FIELD(kloom_ioc_tasks, entry_size, 8, 4);
	FIELD(kloom_ioc_tasks, nr_entries, 12, 4);
	FIELD(kloom_ioc_tasks, slot, 16, 4);
	FIELD(kloom_ioc_tasks, owner, 20, 4);
	FIELD(kloom_ioc_tasks, flags, 24, 4);
	FIELD(kloom_ioc_tasks, reserved, 28, 4);

	FIELD(kloom_ioc_delays, class_id, 0, 4);
	FIELD(kloom_ioc_delays, total, 8, 8);
	FIELD(kloom_ioc_delays, counts, 16, 224);
}

TEST(structs_of_interception_keep_their_layout)
{
	FIELD(kloom_ioc_intercept, doorbell, 0, 8);
	FIELD(kloom_ioc_intercept, thread_entry, 8, 8);
	FIELD(kloom_ioc_intercept, clone_args, 16, 8);
	FIELD(kloom_ioc_intercept, counters, 24, 8);
	FIELD(kloom_ioc_intercept, flags, 32, 4);
	FIELD(kloom_ioc_intercept, executors, 36, 4);
	FIELD(kloom_ioc_intercept, quota, 40, 4);
	FIELD(kloom_ioc_intercept, reserved, 44, 4);

	FIELD(kloom_library, start, 0, 8);
	FIELD(kloom_library, end, 8, 8);
	FIELD(kloom_library, upcall_entry, 16, 8);
	FIELD(kloom_library, exit_entry, 24, 8);
	FIELD(kloom_library, birth_offset, 32, 8);
	FIELD(kloom_library, blocked, 40, 8);
	FIELD(kloom_library, thread_signal, 48, 4);
	FIELD(kloom_library, flags, 52, 4);
	FIELD(kloom_library, manager, 56, 4);
	FIELD(kloom_library, reserved, 60, 4);

	FIELD(kloom_birth, stack, 0, 8);
	FIELD(kloom_birth, stack_size, 8, 8);
	FIELD(kloom_birth, blocked, 16, 8);
	FIELD(kloom_birth, id, 24, 4);
	FIELD(kloom_birth, reserved, 28, 4);

	FIELD(kloom_counters, pthreads, 0, 4);
	FIELD(kloom_counters, as_tasks, 4, 4);
	FIELD(kloom_counters, tasks, 8, 4);
	FIELD(kloom_counters, most_tasks, 12, 4);
	FIELD(kloom_counters, nr_processes, 16, 4);
	FIELD(kloom_counters, processes, 20, 256);
	FIELD(kloom_counters, promotions, 276, 2048);

	FIELD(kloom_ioc_pthread, id, 0, 8);
	FIELD(kloom_ioc_pthread, tid, 8, 4);
	FIELD(kloom_ioc_pthread, call, 12, 4);
	FIELD(kloom_ioc_pthread, arguments, 16, 48);
	FIELD(kloom_ioc_pthread, time_left, 64, 8);
	FIELD(kloom_ioc_pthread, name, 72, 16);
	FIELD(kloom_ioc_pthread, registers, 88, 272);

	FIELD(kloom_ioc_pthreads, tasks, 0, 4);
	FIELD(kloom_ioc_pthreads, reserved, 4, 4);
	FIELD(kloom_ioc_pthreads, threads, 8, 2048);
}

/* When a struct grows, its old number stays here, under WITH_SIZE(), and in abi_1.c. */
TEST(requests_keep_their_numbers)
{
	CHECK_EQ(WITH_SIZE(KLOOM_IOC_VERSION, KLOOM_VERSION_SIZE_VER0), 0x8020bd00);
	CHECK_EQ(KLOOM_IOC_VERSION, 0x8028bd00);
	CHECK_EQ(WITH_SIZE(KLOOM_IOC_STATS, KLOOM_STATS_SIZE_VER0), 0xc050bd01);
	CHECK_EQ(KLOOM_IOC_STATS, 0xc058bd01);
	CHECK_EQ(KLOOM_IOC_TASKS, 0xc020bd02);
	CHECK_EQ(KLOOM_IOC_CLASS, 0xc028bd03);
	CHECK_EQ(KLOOM_IOC_DELAYS, 0xc0f0bd04);
	CHECK_EQ(KLOOM_IOC_ATTACH, 0xbd05);
	CHECK_EQ(KLOOM_IOC_PTHREAD, 0xc168bd06);
	CHECK_EQ(KLOOM_IOC_PTHREADS, 0x8808bd07);
	CHECK_EQ(KLOOM_IOC_SETUP, 0x4020bd10);
	CHECK_EQ(WITH_SIZE(KLOOM_IOC_MANAGE, KLOOM_MANAGE_SIZE_VER0), 0x4018bd11);
	CHECK_EQ(KLOOM_IOC_MANAGE, 0x4020bd11);
	CHECK_EQ(KLOOM_IOC_NOTIFY, 0xbd12);
	CHECK_EQ(KLOOM_IOC_RUN, 0xbd13);
	CHECK_EQ(KLOOM_IOC_LEAVE, 0xbd14);
	CHECK_EQ(WITH_SIZE(KLOOM_IOC_SPAWN, KLOOM_SPAWN_SIZE_VER0), 0x4028bd15);
	CHECK_EQ(KLOOM_IOC_SPAWN, 0x4030bd15);
	CHECK_EQ(KLOOM_IOC_WAKE, 0xbd16);
	CHECK_EQ(KLOOM_IOC_CANCEL, 0xbd17);
	CHECK_EQ(KLOOM_IOC_KILL, 0xbd18);
	CHECK_EQ(KLOOM_IOC_CLOSE, 0xbd19);
	CHECK_EQ(KLOOM_IOC_FINISH, 0xbd1a);
	CHECK_EQ(KLOOM_IOC_ADD_CLASS, 0x4028bd1b);
	CHECK_EQ(KLOOM_IOC_SET_CLASS, 0x4010bd1c);
	CHECK_EQ(KLOOM_IOC_RENAME, 0x4010bd1f);
	CHECK_EQ(KLOOM_IOC_YIELD, 0xbd20);
	CHECK_EQ(KLOOM_IOC_WAIT, 0x4018bd21);
	CHECK_EQ(KLOOM_IOC_RECEIVE, 0x4020bd22);
	CHECK_EQ(KLOOM_IOC_SEND, 0x4020bd23);
	CHECK_EQ(KLOOM_IOC_EXCHANGE, 0xc030bd24);
	CHECK_EQ(KLOOM_IOC_EXIT, 0xbd25);
	CHECK_EQ(KLOOM_IOC_BIND, 0xbd26);
	CHECK_EQ(KLOOM_IOC_PREEMPT, 0xbd27);
	CHECK_EQ(KLOOM_IOC_START, 0xbd28);
	CHECK_EQ(KLOOM_IOC_TIE, 0xbd29);
	CHECK_EQ(KLOOM_IOC_MOVE, 0xbd2a);
	CHECK_EQ(KLOOM_IOC_GIVE_WAY, 0xbd2b);
	CHECK_EQ(KLOOM_IOC_STORAGE, 0x4028bd2c);
	CHECK_EQ(KLOOM_IOC_HOLD, 0xc020bd30);
	CHECK_EQ(KLOOM_IOC_RELEASE, 0xbd31);
	CHECK_EQ(KLOOM_IOC_PROBE, 0xbd32);
	CHECK_EQ(KLOOM_IOC_CLONE, 0xbd33);
	CHECK_EQ(KLOOM_IOC_RUN_AND_TELL, 0xbd34);
	CHECK_EQ(KLOOM_IOC_TIED, 0xbd35);
	CHECK_EQ(KLOOM_IOC_RESCUE, 0xbd36);
	CHECK_EQ(KLOOM_IOC_INTERCEPT, 0x4030bd38);
}

TEST(constants_keep_their_values)
{
	CHECK_EQ(KLOOM_ABI, 1);
	CHECK_EQ(KLOOM_FEATURE_PREEMPT, 1);
	CHECK_EQ(KLOOM_FEATURE_STACKS, 2);
	CHECK_EQ(KLOOM_FEATURE_INSPECT, 4);
	CHECK_EQ(KLOOM_FEATURE_CLASSES, 8);
	CHECK_EQ(KLOOM_FEATURE_POSIX, 16);
	CHECK_EQ(KLOOM_FEATURE_DELAYS, 32);
	CHECK_EQ(KLOOM_FEATURE_HOLD, 64);
	CHECK_EQ(KLOOM_FEATURE_MAILBOX, 128);
	CHECK_EQ(KLOOM_FEATURE_ORDINARY, 256);
	CHECK_EQ(KLOOM_FEATURE_DISPATCH, 512);
	CHECK_EQ(KLOOM_FEATURE_STORAGE, 1024);
	CHECK_EQ(KLOOM_FEATURE_CAUSES, 2048);
	CHECK_EQ(KLOOM_MAILBOX_OFFSET, 0);
	CHECK_EQ(KLOOM_MAILBOX_CLOSED, 0);
	CHECK_EQ(KLOOM_MAILBOX_EMPTY, 1);
	CHECK_EQ(sizeof(struct kloom_mailbox), 128);
	CHECK_EQ(KLOOM_RESCUE_MARK, 0x72657363);
	CHECK_EQ(KLOOM_TRANSFER_POSIX, 32);
	CHECK_EQ(KLOOM_TRANSFER_ORDINARY, 64);
	CHECK_EQ(KLOOM_TRANSFER_STORAGE, 128);
	CHECK_EQ(KLOOM_STORAGE_READ, 0);
	CHECK_EQ(KLOOM_STORAGE_WRITE, 1);
	CHECK_EQ(KLOOM_STORAGE_FETCH, 2);
	CHECK_EQ(KLOOM_STORAGE_SYNC, 3);
	CHECK_EQ(KLOOM_STORAGE_SYNC_DATA, 4);
	CHECK_EQ(KLOOM_STORAGE_VECTOR, 32);
	CHECK_EQ(KLOOM_STORAGE_POSITION, -1);
	CHECK_EQ(KLOOM_SET_CLASS_LEND, 1);
	CHECK_EQ(KLOOM_SETUP_COOPERATIVE, 1);
	CHECK_EQ(KLOOM_SETUP_PIN, 2);
	CHECK_EQ(KLOOM_SLOT_BITS, 24);
	CHECK_EQ(KLOOM_SPAWN_EAGER, 1);
	CHECK_EQ(KLOOM_SPAWN_PTHREAD, 2);
	CHECK_EQ(KLOOM_SPAWN_BLOCKS, 4);
	CHECK_EQ(KLOOM_WAIT_WAKE, 1);
	CHECK_EQ(KLOOM_WAIT_CANCEL, 2);
	CHECK_EQ(KLOOM_WAIT_KILL, 4);
	CHECK_EQ(KLOOM_WAIT_EXCLUSIVE, 8);
	CHECK_EQ(KLOOM_WAIT_LOCK, 16);
	CHECK_EQ(KLOOM_WAIT_CALL, 256);
	CHECK_EQ(KLOOM_DEADLINE_NEVER, INT64_MAX);
	CHECK_EQ(KLOOM_RUN_RETIRE, 1);
	CHECK_EQ(KLOOM_RUN_MOVED, 0x10000);
	CHECK_EQ(KLOOM_UPCALL_WAITS, 0);
	CHECK_EQ(KLOOM_UPCALL_MAY_FAIL, 1);
	CHECK_EQ(KLOOM_UPCALL_PREEMPTED, 2);
	CHECK_EQ(KLOOM_UPCALL_YIELDS, 3);
	CHECK_EQ(KLOOM_MANAGE_NO_DEMAND, 1);
	CHECK_EQ(KLOOM_MANAGE_AWAIT_WORK, 2);
	CHECK_EQ(KLOOM_MANAGE_DEMAND, 1);
	CHECK_EQ(KLOOM_MANAGE_FINISHED, 2);
	CHECK_EQ(KLOOM_ALL_EXECUTORS, UINT32_MAX);
	CHECK_EQ(KLOOM_STATE_RUNNING, 0);
	CHECK_EQ(KLOOM_STATE_QUEUED, 1);
	CHECK_EQ(KLOOM_STATE_WAITING, 2);
	CHECK_EQ(KLOOM_STATE_BLOCKED, 3);
	CHECK_EQ(KLOOM_STATE_PREEMPTED, 4);
	CHECK_EQ(KLOOM_FOR_NOTHING, 0);
	CHECK_EQ(KLOOM_FOR_WAKE, 1);
	CHECK_EQ(KLOOM_FOR_POLL, 2);
	CHECK_EQ(KLOOM_FOR_RECEIVE, 3);
	CHECK_EQ(KLOOM_FOR_SEND, 4);
	CHECK_EQ(KLOOM_FOR_FILE_READ, 5);
	CHECK_EQ(KLOOM_FOR_FILE_WRITE, 6);
	CHECK_EQ(KLOOM_FOR_SYNC, 7);
	CHECK_EQ(KLOOM_FOR_CALL, 8);
	CHECK_EQ(KLOOM_PREEMPT_MARK, 0x6b6c6f6d);
	CHECK_EQ(KLOOM_STACK_OFFSET(5 * 4096, 3 * 65536), 0x0300005000000000);
}

TEST(constants_of_interception_keep_their_values)
{
	CHECK_EQ(KLOOM_INTERCEPT_OFFSET, 0x40000000);
	CHECK_EQ(KLOOM_INTERCEPT_PTHREADS, 1);
	CHECK_EQ(KLOOM_DOORBELL_HELLO, 0);
	CHECK_EQ(KLOOM_DOORBELL_REPORT, 1);
	CHECK_EQ(KLOOM_DOORBELL_SERVE_TASKS, 2);
	CHECK_EQ(KLOOM_DOORBELL_RESUME, 3);
	CHECK_EQ(KLOOM_DOORBELL_TAKE_THREAD, 4);
	CHECK_EQ(KLOOM_DOORBELL_LEAVE, 5);
	CHECK_EQ(KLOOM_LIBRARY_CANCELS, 1);
	CHECK_EQ(KLOOM_FIRST_PTHREAD_ID, 0x8000000);
	CHECK_EQ(KLOOM_LAST_PTHREAD_ID, 0xfffffff);
	CHECK_EQ(KLOOM_CAUSE_OTHER_CALL, 507);
	CHECK_EQ(KLOOM_CAUSE_REGISTERS, 508);
	CHECK_EQ(KLOOM_CAUSE_LOCK, 509);
	CHECK_EQ(KLOOM_CAUSE_TRACER, 510);
	CHECK_EQ(KLOOM_CAUSE_CREATOR, 511);
}

TEST(version_tells_the_features_and_limits_before_setup)
{
	struct kloom_ioc_version version = raw_version();

	CHECK_EQ(version.abi, 1);
	CHECK_EQ(version.features & 1023, 1023);
	CHECK_GE(version.max_runtimes, 4096);
	CHECK_GE(version.max_tasks, 1 << 22);
	CHECK_GE(version.max_executors, 1024);
	CHECK_GE(version.max_carriers, 1 << 20);
	CHECK_GE(version.max_fds, 65536);
	CHECK_GE(version.max_classes, 64);
}

TEST(device_is_for_its_owner_and_group)
{
	struct stat status;

	CHECK_SYS(stat("/dev/kloom", &status));
	CHECK_EQ(status.st_mode, S_IFCHR | 0660);
}

#define GROWTH 40

static size_t first_size_of(unsigned int request)
{
	if (request == KLOOM_IOC_VERSION)
		return KLOOM_VERSION_SIZE_VER0;
	if (request == KLOOM_IOC_STATS)
		return KLOOM_STATS_SIZE_VER0;
	if (request == KLOOM_IOC_MANAGE)
		return KLOOM_MANAGE_SIZE_VER0;
	if (request == KLOOM_IOC_SETUP)
		return KLOOM_SETUP_SIZE_VER0;
	return request == KLOOM_IOC_SPAWN ? KLOOM_SPAWN_SIZE_VER0 : _IOC_SIZE(request);
}

/*
 * Makes the request with five sizes of its argument. Only the last passes the check of sizes, and
 * the request then gives @result.
 */
static void check_input_sizes(int device, unsigned int request, const void *argument, long result)
{
	size_t size = _IOC_SIZE(request);
	char *at_edge = edge_of_memory() - size;
	char grown[256] = "";

	memcpy(at_edge, argument, size);
	memcpy(grown, argument, size);
	CHECK_EQ(raw(device, WITH_SIZE(request, 0), grown), -EINVAL);
	CHECK_EQ(raw(device, WITH_SIZE(request, first_size_of(request) - 1), grown), -EINVAL);
	CHECK_EQ(raw(device, WITH_SIZE(request, size + 1), at_edge), -EFAULT);
	grown[size + GROWTH - 1] = 1;
	CHECK_EQ(raw(device, WITH_SIZE(request, size + GROWTH), grown), -E2BIG);
	CHECK_EQ(raw(device, WITH_SIZE(request, size + GROWTH - 1), grown), result);
}

TEST(larger_input_is_taken_if_the_rest_is_zero)
{
	int device = raw_open(), fds[2];

	unix_pair(fds);
	check_input_sizes(device, KLOOM_IOC_INTERCEPT, INTERCEPT(), 0);
	check_input_sizes(device, KLOOM_IOC_SETUP, SETUP(), 0);
	check_input_sizes(device, KLOOM_IOC_MANAGE, MANAGE(), 0);
	raw_become(device, FIRST_TASK);
	check_input_sizes(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK), 0);
	check_input_sizes(device, KLOOM_IOC_ADD_CLASS, CLASS(), 1);
	check_input_sizes(device, KLOOM_IOC_SET_CLASS, SET_CLASS(FIRST_TASK), 0);
	check_input_sizes(device, KLOOM_IOC_RENAME, &(struct kloom_ioc_rename){ 0 }, 0);
	check_input_sizes(device, KLOOM_IOC_HOLD, HOLD(), -ESRCH);
	check_input_sizes(device, KLOOM_IOC_WAIT, WAIT(.flags = KLOOM_WAIT_WAKE), -ETIME);
	check_input_sizes(device, KLOOM_IOC_SEND, TRANSFER(fds[0]), 1);
	check_input_sizes(device, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[1]), 1);
	check_input_sizes(device, KLOOM_IOC_RECEIVE, TRANSFER(fds[0]), 1);
}

static void check_output_sizes(int device, unsigned int request)
{
	size_t size = _IOC_SIZE(request);
	unsigned char usual[256], grown[256];

	/* As input, these bytes are KLOOM_ALL_EXECUTORS. */
	memset(usual, 0xff, sizeof(usual));
	memset(grown, 0xff, sizeof(grown));
	CHECK_EQ(raw(device, WITH_SIZE(request, first_size_of(request) - 1), grown), -EINVAL);
	CHECK_OK(memcmp(usual, grown, sizeof(grown)));

	CHECK_OK(raw(device, request, usual));
	CHECK_EQ(usual[size], 0xff);
	CHECK_OK(raw(device, WITH_SIZE(request, size + GROWTH), grown));
	memset(usual + size, 0, GROWTH);
	CHECK_OK(memcmp(usual, grown, sizeof(grown)));
	CHECK_EQ(raw(device, WITH_SIZE(request, size + 1), edge_of_memory() - size), -EFAULT);
}

TEST(larger_output_is_filled_up_with_zeros)
{
	int device = raw_runtime(SETUP());

	check_output_sizes(device, KLOOM_IOC_VERSION);
	check_output_sizes(device, KLOOM_IOC_STATS);
}

TEST_HARNESS_MAIN
