// SPDX-License-Identifier: MIT
/* kloom run: becomes the program, with libkloom-posix loaded ahead of libc. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "program.h"
#include "report.h"
#include "uapi/kloom.h"
#include "userlib/base/quota.h"
#include "userlib/posix/settings.h"

#define LAYER "libkloom-posix.so.0"

/*
 * The library is beside this program, as in build/, or under the same prefix, or on the loader's
 * path.
 */
static const char *find_layer(void)
{
	char *self = must(realpath("/proc/self/exe", NULL)), *folder = dirname(self);
	const char *const places[] = { "/", "/../lib/" };
	const struct link_map *object;
	void *layer = NULL;

	for (size_t i = 0; !layer && i < sizeof(places) / sizeof(places[0]); i++) {
		char *path = format_new("%s%s" LAYER, folder, places[i]);

		layer = dlopen(path, RTLD_LAZY);
		free(path);
	}
	free(self);
	layer = layer ?: dlopen(LAYER, RTLD_LAZY);
	if (!layer || dlinfo(layer, RTLD_DI_LINKMAP, &object))
		errx(STATUS_FAILED, "%s; 'make lib' builds it, and libkloom0 has it", dlerror());
	if (strpbrk(object->l_name, " :"))
		errx(STATUS_FAILED,
		     "cannot preload %s: LD_PRELOAD takes no space or colon in a path",
		     object->l_name);
	return object->l_name;
}

/* False if KLOOM_BACKEND lets the program keep its threads. */
static bool check_device(void)
{
	const char *backend = getenv("KLOOM_BACKEND") ?: "";
	struct kloom_ioc_version version = { 0 };
	int device;

	if (!strcmp(backend, "threads"))
		return false;
	device = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (device < 0 && !strcmp(backend, "auto"))
		return false;
	if (device < 0)
		fail("cannot run threads as tasks (see 'kloom doctor'): " DEVICE);
	if (ioctl(device, KLOOM_IOC_VERSION, &version) ||
	    !(version.features & KLOOM_FEATURE_DISPATCH))
		errx(STATUS_FAILED, "the module is older than this tool; see 'kloom doctor'");
	close(device);
	return true;
}

static void set_variable(const char *name, const char *value)
{
	if (setenv(name, value, true))
		fail("cannot set %s", name);
}

/* Adds an item to a variable that lists them with colons between, unless the marker is in it. */
static void add_to_variable(const char *name, const char *marker, const char *item, bool in_front)
{
	const char *others = getenv(name) ?: "";
	char *all;

	if (strstr(others, marker))
		return;
	all = format_new("%s%s%s", in_front ? item : others, *others ? ":" : "",
			 in_front ? others : item);
	set_variable(name, all);
	free(all);
}

static void pass_settings_on(const struct options *options)
{
	unsigned long quota = kloom__quota_cpus();

	set_variable(RUN_VARIABLE, "1");
	if (options->only)
		set_variable(ONLY_VARIABLE, options->only);
	else
		unsetenv(ONLY_VARIABLE);
	if (options->stack_size)
		set_variable(STACK_VARIABLE, format("%zu", options->stack_size).text);
	if (options->executors)
		set_variable(EXECUTORS_VARIABLE, format("%u", options->executors).text);
	if (quota <= UINT_MAX)
		set_variable(QUOTA_VARIABLE, format("%lu", quota).text);
	if (options->stats)
		set_variable(COUNTERS_VARIABLE, start_reporter(options->json).text);
}

int command_run(const struct options *options)
{
	char *path = find_program(*options->program);

	if (check_device()) {
		/* With --only, this program may do no more than start the chosen ones. */
		if (!options->only)
			insist_on_preloadable(path);
		/* A sanitizer's library must be loaded first, and the user's last option wins. */
		add_to_variable("LD_PRELOAD", LAYER, find_layer(), false);
		add_to_variable("ASAN_OPTIONS", SANITIZER_OPTION, SANITIZER_OPTION, true);
		pass_settings_on(options);
	} else {
		warnx("%s keeps its threads, as KLOOM_BACKEND allows", *options->program);
	}
	execvp(path, options->program);
	err(errno == ENOENT ? STATUS_NO_PROGRAM : STATUS_CANNOT_EXECUTE, "cannot run %s", path);
}
