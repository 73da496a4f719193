# SPDX-License-Identifier: GPL-2.0-only
# The layers, from the top.

obj-m := kloom.o
kloom-y := $(addprefix kmod/device/, main.o ioctl.o inspect.o stack.o mailboxes.o)
kloom-y += $(addprefix kmod/runtime/, thread.o runtime.o users.o switch.o)
kloom-y += $(addprefix kmod/wait/, resume.o poll.o transfer.o wait.o hold.o watch.o timer.o)
kloom-y += $(addprefix kmod/sched/, class.o handoff.o nudge.o tick.o pause.o mailbox.o wake.o \
	balance.o executor.o census.o delay.o spare.o poke.o trace.o)
kloom-y += $(addprefix kmod/policy/, fair.o class.o family.o)
kloom-y += $(addprefix kmod/base/, task.o carrier.o work.o)

ccflags-y := -I$(src) -I$(src)/kmod
