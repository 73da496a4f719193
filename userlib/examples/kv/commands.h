/* SPDX-License-Identifier: MIT */
/* Each command gets its arguments, as many as main.c's table allows, and leaves a reply. */
#ifndef KV_COMMANDS_H
#define KV_COMMANDS_H

#include "client.h"

typedef void command_fn(struct client *client, sds *args, int count);

command_fn store_set, store_get, store_del, store_incr, store_expire;
command_fn topic_publish, topic_subscribe, topic_unsubscribe;

/* Fills the store from the log at @path, and logs each change from then on. Exits if it cannot. */
void store_restore(const char *path);

/* Puts the messages that have been published so far ahead of the next reply. */
void topic_catch_up(struct client *client);
void topic_leave_all(struct client *client);

#endif
