// SPDX-License-Identifier: MIT
/*
 * Can one task stall another? A ticker shares one executor with a neighbour that never calls
 * kloom: first cooperatively, as in an event loop or a fiber library, then in the default mode.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <kloom.h>

#define STALL_MS 300
#define TICKS STALL_MS

struct trial {
	kloom_fn neighbour;
	int64_t late[TICKS];
};

struct slow_page {
	struct uffdio_range range;
	int faults;
};

static void must(int error)
{
	if (error)
		errx(1, "%s", kloom_strerror(error));
}

static void *spin(void *unused)
{
	for (int64_t end = kloom_now() + STALL_MS * KLOOM_MILLISECOND; kloom_now() < end;)
		;
	return unused;
}

static void *block(void *unused)
{
	usleep(STALL_MS * 1000);
	return unused;
}

/* A plain thread that stands in for a slow disk. */
static void *supply_page(void *arg)
{
	const struct slow_page *page = arg;
	struct uffdio_zeropage zeros = { .range = page->range };

	usleep(STALL_MS * 1000);
	if (ioctl(page->faults, UFFDIO_ZEROPAGE, &zeros))
		err(1, "cannot supply the page");
	return NULL;
}

static void *fault(void *unused)
{
	size_t size = getpagesize();
	char *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct slow_page page = {
		.range = { .start = (uintptr_t)memory, .len = size },
		.faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY),
	};
	struct uffdio_register watch = { .range = page.range,
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_api api = { .api = UFFD_API };
	pthread_t disk;

	if (memory == MAP_FAILED || page.faults < 0 || ioctl(page.faults, UFFDIO_API, &api) ||
	    ioctl(page.faults, UFFDIO_REGISTER, &watch))
		err(1, "cannot make a slow page with userfaultfd");
	must(-pthread_create(&disk, NULL, supply_page, &page));

	(void)*(volatile char *)memory;

	pthread_join(disk, NULL);
	close(page.faults);
	munmap(memory, size);
	return unused;
}

/* Each tick has a time of its own, so all those that a stall covers count as late. */
static void *tick(void *arg)
{
	struct trial *trial = arg;
	int64_t due = kloom_now();

	must(kloom_spawn(NULL, NULL, trial->neighbour, NULL));
	for (int i = 0; i < TICKS; i++) {
		due += KLOOM_MILLISECOND;
		must(kloom_sleep_until(due));
		trial->late[i] = kloom_now() - due;
	}
	return NULL;
}

static int compare_times(const void *a, const void *b)
{
	const int64_t *first = a, *second = b;

	return (*first > *second) - (*first < *second);
}

static void measure(struct trial *trial, unsigned int flags)
{
	const struct kloom_config config = { .executors = 1, .flags = flags };

	must(kloom_run(&config, tick, trial, NULL));
	qsort(trial->late, TICKS, sizeof(trial->late[0]), compare_times);
}

static void print_lateness(const struct trial *trial)
{
	printf("  %9.2f %8.2f", (double)trial->late[TICKS / 2] / KLOOM_MILLISECOND,
	       (double)trial->late[TICKS - 1] / KLOOM_MILLISECOND);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		kloom_fn fn;
	} neighbours[] = {
		{ "spins", spin },
		{ "blocks in libc", block },
		{ "takes a page fault", fault },
	};

	if (argc > 1)
		errx(2, "takes no arguments, not '%s'", argv[1]);

	for (size_t i = 0; i < sizeof(neighbours) / sizeof(neighbours[0]); i++) {
		struct trial cooperative = { .neighbour = neighbours[i].fn };
		struct trial standard = cooperative;

		measure(&cooperative, KLOOM_COOPERATIVE);
		measure(&standard, 0);
		/*
		 * Print the heading only now, so that a runtime that cannot start leaves only its
		 * error message.
		 */
		if (i == 0) {
			printf("How late a 1 ms ticker is, in ms, when for %d ms another task\n\n",
			       STALL_MS);
			printf("%-20s%20s%20s\n", "", "cooperative", "default");
			printf("%-20s%11s%9s%11s%9s\n", "", "median", "worst", "median", "worst");
		}
		printf("  %-18s", neighbours[i].name);
		print_lateness(&cooperative);
		print_lateness(&standard);
		putchar('\n');
	}
	return 0;
}
