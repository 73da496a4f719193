/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SERVE_H
#define _KLOOM_SERVE_H

#include <linux/types.h>

void kloom_serve(struct callback_head *work);

#endif /* _KLOOM_SERVE_H */
