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

/* Beside this program, as in build/; under its prefix; or where the loader looks. */
static const char *find_layer(void)
{
	char *self = must(realpath("/proc/self/exe", NULL)), *folder = dirname(self), *path;
	const char *const places[] = { "/", "/../lib/" };
	const struct link_map *object;
	void *layer = NULL;

	for (size_t i = 0; !layer && i < sizeof(places) / sizeof(places[0]); i++) {
		if (asprintf(&path, "%s%s" LAYER, folder, places[i]) < 0)
			fail("out of memory");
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
	device = open("/dev/kloom", O_RDWR | O_CLOEXEC);
	if (device < 0 && !strcmp(backend, "auto"))
		return false;
	if (device < 0)
		fail("cannot run threads as tasks (see 'kloom doctor'): /dev/kloom");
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

/* Behind those that are there, since a sanitizer must come first. */
static void preload(const char *layer)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	char *all;

	if (strstr(others, LAYER))
		return;
	if (asprintf(&all, "%s%s%s", others, *others ? ":" : "", layer) < 0)
		fail("out of memory");
	set_variable("LD_PRELOAD", all);
	free(all);
}

/* In front of the user's own, which then win. */
static void let_sanitizers_start(void)
{
	const char *others = getenv("ASAN_OPTIONS") ?: "";
	char *all;

	if (strstr(others, SANITIZER_OPTION))
		return;
	if (asprintf(&all, SANITIZER_OPTION "%s%s", *others ? ":" : "", others) < 0)
		fail("out of memory");
	set_variable("ASAN_OPTIONS", all);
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
		/* The first program need only start the ones that are meant. */
		if (!options->only)
			insist_on_preloadable(path);
		preload(find_layer());
		let_sanitizers_start();
		pass_settings_on(options);
	} else {
		warnx("%s keeps its threads, as KLOOM_BACKEND allows", *options->program);
	}
	execvp(path, options->program);
	err(errno == ENOENT ? STATUS_NO_PROGRAM : STATUS_CANNOT_EXECUTE, "cannot run %s", path);
}
