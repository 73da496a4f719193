// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <wchar.h>

#include "append.h"

static char *append_two_units(char *out, uint64_t large, unsigned int small, const char units[2])
{
	out = append_decimal(out, large);
	*out++ = units[0];
	*out++ = (char)('0' + small / 10);
	*out++ = (char)('0' + small % 10);
	*out++ = units[1];
	return out;
}

char *append_duration(char *out, uint64_t nanoseconds)
{
	uint64_t tenths = nanoseconds / 100000000, seconds = tenths / 10;

	if (!seconds)
		return append(append_decimal(out, nanoseconds / 1000000), "ms");
	if (seconds < 60) {
		out = append(append_decimal(out, seconds), ".");
		return append(append_decimal(out, tenths % 10), "s");
	}
	if (seconds < 3600)
		return append_two_units(out, seconds / 60, seconds % 60, "ms");
	if (seconds < 86400)
		return append_two_units(out, seconds / 3600, seconds / 60 % 60, "hm");
	return append_two_units(out, seconds / 86400, seconds / 3600 % 24, "dh");
}

int width_of(const char *name)
{
	wchar_t wide[64];
	size_t length;
	int plain = 0;

	while (is_plain(name[plain]))
		plain++;
	if (!name[plain])
		return plain;
	length = mbstowcs(wide, name + plain, 64);
	return plain + (length <= 64 ? wcswidth(wide, length) : 0);
}
