/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_NATIVE_H
#define _KLOOM_NATIVE_H

#include "guest/member.h"

extern const struct kloom_identity_ops kloom_native_ops;

int kloom_native_serve(struct kloom_host *host, const struct kloom_library *library);

/* These do not sleep. */
struct kloom_carrier *kloom_native_carrier(void);
struct kloom_guest *kloom_native_caller(const struct kloom_host *host);
struct kloom_carrier *kloom_native_carrier_for_errand(const struct kloom_host *host);
void kloom_native_pin_self(struct kloom_guest *guest);
void kloom_native_pin_if_rights_differ(void);
bool kloom_native_takes_more_signals(const struct kloom_host *host);
void kloom_native_leave(struct kloom_guest *guest);

/* These follow up a call that a thread has made. */
void kloom_native_note_rights(const struct kloom_host *host);
void kloom_native_note_name(const struct kloom_host *host);

/* The guest on whose behalf the calling thread makes a call, or NULL. */
static inline struct kloom_guest *kloom_calling_guest(const struct kloom_member *member)
{
	return member->guest ?: kloom_native_caller(member->host);
}

#endif /* _KLOOM_NATIVE_H */
