// SPDX-License-Identifier: MIT
/* HTTP's dates. gmtime_r() and timegm() take the time zone's lock, which all tasks would share. */
#include <string.h>

#include "date.h"

#define DAY (24 * 60 * 60)
#define LAYOUT "Www, DD Mmm YYYY hh:mm:ss GMT"

/* The days from 1970 to the first of a month. January is 0. */
static long days_until(long year, int month)
{
	static const short before[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334 };
	long last = month < 2 ? year - 1 : year; /* the last year whose February is over */
	long leap_days = last / 4 - last / 100 + last / 400 - (1969 / 4 - 1969 / 100 + 1969 / 400);

	return (year - 1970) * 365 + leap_days + before[month];
}

static long year_of(time_t when)
{
	long year = 1970 + when / DAY / 365;

	while (days_until(year, 0) > when / DAY)
		year--;
	return year;
}

static void put_digits(char *out, int count, long number)
{
	for (; count--; number /= 10)
		out[count] = (char)('0' + number % 10);
}

char *date_put(char *out, time_t when)
{
	long days = when / DAY, year = year_of(when);
	char *end = stpcpy(out, LAYOUT);
	int month = (int)(days - days_until(year, 0)) / 31;

	if (month < 11 && days_until(year, month + 1) <= days)
		month++;
	memcpy(out, &"ThuFriSatSunMonTueWed"[days % 7 * 3], 3);
	put_digits(out + 5, 2, days - days_until(year, month) + 1);
	memcpy(out + 8, &"JanFebMarAprMayJunJulAugSepOctNovDec"[month * 3], 3);
	put_digits(out + 12, 4, year);
	put_digits(out + 17, 2, when / 3600 % 24);
	put_digits(out + 20, 2, when / 60 % 60);
	put_digits(out + 23, 2, when % 60);
	return end;
}

/*
 * A shared task keeps its thread until it waits. If this were inlined, the compiler could reuse the
 * address of a thread-local across a wait.
 */
__attribute__((noinline)) char *date_put_now(char *out)
{
	static _Thread_local char text[sizeof(LAYOUT)];
	static _Thread_local time_t second = -1;
	time_t now = time(NULL);

	if (now != second) {
		date_put(text, now);
		second = now;
	}
	return stpcpy(out, text);
}

static bool has_form(const char *text, const char *form, struct tm *parts)
{
	const char *end = strptime(text, form, parts);

	return end && !*end;
}

bool date_parse(const char *text, time_t *when)
{
	struct tm parts = { 0 };
	long year;

	if (has_form(text, "%a, %d %b %Y %T GMT", &parts) ||
	    has_form(text, "%a %b %d %T %Y", &parts)) {
		year = 1900 + parts.tm_year;
	} else if (has_form(text, "%a, %d-%b-%y %T GMT", &parts)) {
		/* Two digits name a year that is at most 50 ahead. */
		year = year_of(time(NULL)) + 50;
		year -= (year - parts.tm_year) % 100;
	} else {
		return false;
	}
	*when = (days_until(year, parts.tm_mon) + parts.tm_mday - 1) * DAY + parts.tm_hour * 3600 +
		parts.tm_min * 60 + parts.tm_sec;
	return true;
}
