// SPDX-License-Identifier: MIT
/* Each check relies on the checks before it, so the first fault ends the command. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "uapi/kloom.h"

#define DISPATCH "/sys/module/kloom/parameters/dispatch"
#define NEW_KERNEL "sudo apt install linux-image-$(dpkg --print-architecture) && sudo reboot"

/* A fault is a finding that has a fix. */
struct finding {
	struct text found, fix;
};

static struct finding fault(const char *found, const char *fix)
{
	return (struct finding){ format("%s", found), format("%s", fix) };
}

static bool is_loaded(void)
{
	return file_has("/proc/misc", " kloom\n");
}

static struct finding check_kernel(const struct utsname *system)
{
	if (strverscmp(system->release, "6.1") < 0)
		return fault(format("Linux %s is older than 6.1", system->release).text,
			     NEW_KERNEL);
	if (strstr(system->version, "PREEMPT_RT"))
		return fault("this kernel has PREEMPT_RT, under which the module cannot work",
			     NEW_KERNEL);
	if (!is_loaded() && file_has("/proc/kallsyms", " schedule\n") &&
	    !file_has("/proc/kallsyms", " preempt_notifier_register\n"))
		return fault("this kernel has no preempt notifiers, which come with CONFIG_KVM",
			     NEW_KERNEL);
	return (struct finding){ .found = format("Linux %s", system->release) };
}

static struct finding check_module(const struct utsname *system)
{
	if (is_loaded())
		return (struct finding){ .found = { "loaded" } };
	if (!file_has(format("/lib/modules/%s/modules.dep", system->release).text, "/kloom.ko"))
		return fault("not installed for this kernel",
			     "sudo apt install linux-headers-$(uname -r) && sudo make install && "
			     "sudo modprobe kloom  # in kloom's source directory");
	if (file_has("/sys/module/module/parameters/sig_enforce", "Y") ||
	    file_has("/sys/kernel/security/lockdown", "[integrity]"))
		return fault("not loaded, and this kernel takes only signed modules",
			     "sudo modprobe kloom || sudo mokutil --import /var/lib/dkms/mok.pub");
	return fault("installed, but not loaded", "sudo modprobe kloom");
}

static bool is_listed_in(const struct group *group, const char *user)
{
	for (char **member = group->gr_mem; *member; member++)
		if (!strcmp(*member, user))
			return true;
	return false;
}

static struct finding explain_refusal(void)
{
	const struct passwd *user = getpwuid(geteuid());
	const struct group *group = getgrnam("kloom");
	struct stat device;

	if (!group || stat(DEVICE, &device) || device.st_gid != group->gr_gid ||
	    (device.st_mode & 0060) != 0060)
		return fault(DEVICE " is not open to the group kloom",
			     "sudo groupadd -rf kloom && sudo chgrp kloom " DEVICE
			     " && sudo chmod 660 " DEVICE "  # 'make install-rules' makes it last");
	if (user && is_listed_in(group, user->pw_name))
		return fault("you joined the group kloom after you logged in",
			     "newgrp kloom  # or log in again");
	return fault(DEVICE " is for the group kloom, and you are not in it",
		     "sudo usermod -aG kloom $USER  # and log in again");
}

static struct finding check_device(const struct utsname *system)
{
	int device = open(DEVICE, O_RDWR | O_CLOEXEC), error = errno;
	struct text found = format("%s: %s", DEVICE, strerror(error));

	(void)system;
	if (device >= 0) {
		close(device);
		return (struct finding){ .found = { DEVICE " opens" } };
	}
	if (error == EACCES)
		return explain_refusal();
	if (error == EPERM)
		return fault(found.text,
			     "docker run --device " DEVICE " ...  # or your container's like");
	if (error == EUSERS)
		return fault("you have too many runtimes", "kloom ps --summary  # and end some");
	return fault(found.text, "sudo rm -f " DEVICE " && sudo mknod -m 660 " DEVICE
				 " c $(tr : ' ' </sys/class/misc/kloom/dev)"
				 "  # a container needs --device " DEVICE);
}

static struct finding check_version(const struct utsname *system)
{
	struct kloom_ioc_version version = { 0 };
	int device = open(DEVICE, O_RDWR | O_CLOEXEC);

	(void)system;
	if (device >= 0) {
		ioctl(device, KLOOM_IOC_VERSION, &version);
		close(device);
	}
	if (version.abi == KLOOM_ABI && (version.features & KLOOM_FEATURES) == KLOOM_FEATURES)
		return (struct finding){ .found = format("ABI %u", version.abi) };
	return fault(
		format("the module has ABI %u and features %#llx, but this release needs %u and %#x",
		       version.abi, version.features, KLOOM_ABI, KLOOM_FEATURES)
			.text,
		"sudo rmmod kloom && sudo modprobe kloom  # with both from one release");
}

static struct finding check_dispatch(const struct utsname *system)
{
	(void)system;
	if (file_has(DISPATCH, "N"))
		return fault(
			"the module's parameter 'dispatch' is off, so programs under kloom run keep their threads",
			"echo 1 | sudo tee " DISPATCH
			"  # and look for dispatch= in /etc/modprobe.d");
	return (struct finding){ .found = { "not turned off" } };
}

static const struct check {
	const char *name;
	struct finding (*run)(const struct utsname *system);
} checks[] = {
	{ "kernel", check_kernel },   { "module", check_module },     { "device", check_device },
	{ "version", check_version }, { "dispatch", check_dispatch }, { 0 },
};

int command_doctor(const struct options *options)
{
	json_object *report = new_object(), *list = put_array(report, "checks");
	struct utsname system;
	bool well = true;

	uname(&system);
	for (const struct check *check = checks; well && check->name; check++) {
		struct finding finding = check->run(&system);
		json_object *object = append_object(list);

		well = !*finding.fix.text;
		put_text(object, "check", check->name);
		put_text(object, "found", finding.found.text);
		if (!well)
			put_text(object, "fix", finding.fix.text);
		if (options->json)
			continue;
		printf("%-4s %-8s %s\n", well ? "ok" : "FAIL", check->name, finding.found.text);
		if (!well)
			printf("\nTo fix it:\n    %s\n", finding.fix.text);
	}
	if (options->json)
		print_json(stdout, report);
	else
		json_object_put(report);
	return well ? 0 : STATUS_FAULT_FOUND;
}
