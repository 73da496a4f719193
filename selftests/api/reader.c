// SPDX-License-Identifier: GPL-2.0-only
/* kloom_read_exact() and the buffered reader. */
#include "helpers.h"

static struct kloom_reader reader;
static char buffer[8];
static int ends[2];

static void feed(const char *text)
{
	CHECK_OK(kloom_write_all(ends[1], text, strlen(text), NULL, patience()));
}

static void open_reader(const char *text)
{
	unix_pair(ends);
	CHECK_OK(kloom_reader_init(&reader, ends[0], buffer, sizeof(buffer)));
	feed(text);
}

static void check_line(const char *wanted)
{
	char *line;

	CHECK_EQ(kloom_reader_line(&reader, &line, patience()), strlen(wanted));
	CHECK_OK(memcmp(line, wanted, strlen(wanted)));
}

TASK_TEST(read_exact_tells_how_far_it_got, STEPWISE)
{
	char bytes[7] = "";
	size_t done;

	open_reader("ab");
	CHECK_EQ(kloom_read_exact(ends[0], bytes, 6, &done, soon()), -ETIME);
	CHECK_EQ(done, 2);
	feed("cdefg");
	CHECK_OK(kloom_read_exact(ends[0], bytes + 2, 4, NULL, patience()));
	CHECK_STREQ(bytes, "abcdef");
	CHECK_OK(kloom_read_exact(ends[0], bytes, 0, &done, patience()));
	close(ends[1]);
	CHECK_EQ(kloom_read_exact(ends[0], bytes, 6, &done, patience()), -ENODATA);
	CHECK_EQ(done, 1);
}

TASK_TEST(lines_keep_their_ends, STEPWISE)
{
	open_reader("one\r\n\n1234567\nlast");
	close(ends[1]);
	check_line("one\r\n");
	check_line("\n");
	check_line("1234567\n");
	check_line("last");
	check_line("");
}

TASK_TEST(a_time_out_or_cancel_loses_nothing, STEPWISE)
{
	char *line;

	open_reader("ha");
	CHECK_EQ(kloom_reader_line(&reader, &line, soon()), -ETIME);
	feed("lf\nb\n");
	check_line("half\n");
	CHECK_EQ(kloom_reader_buffered(&reader), 2);
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK_EQ(kloom_reader_line(&reader, &line, patience()), -ECANCELED);
	CHECK_EQ(kloom_reader_read(&reader, (char[1]){ 0 }, 1, patience()), -ECANCELED);
	kloom_shield();
	check_line("b\n");
}

TASK_TEST(a_long_line_is_refused_and_kept, STEPWISE)
{
	char bytes[16] = "", *line;

	open_reader("123456789\n");
	CHECK_EQ(kloom_reader_line(&reader, &line, patience()), -EMSGSIZE);
	CHECK_EQ(kloom_reader_read(&reader, bytes, sizeof(bytes), patience()), 8);
	CHECK_STREQ(bytes, "12345678");
	check_line("9\n");
}

TASK_TEST(peek_takes_nothing, STEPWISE)
{
	const char *bytes;

	open_reader("ab\n");
	CHECK_EQ(kloom_reader_peek(&reader, &bytes, 0, patience()), 0);
	CHECK_EQ(kloom_reader_peek(&reader, &bytes, 9, patience()), -EMSGSIZE);
	CHECK_EQ(kloom_reader_peek(&reader, &bytes, 4, soon()), -ETIME);
	close(ends[1]);
	CHECK_EQ(kloom_reader_peek(&reader, &bytes, 4, patience()), 3);
	CHECK_EQ(bytes[1], 'b');
	check_line("ab\n");
}

TASK_TEST(bad_arguments_are_refused, STEPWISE)
{
	CHECK_EQ(kloom_reader_init(&reader, 0, NULL, 1), -EINVAL);
	CHECK_EQ(kloom_reader_init(&reader, 0, buffer, 0), -EINVAL);
	CHECK_OK(kloom_reader_init(&reader, -1, buffer, 1));
	CHECK_EQ(kloom_reader_line(&reader, NULL, 0), -EINVAL);
	CHECK_EQ(kloom_reader_line(&reader, &(char *){ NULL }, 0), -EBADF);
}

static char stream[20000];

static void *trickle(void *size)
{
	unsigned int seed = random_seed(1);

	for (intptr_t done = 0, step; done < as_int(size); done += step) {
		step = 1 + random_below(&seed, 20);
		step = step < as_int(size) - done ? step : as_int(size) - done;
		CHECK_OK(kloom_write_all(ends[1], stream + done, step, NULL, patience()));
		kloom_yield();
	}
	return NULL;
}

TASK_TEST(any_mix_of_calls_gives_the_stream, TWO_EXECUTORS)
{
	size_t size = scaled(sizeof(stream)), position = 0;
	unsigned int seed = random_seed(0);
	kloom_task_t writer;

	for (size_t i = 0; i < size; i++)
		stream[i] = random_below(&seed, 6) ? (char)random_below(&seed, 256) : '\n';
	open_reader("");
	writer = spawn(trickle, as_ptr((intptr_t)size));
	while (position < size) {
		int64_t deadline = kloom_now() + random_below(&seed, 200) * USEC;
		char bytes[24], *got = bytes;
		size_t count = random_below(&seed, sizeof(bytes));
		ssize_t result;

		if (random_below(&seed, 2)) {
			result = kloom_reader_exact(&reader, bytes, count, &count, deadline);
		} else {
			result = kloom_reader_line(&reader, &got, deadline);
			count = result > 0 ? result : 0;
			CHECK(!count || memchr(got, '\n', count) == got + count - 1);
		}
		CHECK(result >= 0 || result == -ETIME || result == -EMSGSIZE);
		CHECK_OK(memcmp(got, stream + position, count));
		position += count;
	}
	join(writer);
}

TEST_HARNESS_MAIN
