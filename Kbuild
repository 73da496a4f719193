# SPDX-License-Identifier: GPL-2.0-only
# The layers, from the top.

obj-m := kloom.o
kloom-y := $(addprefix kmod/device/, main.o ioctl.o inspect.o stack.o mailboxes.o intercept.o \
	pthreads.o)
kloom-y += $(addprefix kmod/dispatch/, probe.o classify.o serve.o names.o own.o filter.o table.o)
kloom-y += $(addprefix kmod/pthread/, create.o birth.o rescue.o run.o promote.o manager.o crew.o \
	upcall.o native.o creds.o signal.o member.o pthread.o process.o context.o)
kloom-y += $(addprefix kmod/call/, owned.o futex.o transfer.o poll.o ready.o sleep.o storage.o \
	waiting.o hooks.o)
kloom-y += $(addprefix kmod/runtime/, thread.o runtime.o users.o switch.o stop.o identity.o)
kloom-y += $(addprefix kmod/wait/, resume.o poll.o transfer.o storage.o wait.o freeze.o watch.o \
	timer.o)
kloom-y += $(addprefix kmod/storage/, storage.o transfer.o sync.o io.o)
kloom-y += $(addprefix kmod/sched/, class.o handoff.o preempt.o tick.o mailbox.o wake.o \
	balance.o executor.o count.o delay.o spare.o kick.o trace.o)
kloom-y += $(addprefix kmod/policy/, levels.o classes.o guess.o)
kloom-y += $(addprefix kmod/base/, task.o carrier.o work.o)

ccflags-y := -I$(src) -I$(src)/kmod
