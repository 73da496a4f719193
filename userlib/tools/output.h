/* SPDX-License-Identifier: MIT */
/* Text, JSON, and allocation. A function here that fails ends the program. */
#ifndef KLOOM_TOOLS_OUTPUT_H
#define KLOOM_TOOLS_OUTPUT_H

#include <dirent.h>
#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A short text that is passed by value, and lasts to the end of the caller's statement. */
struct text {
	char text[512];
};

__attribute__((format(printf, 1, 2))) struct text format(const char *pattern, ...);
/* The same with no limit on the length. The caller frees the result. */
__attribute__((format(printf, 1, 2))) char *format_new(const char *pattern, ...);
struct text duration(uint64_t nanoseconds);
struct text padded(const char *name, int columns);

/* Replaces what is not printable UTF-8, so that a name can steer neither terminal nor parser. */
char *make_printable(char *text);

/* Ends the program with errno's message, and with the exit status that suits errno. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *pattern, ...);
void *must(void *allocated);
void *copy_of(const void *from, size_t size);
DIR *open_directory(const char *path);
/* False too if the file cannot be read. */
bool file_has(const char *path, const char *text);
void finish_file(FILE *file, const char *name);

/* Makes room for the element at index count, in an array that only ever grows by one. */
void *grow(void *array, size_t count, size_t size);

json_object *new_object(void);
json_object *put_json(json_object *object, const char *key, json_object *value);
json_object *put_object(json_object *object, const char *key);
json_object *put_array(json_object *object, const char *key);
json_object *append_object(json_object *array);
void put_text(json_object *object, const char *key, const char *text);
void put_number(json_object *object, const char *key, int64_t number);
/* Ids and addresses are text, since they have more bits than some parsers' numbers. */
void put_hex(json_object *object, const char *key, uint64_t number);
/* Prints the object on one line, and frees it. */
void print_json(FILE *file, json_object *object);

#endif /* KLOOM_TOOLS_OUTPUT_H */
