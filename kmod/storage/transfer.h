/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_STORAGE_TRANSFER_H
#define _KLOOM_STORAGE_TRANSFER_H

#include "storage/io.h"

bool kloom_file_transfer_is_served(struct file *file, const struct kloom_storage_call *call);
bool kloom_file_transfer_would_wait(struct file *file, const struct kloom_storage_call *call);
long kloom_file_transfer_begin(struct kloom_io *io, const struct kloom_storage_call *call);
long kloom_file_transfer_resume(struct kloom_io *io);

#endif /* _KLOOM_STORAGE_TRANSFER_H */
