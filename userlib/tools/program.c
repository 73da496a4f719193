// SPDX-License-Identifier: MIT
/* Finds a program, and looks at what kind it is. */
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "program.h"

#define MAX_SCRIPTS 4 /* a script's interpreter may be a script too, to this depth */

char *find_program(const char *name)
{
	char *folders, *rest, *folder, *path;
	struct stat status;

	if (strchr(name, '/'))
		return must(strdup(name));
	folders = rest = must(strdup(getenv("PATH") ?: "/bin:/usr/bin"));
	while ((folder = strsep(&rest, ":"))) {
		path = format_new("%s/%s", *folder ? folder : ".", name);
		if (!stat(path, &status) && S_ISREG(status.st_mode) && !eaccess(path, X_OK)) {
			free(folders);
			return path;
		}
		free(path);
	}
	errx(STATUS_NO_PROGRAM, "cannot run %s: command not found", name);
}

static const char *obstacle_in(Elf *elf)
{
	size_t count = 0, size = 0;
	const char *image = elf_rawfile(elf, &size);
	GElf_Phdr segment;

	elf_getphdrnum(elf, &count);
	for (size_t i = 0; i < count; i++) {
		if (!gelf_getphdr(elf, (int)i, &segment) || segment.p_type != PT_INTERP)
			continue;
		if (segment.p_offset < size && segment.p_filesz <= size - segment.p_offset &&
		    memmem(image + segment.p_offset, segment.p_filesz, LD_SO, sizeof(LD_SO)))
			return NULL;
		return "it is built for another machine, or for a libc other than glibc";
	}
	return "it is a static program, into which no library can be loaded";
}

static const char *obstacle_at(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	const char *obstacle = NULL;

	if (elf_kind(elf) == ELF_K_ELF)
		obstacle = obstacle_in(elf);
	elf_end(elf);
	return obstacle;
}

static const char *obstacle_in_rights(const char *path, mode_t mode)
{
	if (mode & S_ISUID)
		return "it is set-uid, and the loader preloads no library into such a program";
	if (mode & S_ISGID && mode & S_IXGRP)
		return "it is set-gid, and the loader preloads no library into such a program";
	if (geteuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "it has file capabilities, and the loader preloads no library into such a program";
	return NULL;
}

/* A file that cannot be read or run passes here, and the exec reports it. */
void insist_on_preloadable(const char *path)
{
	const char *obstacle = NULL;
	struct text interpreter;

	elf_version(EV_CURRENT);
	for (int scripts = 0; !obstacle && scripts <= MAX_SCRIPTS; scripts++) {
		struct text start = { "" };
		struct stat status;
		int fd;

		if (stat(path, &status) || !S_ISREG(status.st_mode))
			return;
		fd = open(path, O_RDONLY | O_CLOEXEC);
		if (read(fd, start.text, sizeof(start.text) - 1) > 0 &&
		    sscanf(start.text, "#!%255s", interpreter.text) == 1) {
			path = interpreter.text;
		} else {
			obstacle = obstacle_in_rights(path, status.st_mode) ?: obstacle_at(fd);
			scripts = MAX_SCRIPTS;
		}
		close(fd);
	}
	if (obstacle)
		errx(STATUS_FAILED, "cannot run the threads of %s as tasks: %s",
		     make_printable(must(strdup(path))), obstacle);
}
