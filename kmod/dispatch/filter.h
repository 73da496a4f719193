/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_FILTER_H
#define _KLOOM_FILTER_H

#include "pthread/member.h"

/*
 * Runs before a call that installs a seccomp filter. If the filter forbids the crew's calls, the
 * process stops making crew pthreads. Returns -EINTR if a signal comes first.
 */
int kloom_prepare_for_filter(struct kloom_member *member);

#endif /* _KLOOM_FILTER_H */
