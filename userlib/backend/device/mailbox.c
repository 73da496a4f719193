// SPDX-License-Identifier: MIT
/*
 * A task that wakes another often waits next. So it leaves the wake in its executor's mailbox, and
 * the module delivers it during that wait's request, which saves a kernel entry.
 */
#include <sys/mman.h>

#include "mailbox.h"
#include "userlib/backend/device/carrier/carrier.h"
#include "userlib/backend/device/carrier/sys.h"

static struct kloom_mailbox *mailboxes;
static size_t size;

int kloom__mailboxes_map(unsigned int executors)
{
	long address = kloom__syscall(SYS_mmap, NULL, executors * sizeof(*mailboxes),
				      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
				      kloom__device, KLOOM_MAILBOX_OFFSET);

	if (address < 0)
		return (int)address;
	mailboxes = (struct kloom_mailbox *)address;
	size = executors * sizeof(*mailboxes);
	return 0;
}

void kloom__mailboxes_unmap(void)
{
	struct kloom_mailbox *mapped = mailboxes;

	/* Clear the pointer before unmapping, since another thread may fork at any point. */
	mailboxes = NULL;
	if (mapped)
		kloom__syscall(SYS_munmap, mapped, size);
}

void kloom__device_wake(kloom_task_t id)
{
	const struct kloom__carrier *carrier = kloom__likely_carrier();
	__u64 empty = KLOOM_MAILBOX_EMPTY;

	if (!carrier || !__atomic_compare_exchange_n(&mailboxes[carrier->executor].wake, &empty, id,
						     false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		kloom__request(KLOOM_IOC_WAKE, id);
}
