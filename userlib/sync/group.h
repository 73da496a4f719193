/* SPDX-License-Identifier: MIT */
/* What select needs of a group. */
#ifndef KLOOM_GROUP_H
#define KLOOM_GROUP_H

#include "userlib/base/record.h"

/*
 * A channel that is closed once the caller's group is closing. NULL if the caller is in no group.
 */
struct kloom_chan *kloom__closing_chan(const struct kloom__task *caller);

#endif /* KLOOM_GROUP_H */
