/* SPDX-License-Identifier: MIT */
/* A task's life in a husk. */
#ifndef KLOOM_OWN_TLS_H
#define KLOOM_OWN_TLS_H

#include "userlib/base/record.h"

/* Moves the calling task into its husk, and runs it. */
_Noreturn void kloom__own_tls_begin(struct kloom__task *task);

#endif /* KLOOM_OWN_TLS_H */
