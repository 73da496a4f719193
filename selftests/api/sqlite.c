// SPDX-License-Identifier: GPL-2.0-only
/* The recipe for interrupting SQLite in docs/api/libraries.md. */
/* kernels: 6.1 6.12 */
#include "lib/sync.h"
#include "recipes/sqlite.h"

static const char endless[] =
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

static sqlite3 *open_database(void)
{
	sqlite3 *database;

	CHECK_EQ(sqlite3_open(":memory:", &database), SQLITE_OK);
	return database;
}

static int query_for_ever(void *database)
{
	started++;
	CHECK_EQ(run_sql(database, endless, KLOOM_NEVER), -ECANCELED);
	finished++;
	return 0;
}

TASK_TEST(a_drain_ends_a_query_that_outlasts_it, ONE_EXECUTOR)
{
	struct kloom_group *group = new_group(NULL);
	sqlite3 *database = open_database();

	add_member(group, query_for_ever, database);
	AWAIT(started);
	CHECK_EQ(kloom_group_drain(group, soon()), -ETIME);
	CHECK_OK(kloom_group_free(group));
	CHECK_EQ(finished, 1);
	CHECK_EQ(sqlite3_close(database), SQLITE_OK);
}

TASK_TEST(a_deadline_ends_a_query_and_leaves_the_connection_usable, DEFAULT_CONFIG)
{
	sqlite3 *database = open_database();

	CHECK_EQ(run_sql(database, endless, soon()), -ETIME);
	CHECK_OK(run_sql(database, "CREATE TABLE t(x)", patience()));
	CHECK_EQ(run_sql(database, "nonsense", patience()), -EIO);
	CHECK_EQ(sqlite3_close(database), SQLITE_OK);
}

TEST_HARNESS_MAIN
