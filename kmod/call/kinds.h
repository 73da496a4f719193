/* SPDX-License-Identifier: GPL-2.0-only */
/* The kinds of wait that an intercepted call can make. Each has its own table of operations. */
#ifndef _KLOOM_KINDS_H
#define _KLOOM_KINDS_H

#include <linux/magic.h>

#include "call/waiting.h"

extern const struct kloom_waiting_ops kloom_futex_waits;
extern const struct kloom_waiting_ops kloom_sleep_waits;
extern const struct kloom_waiting_ops kloom_transfer_waits;
extern const struct kloom_waiting_ops kloom_poll_waits;
extern const struct kloom_waiting_ops kloom_socket_waits;
extern const struct kloom_waiting_ops kloom_epoll_waits;
extern const struct kloom_waiting_ops kloom_storage_waits;

bool kloom_file_call_would_wait(const struct kloom_call *call, struct file *file);
bool kloom_epoll_may_lose_events(const struct kloom_call *control);

/* Files without an inode of their own can be told apart only by the name that they were given. */
static inline bool kloom_file_is_named(const struct file *file, const char *name)
{
	return file_inode(file)->i_sb->s_magic == ANON_INODE_FS_MAGIC &&
	       !strcmp(file->f_path.dentry->d_name.name, name);
}

#endif /* _KLOOM_KINDS_H */
