/* SPDX-License-Identifier: MIT */
/* An append-only log of commands. Until it is open, nothing is logged and nobody waits. */
#ifndef KV_LOG_H
#define KV_LOG_H

#include <stdbool.h>
#include <sys/types.h>

#include "bytes.h"

/*
 * Is called for each record, which has at least one argument. Gives false if the record makes no
 * sense.
 */
typedef bool replay_fn(const char *name, sds *args, int count);

/* Creates the log, or replays it. Exits if it is damaged or in use. */
void log_open(const char *path, replay_fn *replay);

/* Adds a record, in memory only, so it may be called under a lock. */
void log_append(const char *name, sds *args, int count);

/* The size of the log with every record that has been added, whether written or not. */
off_t log_size(void);

/* Waits until the first @size bytes are on disk. Exits if they cannot be. */
void log_commit(off_t size);

#endif
