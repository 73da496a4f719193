/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_IOCTL_H
#define _KLOOM_IOCTL_H

struct file;

long kloom_ioctl(struct file *file, unsigned int request, unsigned long argument);

#endif /* _KLOOM_IOCTL_H */
