// SPDX-License-Identifier: MIT
/*
 * From a URL's path to an open file. Unlike a read, an open that goes to the disk blocks a thread.
 * So only a few tasks at a time may make such an open.
 */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <kloom.h>

#include "files.h"

#define INDEX "index.html"
#define READING (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) /* a FIFO must not block the open */
#define SLOW_OPENS 8

static struct kloom_sem slow_opens;

static const char *media_type(const char *path)
{
	static const struct {
		const char *suffix, *type;
	} types[] = {
		{ ".html", "text/html; charset=utf-8" },
		{ ".txt", "text/plain; charset=utf-8" },
		{ ".md", "text/plain; charset=utf-8" },
		{ ".css", "text/css" },
		{ ".js", "text/javascript" },
		{ ".json", "application/json" },
		{ ".pdf", "application/pdf" },
		{ ".wasm", "application/wasm" },
		{ ".gif", "image/gif" },
		{ ".jpeg", "image/jpeg" },
		{ ".jpg", "image/jpeg" },
		{ ".png", "image/png" },
		{ ".svg", "image/svg+xml" },
	};
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < sizeof(types) / sizeof(types[0]); i++)
		if (!strcasecmp(suffix, types[i].suffix))
			return types[i].type;
	return "application/octet-stream";
}

/* Undoes %XX in place. Refuses %00, which would cut the name short. */
static bool unescape(char *path)
{
	char *out = path;

	for (const char *in = path; *in; in++, out++) {
		*out = *in;
		if (*in != '%')
			continue;
		if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]))
			return false;
		*out = (char)strtol((char[]){ in[1], in[2], '\0' }, NULL, 16);
		if (!*out)
			return false;
		in += 2;
	}
	*out = '\0';
	return true;
}

static enum http_status status_of(int error)
{
	switch (error) {
	case EACCES:
		return HTTP_STATUS_FORBIDDEN;
	case EAGAIN:
	case ECANCELED:
	case EMFILE:
	case ENFILE:
	case ENOMEM:
	case ETIME:
		return HTTP_STATUS_SERVICE_UNAVAILABLE;
	case EIO:
		return HTTP_STATUS_INTERNAL_SERVER_ERROR;
	default:
		return HTTP_STATUS_NOT_FOUND;
	}
}

/* The digits come out backwards, which is as good in an ETag and far cheaper than sprintf(). */
static char *put_hex(char *out, char before, uint64_t number)
{
	*out++ = before;
	for (; number; number >>= 4)
		*out++ = "0123456789abcdef"[number & 15];
	return out;
}

static void set_validators(struct file *file, const struct stat *info)
{
	time_t now = time(NULL);
	char *end = put_hex(file->tag, '"', info->st_size);

	end = put_hex(end, '-', info->st_mtim.tv_sec);
	end = put_hex(end, '-', info->st_mtim.tv_nsec);
	strcpy(end, "\"");
	file->modified = MAX(0, MIN(info->st_mtime, now));
}

/* Refuses every link and every "..", even those that would stay inside. */
static int open_by_steps(int root, const char *name)
{
	char copy[strlen(name) + 1], *rest = strcpy(copy, name);
	int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);

	while (fd >= 0 && rest) {
		const char *step = strsep(&rest, "/");
		int directory = fd,
		    flags = READING | O_NOFOLLOW | (rest ? O_PATH | O_DIRECTORY : 0);

		errno = EXDEV;
		fd = strcmp(step, "..") ? openat(directory, *step ? step : ".", flags) : -1;
		close(directory);
	}
	return fd < 0 ? -errno : fd;
}

/*
 * The kernel refuses every path that leaves the root, by ".." or by a link. Valgrind does not
 * support openat2(), so there this gives -ENOSYS.
 */
static int open_inside(int root, const char *name, uint64_t resolve)
{
	static atomic_bool lacks_openat2;
	struct open_how how = { READING, 0, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS | resolve };
	int fd;

	if (lacks_openat2)
		return -ENOSYS;
	fd = (int)syscall(SYS_openat2, root, name, &how, sizeof(how));
	if (fd >= 0)
		return fd;
	if (errno == ENOSYS)
		lacks_openat2 = true;
	return -errno;
}

/* Gives a descriptor or a negative errno. Before Linux 5.12, RESOLVE_CACHED is invalid. */
static int open_in_turn(int root, const char *name, int64_t timeout)
{
	int error, fd = open_inside(root, name, RESOLVE_CACHED);

	if (fd != -EAGAIN && fd != -EINVAL && fd != -ENOSYS)
		return fd;
	error = kloom_sem_acquire(&slow_opens, kloom_now() + timeout);
	if (error)
		return error;
	fd = open_inside(root, name, 0);
	if (fd == -ENOSYS)
		fd = open_by_steps(root, name);
	kloom_sem_release(&slow_opens);
	return fd;
}

static enum http_status open_beneath(struct file *file, int root, const char *name, int64_t timeout)
{
	struct stat info = { 0 };

	file->fd = open_in_turn(root, name, timeout);
	if (file->fd < 0)
		return status_of(-file->fd);
	if (fstat(file->fd, &info) || !S_ISREG(info.st_mode)) {
		close(file->fd);
		return S_ISDIR(info.st_mode) ? HTTP_STATUS_MOVED_PERMANENTLY :
					       HTTP_STATUS_NOT_FOUND;
	}
	file->size = info.st_size;
	file->type = media_type(name);
	set_validators(file, &info);
	return HTTP_STATUS_OK;
}

static enum http_status open_index(struct file *file, int root, const char *directory,
				   int64_t timeout)
{
	char name[strlen(directory) + sizeof(INDEX)];
	enum http_status status;

	strcpy(stpcpy(name, directory), INDEX);
	status = open_beneath(file, root, name, timeout);
	return status == HTTP_STATUS_MOVED_PERMANENTLY ? HTTP_STATUS_NOT_FOUND : status;
}

void files_init(void)
{
	kloom_sem_init(&slow_opens, SLOW_OPENS);
}

enum http_status file_open(struct file *file, int root, char *path, int64_t timeout)
{
	if (!unescape(path))
		return HTTP_STATUS_BAD_REQUEST;
	path += strspn(path, "/");
	if (!*path || path[strlen(path) - 1] == '/')
		return open_index(file, root, path, timeout);
	return open_beneath(file, root, path, timeout);
}
