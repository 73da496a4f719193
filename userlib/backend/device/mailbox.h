/* SPDX-License-Identifier: MIT */
/* Waking a task, if possible without entering the kernel. */
#ifndef KLOOM_MAILBOX_H
#define KLOOM_MAILBOX_H

#include "kloom.h"

int kloom__mailboxes_map(unsigned int executors);
void kloom__mailboxes_unmap(void);

/* The back end's operation wake. */
void kloom__device_wake(kloom_task_t id);

#endif /* KLOOM_MAILBOX_H */
