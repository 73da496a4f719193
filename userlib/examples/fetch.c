// SPDX-License-Identifier: MIT
/*
 * Downloads many URLs at once into a database. libcurl and SQLite know nothing of kloom: they
 * block, and other tasks run meanwhile. A group sets the limit and the deadline.
 */
#include <curl/curl.h>
#include <err.h>
#include <getopt.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include <kloom.h>

#define BODY_MAX (512L * 1024 * 1024)

static const char usage[] =
	"Usage: fetch [--limit N] [--timeout SECONDS] DATABASE URL...\n"
	"Fills the table downloads(url, body, error), N at a time (16) and within SECONDS (60).\n";

static const char schema[] =
	"CREATE TABLE IF NOT EXISTS downloads(url TEXT PRIMARY KEY, body BLOB, error TEXT)";

/* A failure leaves the body of an earlier run alone. */
static const char upsert[] = "INSERT INTO downloads VALUES(?1, ?2, ?3) ON CONFLICT(url) "
			     "DO UPDATE SET body = coalesce(?2, body), error = ?3";

static const char out_of_time[] = "out of time";
static long limit = 16, timeout = 60;

static struct kloom_mutex lock; /* guards the next three */
static sqlite3 *database;
static sqlite3_stmt *insert;
static int failures;

static void check(int code, int wanted)
{
	if (code != wanted)
		errx(1, "database: %s", sqlite3_errmsg(database));
}

static void store(const char *url, const char *body, size_t size, const char *error)
{
	/* This ignores a cancel, so what came in time is stored even after the deadline. */
	kloom_mutex_enter(&lock);
	check(sqlite3_bind_text(insert, 1, url, -1, SQLITE_STATIC), SQLITE_OK);
	check(sqlite3_bind_blob64(insert, 2, error ? NULL : body, size, SQLITE_STATIC), SQLITE_OK);
	check(sqlite3_bind_text(insert, 3, error, -1, SQLITE_STATIC), SQLITE_OK);
	check(sqlite3_step(insert), SQLITE_DONE);
	sqlite3_reset(insert);
	if (error) {
		warnx("%s: %s", url, error);
		failures++;
	}
	kloom_mutex_unlock(&lock);
}

static size_t on_data(char *data, size_t size, size_t count, void *body)
{
	return ftell(body) < BODY_MAX ? fwrite(data, size, count, body) : 0;
}

/*
 * A cancel cannot interrupt libcurl, but libcurl calls this at least once a second, and stops if it
 * gives true.
 */
static int on_progress(void *arg, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	(void)arg, (void)a, (void)b, (void)c, (void)d;
	return kloom_cancelled();
}

/* Gives NULL, or what went wrong. */
static const char *transfer(const char *url, FILE *body, char message[CURL_ERROR_SIZE])
{
	CURL *curl = curl_easy_init();
	CURLcode code;

	if (!curl)
		return "out of memory";
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
	curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, message);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	code = curl_easy_perform(curl);
	curl_easy_cleanup(curl);
	if (code == CURLE_OK)
		return NULL;
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return out_of_time;
	return message[0] ? message : curl_easy_strerror(code);
}

static int download(void *url)
{
	char message[CURL_ERROR_SIZE] = "", *body = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&body, &size);
	const char *error = stream ? transfer(url, stream, message) : "out of memory";

	if (stream && fclose(stream))
		error = "out of memory";
	store(url, body, size, error);
	free(body);
	return 0;
}

static void *download_all(void *urls)
{
	struct kloom_group_config config = {
		.deadline = kloom_now() + timeout * KLOOM_SECOND,
		.limit = limit,
	};
	struct kloom_group *group;
	int error = kloom_group_new(&group, &config);

	if (error)
		errx(1, "%s", kloom_strerror(error));
	for (char **url = urls; *url; url++) {
		error = kloom_group_spawn(group, NULL, download, *url, KLOOM_NEVER);
		if (error)
			store(*url, NULL, 0,
			      error == -ECANCELED ? out_of_time : kloom_strerror(error));
	}
	/* Each download records its own failure, the deadline included. */
	(void)kloom_group_wait(group, KLOOM_NEVER);
	kloom_group_free(group);
	return NULL;
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "limit", required_argument, NULL, 'l' },
		{ "timeout", required_argument, NULL, 't' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) == 'l' || option == 't') {
		char *end;
		long number = strtol(optarg, &end, 10);

		if (*end || number < 1 || number > 1000000)
			errx(2, "expected a number from 1 to 1000000, not '%s'", optarg);
		*(option == 'l' ? &limit : &timeout) = number;
	}
	if (option != -1 || argc - optind < 2) {
		fputs(usage, stderr);
		exit(2);
	}
}

int main(int argc, char **argv)
{
	int error;

	parse_options(argc, argv);
	check(sqlite3_open(argv[optind], &database), SQLITE_OK);
	sqlite3_busy_timeout(database, 10000);
	check(sqlite3_exec(database, schema, NULL, NULL, NULL), SQLITE_OK);
	check(sqlite3_prepare_v2(database, upsert, -1, &insert, NULL), SQLITE_OK);
	if (curl_global_init(CURL_GLOBAL_DEFAULT))
		errx(1, "libcurl did not start");
	error = kloom_run(NULL, download_all, argv + optind + 1, NULL);
	if (error)
		errx(1, "%s", kloom_strerror(error));
	curl_global_cleanup();
	sqlite3_finalize(insert);
	sqlite3_close(database);
	return failures ? 1 : 0;
}
