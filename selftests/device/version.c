// SPDX-License-Identifier: GPL-2.0-only
/* The library on a module of another release, whose answer to KLOOM_IOC_VERSION a thread gives. */
/* quick: 6.1/1 6.12/2 */
#include <sys/ioctl.h>

#include "lib/raw.h"
#include "lib/seccomp.h"
#include "lib/tasks.h"

static struct kloom_ioc_version claimed;

static void *answer_once(void *listener)
{
	struct seccomp_notif request = { 0 };

	CHECK_SYS(ioctl((int)as_int(listener), SECCOMP_IOCTL_NOTIF_RECV, &request));
	*(struct kloom_ioc_version *)(uintptr_t)request.data.args[2] = claimed;
	CHECK_SYS(ioctl((int)as_int(listener), SECCOMP_IOCTL_NOTIF_SEND,
			&(struct seccomp_notif_resp){ .id = request.id }));
	return NULL;
}

/* Gives the result of kloom_run(). A process can do this once. */
static int run_on(uint32_t abi, uint64_t features)
{
	pthread_t module;
	int listener, error;

	claimed = raw_version();
	claimed.abi = abi;
	claimed.features = features;
	listener = intercept(CALL_REQUEST, KLOOM_IOC_VERSION, SECCOMP_RET_USER_NOTIF);
	module = start_thread(answer_once, as_ptr(listener));
	error = kloom_run(NULL, give_back, NULL, NULL);
	join_thread(module);
	CHECK_EQ(finished, !error);
	CHECK_EQ(find_descriptor("/dev/kloom"), -1);
	return error;
}

TEST(another_abi_is_refused)
{
	CHECK_EQ(run_on(KLOOM_ABI + 1, raw_version().features), -EPROTO);
}

TEST(module_without_preemption_is_refused)
{
	CHECK_EQ(run_on(KLOOM_ABI, raw_version().features & ~KLOOM_FEATURE_PREEMPT), -EPROTO);
}

TEST(module_without_stacks_is_refused)
{
	CHECK_EQ(run_on(KLOOM_ABI, raw_version().features & ~KLOOM_FEATURE_STACKS), -EPROTO);
}

TEST(module_without_classes_is_refused)
{
	CHECK_EQ(run_on(KLOOM_ABI, raw_version().features & ~KLOOM_FEATURE_CLASSES), -EPROTO);
}

TEST(module_without_dispatch_is_refused)
{
	CHECK_EQ(run_on(KLOOM_ABI, raw_version().features & ~KLOOM_FEATURE_DISPATCH), -EPROTO);
}

TEST(later_module_with_more_features_is_accepted)
{
	CHECK_OK(run_on(KLOOM_ABI, UINT64_MAX));
}

TEST_HARNESS_MAIN
