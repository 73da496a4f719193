/* SPDX-License-Identifier: MIT */
/* One connection, in the Redis protocol. */
#ifndef KV_CLIENT_H
#define KV_CLIENT_H

#include <hiredis/hiredis.h>
#include <stdbool.h>

#include <kloom.h>

#include "bytes.h"

struct client {
	int fd;
	struct kloom_reader input;
	redisReader *parser;
	sds output; /* replies wait here until the commands that came together are done */
	off_t log_needed; /* the replies also wait until this much of the log is on disk */
	struct kloom_chan *mailbox; /* of sds, once it has subscribed */
	int topics;
	bool has_quit;
	bool is_last; /* the server is stopping, and has looked for commands once more */
};

/* Gives the next command's words, or NULL when the connection is over. */
sds *client_read(struct client *client, int *count);
int client_flush(struct client *client);

#define reply(client, ...) \
	((client)->output = must_have(sdscatprintf((client)->output, __VA_ARGS__)))

#endif
