// SPDX-License-Identifier: GPL-2.0-only
/*
 * entries TRACEPOINT CLIENT [ARGUMENT...]: runs a client, and prints as "entries" the kernel
 * entries that all other processes made meanwhile. In a quiet guest, those are the server's.
 * meter.h explains TRACEPOINT.
 */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"

int main(int argc, char **argv)
{
	struct entry_counter all, own;
	int status;
	pid_t pid;

	REQUIRE(argc > 2);
	own = open_entry_counter(CALLER_AND_CHILDREN, atol(argv[1]));
	all = open_entry_counter(WHOLE_MACHINE, atol(argv[1]));
	REQUIRE(!posix_spawnp(&pid, argv[2], NULL, NULL, &argv[2], environ));
	MUST(waitpid(pid, &status, 0));
	REQUIRE(status == 0);
	report("entries", count_entries(all) - count_entries(own));
	finish();
}
