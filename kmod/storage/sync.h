/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_STORAGE_SYNC_H
#define _KLOOM_STORAGE_SYNC_H

#include "storage/io.h"

bool kloom_sync_is_served(const struct file *file);
long kloom_sync_begin(struct kloom_io *io);

int kloom_syncs_init(void);
void kloom_syncs_exit(void);

#endif /* _KLOOM_STORAGE_SYNC_H */
