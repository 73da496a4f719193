/* SPDX-License-Identifier: MIT */
/* A program that is about to be run. These end the tool if they cannot do their job. */
#ifndef KLOOM_TOOLS_PROGRAM_H
#define KLOOM_TOOLS_PROGRAM_H

/* Gives the path of the file that a shell would run. The path always has a slash. */
char *find_program(const char *name);

/*
 * Fails with the reason, if the loader would ignore LD_PRELOAD for the program or its interpreter.
 */
void insist_on_preloadable(const char *path);

#endif /* KLOOM_TOOLS_PROGRAM_H */
