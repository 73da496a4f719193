// SPDX-License-Identifier: MIT
/*
 * The library passes its own ids, flags and structs to the module unchanged. This fails the build
 * if they differ from the module's.
 */
#include "userlib/backend/device/carrier/sys.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours " is not " #theirs)
#define SAME_FIELD(kind, field) \
	SAME(offsetof(struct kloom__##kind##_args, field), offsetof(struct kloom_ioc_##kind, field))
#define SAME_SIZE(kind) SAME(sizeof(struct kloom__##kind##_args), sizeof(struct kloom_ioc_##kind))

SAME(KLOOM__SLOT_BITS, KLOOM_SLOT_BITS);
SAME(KLOOM_NEVER, KLOOM_DEADLINE_NEVER);
SAME(KLOOM__WAIT_WAKE, KLOOM_WAIT_WAKE);
SAME(KLOOM__CANCELLED, KLOOM_WAIT_CANCEL);
SAME(KLOOM__KILLED, KLOOM_WAIT_KILL);
SAME(KLOOM__WAIT_EXCLUSIVE, KLOOM_WAIT_EXCLUSIVE);
SAME(KLOOM__WAIT_LOCK, KLOOM_WAIT_LOCK);
SAME(KLOOM__TRANSFER_ORDINARY, KLOOM_TRANSFER_ORDINARY);
SAME(KLOOM__TRANSFER_STORAGE, KLOOM_TRANSFER_STORAGE);
SAME(KLOOM__STORAGE_VECTOR, KLOOM_STORAGE_VECTOR);
SAME(KLOOM__FILE_POSITION, KLOOM_STORAGE_POSITION);
SAME(KLOOM__READ, KLOOM_STORAGE_READ);
SAME(KLOOM__WRITE, KLOOM_STORAGE_WRITE);
SAME(KLOOM__FETCH, KLOOM_STORAGE_FETCH);
SAME(KLOOM__SYNC, KLOOM_STORAGE_SYNC);
SAME(KLOOM__SYNC_DATA, KLOOM_STORAGE_SYNC_DATA);
SAME(KLOOM_DELAYS_BUCKETS, KLOOM_DELAY_BUCKETS);

SAME_SIZE(wait);
SAME_FIELD(wait, deadline);
SAME_FIELD(wait, fds);
SAME_FIELD(wait, nr_fds);
SAME_FIELD(wait, flags);

SAME_SIZE(transfer);
SAME_FIELD(transfer, deadline);
SAME_FIELD(transfer, buffer);
SAME_FIELD(transfer, size);
SAME_FIELD(transfer, fd);
SAME_FIELD(transfer, flags);

SAME_SIZE(storage);
SAME_FIELD(storage, deadline);
SAME_FIELD(storage, buffer);
SAME_FIELD(storage, size);
SAME_FIELD(storage, fd);
SAME_FIELD(storage, flags);
SAME_FIELD(storage, operation);
SAME_FIELD(storage, offset);

SAME_SIZE(exchange);
SAME_FIELD(exchange, send_buffer);
SAME_FIELD(exchange, send_size);
SAME_FIELD(exchange, sent);
SAME_FIELD(exchange, receive);
