// SPDX-License-Identifier: GPL-2.0-only
/* What each thread has to itself: variables, keys, and libc's own state. */
#include <dlfcn.h>
#include <locale.h>
#include <netdb.h>

#include "posix.h"

static __thread volatile intptr_t initialised = 5, zeroed;
static __thread _Alignas(256) volatile char large[40000];
static pthread_key_t key, other_key;
static atomic_int count, flag;

/* Waits until the whole crowd has come as far. */
static void meet(void)
{
	count++;
	AWAIT(count >= CROWD);
}

static void *use_variables(void *index)
{
	CHECK_EQ(initialised, 5);
	CHECK_EQ(zeroed, 0);
	CHECK_EQ(large[sizeof(large) - 1], 0);
	CHECK_EQ((uintptr_t)large % 256, 0);
	initialised = zeroed = (intptr_t)index + 100;
	large[sizeof(large) - 1] = 1;
	meet();
	CHECK_EQ(initialised, (intptr_t)index + 100);
	CHECK_EQ(zeroed, (intptr_t)index + 100);
	return NULL;
}

TEST(variables_are_a_threads_own_and_fresh_in_each)
{
	initialised = 6;
	for (int round = 0; round < 3; round++) {
		count = 0;
		in_crowd(use_variables);
	}
	CHECK_EQ(initialised, 6);
}

static void *store_nine(void *address)
{
	*(intptr_t *)address = 9;
	return NULL;
}

THREAD_TEST(another_thread_can_use_a_variables_address)
{
	in_thread(store_nine, (void *)&zeroed);
	CHECK_EQ(zeroed, 9);
}

static void *keep_errors(void *index)
{
	int own = 1000 + (int)(intptr_t)index;

	errno = h_errno = own;
	count++;
	AWAIT_WITH(sched_yield(), count == CROWD);
	CHECK_EQ(errno, own);
	nap();
	CHECK_EQ(h_errno, own);
	return NULL;
}

TEST(errno_and_h_errno_are_a_threads_own)
{
	in_crowd(keep_errors);
}

static void *fail_to_load(void *unused)
{
	CHECK(!dlerror());
	return dlopen("/no/such/library.so", RTLD_NOW);
}

THREAD_TEST(dlerror_is_a_threads_own_and_fresh_in_each)
{
	CHECK(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
	for (int i = 0; i < 3; i++)
		CHECK(!in_thread(fail_to_load, NULL));
	CHECK(strstr(dlerror() ?: "", "no_such_symbol"));
}

static void *use_locale(void *locale)
{
	CHECK_EQ(uselocale(NULL), LC_GLOBAL_LOCALE);
	CHECK_EQ(MB_CUR_MAX, 1);
	CHECK_EQ(toupper('a'), 'A');
	CHECK(uselocale(locale));
	nap();
	CHECK_GT(MB_CUR_MAX, 1);
	return NULL;
}

THREAD_TEST(the_locale_is_a_threads_own_and_global_at_first)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	CHECK(locale);
	for (int i = 0; i < 3; i++)
		in_thread(use_locale, locale);
	CHECK_EQ(MB_CUR_MAX, 1);
}

static void *widest_character(void *unused)
{
	return as_ptr(MB_CUR_MAX);
}

THREAD_TEST(a_later_thread_has_the_new_global_locale)
{
	CHECK_EQ(in_thread(widest_character, NULL), 1);
	CHECK(setlocale(LC_CTYPE, "C.UTF-8"));
	CHECK_GT(in_thread(widest_character, NULL), 1);
}

static void *try_stream(void *stream)
{
	return as_ptr(ftrylockfile(stream) != 0);
}

THREAD_TEST(a_streams_lock_has_an_owner)
{
	flockfile(stdin);
	CHECK_EQ(in_thread(try_stream, stdin), true);
	CHECK_OK(ftrylockfile(stdin));
}

static void *allocate(void *index)
{
	unsigned char *blocks[64];

	for (int i = 0; i < 64; i++) {
		blocks[i] = malloc(16 + 8 * i);
		CHECK(blocks[i]);
		memset(blocks[i], (int)(intptr_t)index, 16 + 8 * i);
		sched_yield();
	}
	for (int i = 0; i < 64; i++) {
		CHECK_EQ(blocks[i][15 + 8 * i], index);
		free(blocks[i]);
	}
	return NULL;
}

TEST(malloc_serves_one_crowd_after_another)
{
	in_crowd(allocate);
	in_crowd(allocate);
}

/* Libraries */

static void *plugin;
static int *(*on_demand)(void), *(*at_load)(void);

static void load_plugin(void)
{
	plugin = dlopen("build/selftests/plugins/thread_local.so", RTLD_NOW);
	if (!plugin)
		FAIL("%s", dlerror());
	on_demand = dlsym(plugin, "on_demand_address");
	at_load = dlsym(plugin, "at_load_address");
	flag = 1;
}

static void *use_plugin(void *index)
{
	stay_until(&flag);
	CHECK_EQ(*on_demand(), 11);
	CHECK_EQ(*at_load(), 22);
	*on_demand() = *at_load() = (int)(intptr_t)index;
	nap();
	CHECK_EQ(*on_demand(), index);
	CHECK_EQ(*at_load(), index);
	return NULL;
}

THREAD_TEST(a_library_gives_storage_to_threads_before_and_after_it)
{
	pthread_t threads[CROWD];

	start_crowd(threads, use_plugin);
	in_thread(give_back, NULL);
	load_plugin();
	use_plugin(as_ptr(99));
	finish_crowd(threads);
	in_crowd(use_plugin);
}

THREAD_TEST(a_library_loaded_again_has_fresh_storage)
{
	for (int i = 0; i < 2; i++) {
		load_plugin();
		use_plugin(NULL);
		in_thread(use_plugin, NULL);
		CHECK_OK(dlclose(plugin));
	}
}

/* Keys */

static void *use_key(void *index)
{
	CHECK(!pthread_getspecific(key));
	CHECK_OK(pthread_setspecific(key, &index));
	meet();
	CHECK_EQ(pthread_getspecific(key), &index);
	return NULL;
}

TEST(a_keys_value_is_a_threads_own_and_null_at_first)
{
	CHECK_OK(pthread_key_create(&key, NULL));
	in_crowd(use_key);
	in_crowd(use_key);
	CHECK(!pthread_getspecific(key));
}

static void *set_key(void *value)
{
	CHECK_OK(pthread_setspecific(key, value));
	return NULL;
}

static void *set_key_and_exit(void *value)
{
	pthread_exit(set_key(value));
}

static void *set_key_and_be_cancelled(void *value)
{
	set_key(value);
	CHECK_OK(pthread_cancel(pthread_self()));
	pthread_testcancel();
	return NULL;
}

THREAD_TEST(a_destructor_runs_however_the_thread_ends_but_not_for_null)
{
	CHECK_OK(pthread_key_create(&key, count_up));
	in_thread(set_key, NULL);
	in_thread(set_key, &count);
	CHECK_EQ(count, 1);
	in_thread(set_key_and_exit, &count);
	CHECK_EQ(count, 2);
	in_thread(set_key_and_be_cancelled, &count);
	CHECK_EQ(count, 3);
}

static void destroy_slowly(void *owner)
{
	CHECK(!pthread_getspecific(key));
	CHECK_EQ(pthread_self(), owner);
	CHECK_EQ(zeroed, 3);
	nap();
	count++;
}

static void *set_key_to_self(void *unused)
{
	zeroed = 3;
	return set_key(as_ptr(pthread_self()));
}

THREAD_TEST(a_destructor_runs_in_its_thread_and_may_wait)
{
	CHECK_OK(pthread_key_create(&key, destroy_slowly));
	in_thread(set_key_to_self, NULL);
	CHECK_EQ(count, 1);
	CHECK_OK(pthread_detach(start_thread(set_key_to_self, NULL)));
	AWAIT(count == 2);
}

static void set_again(void *value)
{
	count++;
	set_key(value);
}

static void *get_key(void *unused)
{
	return pthread_getspecific(key);
}

THREAD_TEST(destructors_run_for_a_limited_number_of_rounds)
{
	CHECK_OK(pthread_key_create(&key, set_again));
	in_thread(set_key, &count);
	CHECK_EQ(count, PTHREAD_DESTRUCTOR_ITERATIONS);
	CHECK(!in_thread(get_key, NULL));
}

static void set_other_key(void *value)
{
	CHECK_OK(pthread_setspecific(other_key, value));
}

THREAD_TEST(a_destructor_may_set_an_earlier_key)
{
	CHECK_OK(pthread_key_create(&other_key, count_up));
	CHECK_OK(pthread_key_create(&key, set_other_key));
	in_thread(set_key, &count);
	CHECK_EQ(count, 1);
}

static void *replace_key(void *value)
{
	set_key(value);
	CHECK_OK(pthread_key_delete(key));
	CHECK_OK(pthread_key_create(&key, count_up));
	return get_key(NULL);
}

THREAD_TEST(a_deleted_key_leaves_no_value_and_runs_no_destructor)
{
	CHECK_OK(pthread_key_create(&key, count_up));
	CHECK(!in_thread(replace_key, &count));
	CHECK_EQ(count, 0);
}

static pthread_key_t keys[200];

static void *set_all_keys(void *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		CHECK(!pthread_getspecific(keys[i]));
		CHECK_OK(pthread_setspecific(keys[i], value));
	}
	return NULL;
}

THREAD_TEST(each_of_many_keys_has_its_destructor_run)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		CHECK_OK(pthread_key_create(&keys[i], count_up));
	in_thread(set_all_keys, &count);
	in_thread(set_all_keys, &count);
	CHECK_EQ(count, 2 * ARRAY_SIZE(keys));
}

static void *load_demanding_library(void *unused)
{
	return dlopen("build/selftests/plugins/demanding.so", RTLD_NOW);
}

TEST(the_loader_is_free_again_whatever_a_constructor_did)
{
	CHECK(in_thread(load_demanding_library, NULL));
	CHECK(load_demanding_library(NULL));
}

TEST_HARNESS_MAIN
