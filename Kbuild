# SPDX-License-Identifier: GPL-2.0-only
# The layers, from the top.

obj-m := kloom.o
kloom-y := $(addprefix kmod/device/, main.o ioctl.o inspect.o stack.o)
kloom-y += $(addprefix kmod/runtime/, thread.o runtime.o switch.o)
kloom-y += $(addprefix kmod/wait/, poll.o transfer.o wait.o watch.o timer.o)
kloom-y += $(addprefix kmod/sched/, nudge.o executor.o spare.o trace.o)
kloom-y += $(addprefix kmod/policy/, fair.o)
kloom-y += $(addprefix kmod/base/, task.o)

ccflags-y := -I$(src) -I$(src)/kmod
