// SPDX-License-Identifier: GPL-2.0-only
/*
 * pq_deadline CONNINFO shared|default: 16 tasks each wait in libpq for a query of 3 s, in a group
 * with a deadline of 200 ms. The deadline reaches only tasks without KLOOM_SHARED_TLS.
 */
#include <err.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <kloom.h>
#include <postgresql/libpq-fe.h>

#define QUERIES 16

static struct kloom_attr attr;
static atomic_int cut_short, ended;

static int query(PGconn *connection, const char *text)
{
	PGresult *result = PQexec(connection, text);
	int failed = PQresultStatus(result) != PGRES_TUPLES_OK;

	PQclear(result);
	return failed;
}

static int query_slowly(void *connection)
{
	cut_short += query(connection, "select pg_sleep(3)");
	ended++;
	return 0;
}

static long count_threads(void)
{
	struct stat status;

	if (stat("/proc/self/task", &status))
		err(1, "/proc/self/task");
	return (long)status.st_nlink - 2;
}

static void *query_all(void *connections)
{
	int64_t start = kloom_now();
	struct kloom_group_config config = { .deadline = start + 200 * KLOOM_MILLISECOND };
	struct kloom_group *group;
	long threads = 0;
	int error = kloom_group_new(&group, &config);

	for (int i = 0; i < QUERIES && !error; i++)
		error = kloom_group_spawn(group, &attr, query_slowly, ((PGconn **)connections)[i],
					  KLOOM_NEVER);
	if (error)
		errx(1, "cannot start the queries: %s", kloom_strerror(error));
	do {
		long now = count_threads();

		threads = now > threads ? now : threads;
	} while (ended < QUERIES && !kloom_sleep(KLOOM_MILLISECOND));
	error = kloom_group_wait(group, KLOOM_NEVER);
	if (error != -ETIME)
		errx(1, "the group did not end by its deadline: %s", kloom_strerror(error));
	printf("milliseconds %ld\nthreads %ld\ncut_short %d\n",
	       (long)((kloom_now() - start) / KLOOM_MILLISECOND), threads, cut_short);
	kloom_group_free(group);
	return NULL;
}

int main(int argc, char **argv)
{
	PGconn *connections[QUERIES];
	int error;

	if (argc != 3)
		errx(2, "usage: pq_deadline CONNINFO shared|default");
	attr.flags = strcmp(argv[2], "shared") ? 0 : KLOOM_SHARED_TLS;
	for (int i = 0; i < QUERIES; i++) {
		connections[i] = PQconnectdb(argv[1]);
		if (query(connections[i], "select pg_sleep(0)"))
			errx(1, "%s", PQerrorMessage(connections[i]));
	}
	error = kloom_run(NULL, query_all, connections, NULL);
	if (error)
		errx(1, "%s", kloom_strerror(error));
	for (int i = 0; i < QUERIES; i++)
		PQfinish(connections[i]);
	return 0;
}
