# SPDX-License-Identifier: GPL-2.0-only

obj-m := kloom.o
kloom-y := $(addprefix kmod/, main.o ioctl.o inspect.o stack.o switch.o carrier.o runtime.o preempt.o \
	transfer.o poll.o wait.o watch.o timer.o task.o slice.o executor.o spare.o trace.o)

ccflags-y := -I$(src)
