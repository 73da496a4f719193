/* SPDX-License-Identifier: MIT */
/* What cppcheck must know of headers that it does not read. */
#define TEST(name, ...) static void name##__VA_ARGS__(void) /* GoogleTest gives two names */
#define TEST_SIGNAL(name, signal) TEST(name)
#define TEST_F(fixture, name) TEST(fixture##_##name)
#define TEST_F_SIGNAL(fixture, name, signal) TEST_F(fixture, name)
#define TEST_F_TIMEOUT(fixture, name, timeout) TEST_F(fixture, name)
#define FIXTURE(name) struct fixture_##name
#define FIXTURE_SETUP(name) TEST(name##_setup)
#define FIXTURE_TEARDOWN(name) TEST(name##_teardown)
#define FIXTURE_TEARDOWN_PARENT(name) FIXTURE_TEARDOWN(name)
#define FIXTURE_VARIANT(name) struct variant_##name
#define FIXTURE_VARIANT_ADD(fixture, name) static struct variant_##fixture fixture##_##name =
#define SKIP(statement, ...) statement
