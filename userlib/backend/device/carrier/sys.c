// SPDX-License-Identifier: MIT
/* Opens the device, and notices if the program closes it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys.h"

int kloom__device = -1;
const struct kloom__callbacks *kloom__callbacks;
static struct stat device_status;

static bool is_lost(int fd)
{
	struct stat now;
	long error = kloom__syscall(SYS_fstat, fd, &now);

	return error ? error == -EBADF :
		       now.st_dev != device_status.st_dev || now.st_ino != device_status.st_ino;
}

/*
 * Closing the descriptor ended the runtime. To open the device again would only make a new, empty
 * runtime.
 */
static void exit_if_device_closed(void)
{
	static const char message[] =
		"kloom: the program closed the runtime's descriptor for /dev/kloom; call closefrom(), "
		"close_range() and the like before kloom_run(), or in a child\n";
	static atomic_flag said = ATOMIC_FLAG_INIT;
	int fd = __atomic_load_n(&kloom__device, __ATOMIC_ACQUIRE);

	if (fd < 0 || !is_lost(fd))
		return;
	while (atomic_flag_test_and_set(&said))
		kloom__syscall(SYS_ppoll);
	kloom__syscall(SYS_write, STDERR_FILENO, message, sizeof(message) - 1);
	_Exit(127);
}

/*
 * A file that has taken the descriptor's number may give any error. But it is unlikely to give
 * those that the module gives every day, so those need no check.
 */
bool kloom__request_needs_retry(long error, int fd)
{
	if (error == -ETIME || error == -ECANCELED || error == -EINTR || error == -ESRCH ||
	    error == -ENOTSOCK || error == -EINPROGRESS)
		return false;
	exit_if_device_closed();
	return fd >= 0 && kloom__clones_recheck(fd);
}

/*
 * Keeps the device off descriptors 0 to 2. It opens the device again in place of using dup(),
 * because the module takes any close of a runtime's file to mean that its owner is done.
 */
static int open_above_stdio(void)
{
	unsigned int taken = 0;
	int fd;

	while ((fd = (int)kloom__syscall(SYS_openat, AT_FDCWD, "/dev/kloom", O_RDWR | O_CLOEXEC)) >=
		       0 &&
	       fd <= STDERR_FILENO)
		taken |= 1U << fd;
	for (int low = 0; low <= STDERR_FILENO; low++)
		if (taken & 1U << low)
			kloom__syscall(SYS_close, low);

	/*
	 * A device node without its module gives ENODEV or ENXIO, and a container's device filter
	 * gives EPERM.
	 */
	if (fd == -ENODEV || fd == -ENXIO)
		return -ENOENT;
	return fd == -EPERM ? -EACCES : fd;
}

static int check_version(struct kloom_ioc_version *version)
{
	if (kloom__request(KLOOM_IOC_VERSION, (uintptr_t)version) || version->abi != KLOOM_ABI ||
	    (version->features & KLOOM_FEATURES) != KLOOM_FEATURES)
		return -EPROTO;
	return 0;
}

int kloom__device_open(struct kloom_ioc_version *version)
{
	int fd = open_above_stdio(), error;

	if (fd < 0)
		return fd;
	kloom__syscall(SYS_fstat, fd, &device_status);
	kloom__clones_share(fd);
	kloom__device = fd;
	error = check_version(version);
	if (error)
		kloom__device_close();
	return error;
}

void kloom__device_close(void)
{
	kloom__clones_close();
	kloom__syscall(SYS_close, kloom__device);
	kloom__device = -1;
}

/* The address, or a negative errno. */
long kloom__device_map_stacks(size_t stack_size, size_t guard_size, size_t length)
{
	exit_if_device_closed();
	return kloom__syscall(SYS_mmap, NULL, length, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_NORESERVE, kloom__device,
			      KLOOM_STACK_OFFSET(stack_size, guard_size));
}
