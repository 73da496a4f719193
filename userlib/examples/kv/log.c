// SPDX-License-Identifier: MIT
/*
 * The log is in the Redis protocol. A record is a status line, its head, and then a command:
 *
 *	+SIZE ~SIZE CHECKSUM
 *	*3 $3 SET $1 a $1 1
 *
 * The head tells a record that a crash cut short from one whose lengths are damaged. To the parser
 * both run past the end of the file, but the second may hide records that were acknowledged.
 */
#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <kloom.h>

#include "log.h"

#define HEAD_SHAPE "+xxxxxxxx xxxxxxxx xxxxxxxx\r\n"
#define HEAD_SIZE ((off_t)sizeof(HEAD_SHAPE) - 1)

static const char *log_path;
static int fd;

/*
 * One task at a time writes and syncs, on behalf of all. Linux reports a failure to only one sync,
 * so a second sync could succeed for data that was lost. Take this lock before pending_lock.
 */
static struct kloom_mutex commit_lock;
static _Atomic off_t committed;

static struct kloom_mutex pending_lock;
static sds pending; /* the records that are not written yet */
static _Atomic off_t appended;
static bool is_open; /* set before there are other tasks that log */

/* FNV-1a. */
static uint32_t checksum(const char *bytes, size_t size)
{
	uint32_t sum = 2166136261;

	while (size--)
		sum = (sum ^ (unsigned char)*bytes++) * 16777619;
	return sum;
}

void log_append(const char *name, sds *args, int count)
{
	uint32_t size, sum;
	sds command;

	if (!is_open)
		return;
	command = must_have(sdscatprintf(must_have(sdsempty()), "*%d\r\n$%zu\r\n%s\r\n", count + 1,
					 strlen(name), name));
	for (int i = 0; i < count; i++)
		command = append_bulk(command, args[i]);
	size = sdslen(command);
	sum = checksum(command, size);

	kloom_mutex_enter(&pending_lock);
	pending = must_have(sdscatprintf(pending, "+%08x %08x %08x\r\n", size, ~size, sum));
	pending = must_have(sdscatsds(pending, command));
	appended += HEAD_SIZE + size;
	kloom_mutex_unlock(&pending_lock);
	sdsfree(command);
}

off_t log_size(void)
{
	return appended;
}

/*
 * The store now has changes that the log will never have, so the server cannot go on. The records
 * that failed are cut off. Otherwise the next server might read them from the page cache, and build
 * on data that the disk lacks.
 */
static _Noreturn void give_up(const char *what, int error)
{
	warnx("cannot %s %s: %s", what, log_path, strerror(-error));
	if (ftruncate(fd, committed))
		warn("cannot cut %s back to %jd bytes", log_path, (intmax_t)committed);
	exit(1);
}

static void commit_pending(void)
{
	sds batch;
	int error;

	kloom_mutex_enter(&pending_lock);
	batch = pending;
	pending = must_have(sdsempty());
	kloom_mutex_unlock(&pending_lock);

	for (size_t done = 0; done < sdslen(batch);) {
		ssize_t count = kloom_pwrite(fd, batch + done, sdslen(batch) - done,
					     committed + done, KLOOM_NEVER);

		if (count <= 0)
			give_up("write", count ? (int)count : -EIO);
		done += count;
	}
	error = kloom_fdatasync(fd, KLOOM_NEVER);
	if (error)
		give_up("sync", error);
	committed += sdslen(batch);
	sdsfree(batch);
}

void log_commit(off_t size)
{
	if (committed >= size)
		return;
	/*
	 * The batch has other tasks' records too, so a cancel of this task must not cut the commit
	 * short.
	 */
	kloom_shield();
	kloom_mutex_enter(&commit_lock);
	if (committed < size)
		commit_pending();
	kloom_mutex_unlock(&commit_lock);
	kloom_unshield();
}

static _Noreturn void refuse(off_t offset)
{
	if (!offset)
		errx(1, "%s is damaged at byte 0, or is no log of kv's; it is unchanged", log_path);
	errx(1,
	     "%s is damaged at byte %jd; it is unchanged. Restore it, or truncate it to that size "
	     "and lose the writes that follow",
	     log_path, (intmax_t)offset);
}

static void read_bytes(struct kloom_reader *input, char *bytes, size_t size)
{
	int error = kloom_reader_exact(input, bytes, size, NULL, KLOOM_NEVER);

	if (error)
		errx(1, "cannot read %s: %s", log_path, strerror(-error));
}

static bool begins_a_head(const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (HEAD_SHAPE[i] == 'x' ? !isxdigit((unsigned char)bytes[i]) :
					   bytes[i] != HEAD_SHAPE[i])
			return false;
	return true;
}

static bool replay_array(const redisReply *array, replay_fn *replay)
{
	sds *words = must_have(calloc(array->elements + 1, sizeof(*words)));
	size_t count = 0;
	bool is_valid;

	for (; count < array->elements && array->element[count]->type == REDIS_REPLY_STRING;
	     count++)
		words[count] = must_have(
			sdsnewlen(array->element[count]->str, array->element[count]->len));
	is_valid = count == array->elements && count >= 2 &&
		   replay(words[0], words + 1, (int)count - 1);
	sdsfreesplitres(words, (int)count);
	return is_valid;
}

static bool replay_command(const char *bytes, size_t size, replay_fn *replay)
{
	redisReader *parser = must_have(redisReaderCreate());
	void *array = NULL;
	bool is_valid = !redisReaderFeed(parser, bytes, size) &&
			!redisReaderGetReply(parser, &array) && array &&
			parser->pos == parser->len && replay_array(array, replay);

	freeReplyObject(array);
	redisReaderFree(parser);
	return is_valid;
}

/* Gives the size of the record at @offset, or 0 if the file ends first. */
static off_t replay_record(struct kloom_reader *input, off_t offset, off_t end, replay_fn *replay)
{
	off_t head_size = MIN(HEAD_SIZE, end - offset);
	char head[HEAD_SIZE], *command;
	uint32_t size;

	read_bytes(input, head, head_size);
	if (!begins_a_head(head, head_size))
		refuse(offset);
	if (head_size < HEAD_SIZE)
		return 0;
	size = strtoul(head + 1, NULL, 16);
	if (!size || strtoul(head + 10, NULL, 16) != (uint32_t)~size)
		refuse(offset);
	if (size > end - offset - HEAD_SIZE)
		return 0;
	command = must_have(malloc(size));
	read_bytes(input, command, size);
	if (strtoul(head + 19, NULL, 16) != checksum(command, size) ||
	    !replay_command(command, size, replay))
		refuse(offset);
	free(command);
	return HEAD_SIZE + size;
}

/* Gives the size of the whole records. */
static off_t replay_file(off_t end, replay_fn *replay)
{
	struct kloom_reader input;
	char buffer[65536];
	off_t offset = 0, size;

	kloom_reader_init(&input, fd, buffer, sizeof(buffer));
	while (offset < end && (size = replay_record(&input, offset, end, replay)))
		offset += size;
	return offset;
}

/*
 * Syncs the log and its directory. The last server may have been killed before its sync, and the
 * name of a new file needs a sync too.
 */
static void sync_with_name(void)
{
	char *path = realpath(log_path, NULL);
	int directory = path ? open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	int error;

	if (directory < 0)
		err(1, "cannot open the directory of %s", log_path);
	error = kloom_fsync(fd, KLOOM_NEVER) ?: kloom_fsync(directory, KLOOM_NEVER);
	if (error)
		errx(1, "cannot sync %s: %s", log_path, strerror(-error));
	close(directory);
	free(path);
}

void log_open(const char *path, replay_fn *replay)
{
	struct stat info;

	log_path = path;
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
	if (fd < 0)
		err(1, "cannot open %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB)) {
		if (errno == EWOULDBLOCK)
			errx(1, "%s is in use by another server", path);
		err(1, "cannot lock %s", path);
	}
	if (fstat(fd, &info) || !S_ISREG(info.st_mode))
		errx(1, "%s is not a regular file", path);
	appended = committed = replay_file(info.st_size, replay);
	if (committed < info.st_size) {
		warnx("cutting an unfinished record off %s, at byte %jd", path,
		      (intmax_t)committed);
		if (ftruncate(fd, committed))
			err(1, "cannot truncate %s", path);
	}
	sync_with_name();
	pending = must_have(sdsempty());
	is_open = true;
}
