// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>
#include <wctype.h>

#include "append.h"
#include "command.h"
#include "output.h"

struct text format(const char *pattern, ...)
{
	struct text result = { "" };
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(result.text, sizeof(result.text), pattern, arguments);
	va_end(arguments);
	return result;
}

char *format_new(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	if (vasprintf(&text, pattern, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return must(text);
}

struct text duration(uint64_t nanoseconds)
{
	struct text result = { "" };

	append_duration(result.text, nanoseconds);
	return result;
}

struct text padded(const char *name, int columns)
{
	return format("%s%*s", name, MAX(columns - width_of(name), 0), "");
}

char *make_printable(char *text)
{
	char *next = text;

	while (is_plain(*next))
		next++;
	while (*next) {
		wchar_t character;
		size_t size = mbrtowc(&character, next, MB_CUR_MAX, &(mbstate_t){ 0 });

		if (size <= MB_CUR_MAX && iswprint(character))
			next += size;
		else
			*next++ = '?';
	}
	return text;
}

_Noreturn void fail(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	vwarn(pattern, arguments);
	va_end(arguments);
	exit(errno == EPERM || errno == EACCES ? STATUS_NOT_PERMITTED : STATUS_FAILED);
}

void *must(void *allocated)
{
	if (!allocated)
		errx(STATUS_FAILED, "out of memory");
	return allocated;
}

void *copy_of(const void *from, size_t size)
{
	return memcpy(must(malloc(size)), from, size);
}

DIR *open_directory(const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		fail("cannot read %s", path);
	return directory;
}

bool file_has(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t size = 0;
	bool found = false;

	if (!file)
		return false;
	while (!found && getline(&line, &size, file) > 0)
		found = strstr(line, text);
	free(line);
	fclose(file);
	return found;
}

void finish_file(FILE *file, const char *name)
{
	if (fflush(file) || ferror(file) || fclose(file))
		fail("cannot write %s", name);
}

void *grow(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : must(reallocarray(array, count ? 2 * count : 1, size));
}

json_object *put_json(json_object *object, const char *key, json_object *value)
{
	if (json_object_object_add_ex(object, key, must(value), JSON_C_OBJECT_KEY_IS_CONSTANT))
		must(NULL);
	return value;
}

json_object *new_object(void)
{
	return must(json_object_new_object());
}

json_object *put_object(json_object *object, const char *key)
{
	return put_json(object, key, new_object());
}

json_object *put_array(json_object *object, const char *key)
{
	return put_json(object, key, json_object_new_array());
}

json_object *append_object(json_object *array)
{
	json_object *object = new_object();

	return must(json_object_array_add(array, object) ? NULL : object);
}

void put_text(json_object *object, const char *key, const char *text)
{
	put_json(object, key, json_object_new_string(text));
}

void put_number(json_object *object, const char *key, int64_t number)
{
	put_json(object, key, json_object_new_int64(number));
}

void put_hex(json_object *object, const char *key, uint64_t number)
{
	put_text(object, key, format("%#" PRIx64, number).text);
}

void print_json(FILE *file, json_object *object)
{
	const char *text = json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);

	fprintf(file, "%s\n", (const char *)must((void *)text));
	json_object_put(object);
}
