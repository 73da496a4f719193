/* SPDX-License-Identifier: MIT */
/* What the runtime needs to know of the program and its shared libraries. */
#ifndef KLOOM_OBJECTS_H
#define KLOOM_OBJECTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void kloom__objects_survey(void);

/* Keeps the shared object that contains this address loaded, even after dlclose(). */
void kloom__objects_keep_loaded(const void *address);

/* The room that the thread-locals of all objects take out of each thread's stack. */
size_t kloom__objects_tls_size(void);

/* Whether pc is in code that other tasks rely on to finish: libc, malloc, the loader or kloom. */
bool kloom__is_system_code(uintptr_t pc);
bool kloom__is_library_code(uintptr_t pc);

/* The build moves all of the library's code to one section, and the linker marks its ends. */
extern const char __start_kloom_text[] __attribute__((visibility("hidden")));
extern const char __stop_kloom_text[] __attribute__((visibility("hidden")));

#endif /* KLOOM_OBJECTS_H */
