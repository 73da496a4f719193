/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_ERROR_H
#define KLOOM_ERROR_H

/* Tells kloom_strerror() why the runtime could not start, or 0 if it could. Gives result back. */
int kloom__note_start(int result);

#endif /* KLOOM_ERROR_H */
