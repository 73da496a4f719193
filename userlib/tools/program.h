/* SPDX-License-Identifier: MIT */
/* A program that is about to be run. These end the tool if they cannot do their job. */
#ifndef KLOOM_TOOLS_PROGRAM_H
#define KLOOM_TOOLS_PROGRAM_H

/* The file that a shell would run, in a path that has a slash. */
char *find_program(const char *name);

/* Says why not, if the loader would ignore LD_PRELOAD for it or for its interpreter. */
void insist_on_preloadable(const char *path);

#endif /* KLOOM_TOOLS_PROGRAM_H */
