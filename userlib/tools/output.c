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

struct text join_all(const char *const *parts)
{
	struct text result = { "" };
	size_t size = 0;

	for (; *parts; parts++) {
		size_t more = strnlen(*parts, sizeof(result.text) - 1 - size);

		memcpy(result.text + size, *parts, more);
		size += more;
	}
	result.text[size] = '\0';
	return result;
}

/* Gives the end of what it wrote, as stpcpy() does. */
static inline char *put_digits(char *out, uint64_t number, unsigned int base)
{
	char *end = out + 1;

	for (uint64_t rest = number; rest >= base; rest /= base)
		end++;
	*end = '\0';
	for (char *next = end; next > out; number /= base)
		*--next = "0123456789abcdef"[number % base];
	return end;
}

struct text decimal(uint64_t number)
{
	struct text result = { "" };

	put_digits(result.text, number, 10);
	return result;
}

struct text hex(uint64_t number)
{
	struct text result = { "" };

	put_digits(stpcpy(result.text, "0x"), number, 16);
	return result;
}

static void put_two_units(char *out, uint64_t large, unsigned int small, const char units[2])
{
	const char rest[] = { units[0], (char)('0' + small / 10), (char)('0' + small % 10),
			      units[1], 0 };

	memcpy(put_digits(out, large, 10), rest, sizeof(rest));
}

struct text duration(uint64_t nanoseconds)
{
	uint64_t tenths = nanoseconds / 100000000, seconds = tenths / 10;
	struct text result = { "" };
	char *end = result.text;

	if (!seconds) {
		strcpy(put_digits(end, nanoseconds / 1000000, 10), "ms");
	} else if (seconds < 60) {
		end = stpcpy(put_digits(end, seconds, 10), ".");
		strcpy(put_digits(end, tenths % 10, 10), "s");
	} else if (seconds < 3600) {
		put_two_units(end, seconds / 60, seconds % 60, "ms");
	} else if (seconds < 86400) {
		put_two_units(end, seconds / 3600, seconds / 60 % 60, "hm");
	} else {
		put_two_units(end, seconds / 86400, seconds / 3600 % 24, "dh");
	}
	return result;
}

/* Gives the end of the text, or its first byte that is not printable ASCII. */
static const char *skip_plain(const char *text)
{
	while (*text >= ' ' && *text <= '~')
		text++;
	return text;
}

char *put_padded(char *out, const char *name, int columns)
{
	const char *rest = skip_plain(name);
	int width = (int)(rest - name);

	if (*rest) {
		wchar_t wide[64];
		size_t length = mbstowcs(wide, rest, 64);

		width += length <= 64 ? wcswidth(wide, length) : 0;
	}
	out = stpcpy(out, name);
	if (width < columns)
		out = (char *)memset(out, ' ', columns - width) + columns - width;
	*out = '\0';
	return out;
}

struct text padded(const char *name, int columns)
{
	struct text result = { "" };

	put_padded(result.text, format("%.128s", name).text, MIN(columns, 120));
	return result;
}

char *make_printable(char *text)
{
	for (char *next = text + (skip_plain(text) - text); *next;) {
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
