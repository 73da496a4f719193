// SPDX-License-Identifier: GPL-2.0-only
/* Which class a task runs in: its own, or one that it borrows through a lock. */
#include "lib/look.h"
#include "lib/sync.h"

static kloom_class_t light, heavy;
static struct kloom_mutex outer, inner;
static struct kloom_rwlock rwlock;

static void make_classes(void)
{
	CHECK_OK(kloom_class_new(&light, "light", 10));
	CHECK_OK(kloom_class_new(&heavy, "heavy", 1000));
}

static kloom_class_t class_of(kloom_task_t task)
{
	return look_at(task).class_id;
}

static void *own_class(void *unused)
{
	(void)unused;
	return as_ptr(class_of(kloom_self()));
}

static kloom_task_t start_in(kloom_class_t class, kloom_fn fn, void *arg)
{
	return spawn_with(ATTR(.flags = KLOOM_EAGER, .class_id = class), fn, arg);
}

static void *refuse_to_join_a_class(void *unused)
{
	kloom_task_t task;

	CHECK_EQ(kloom_set_class(light), -EPERM);
	CHECK_OK(kloom_spawn(&task, NULL, own_class, NULL));
	CHECK_EQ(join(task), 0);
	return unused;
}

TASK_TEST(children_inherit_the_class_unless_given_another, ONE_EXECUTOR)
{
	make_classes();
	CHECK_EQ(join(spawn(own_class, NULL)), 0);
	CHECK_OK(kloom_set_class(light));
	CHECK_EQ(class_of(kloom_self()), light);
	CHECK_EQ(join(spawn(own_class, NULL)), light);
	CHECK_EQ(join(start_in(heavy, own_class, NULL)), heavy);
	CHECK_EQ(join(start_in(KLOOM_CLASS_DEFAULT, own_class, NULL)), 0);
	join_thread(start_thread(refuse_to_join_a_class, NULL));
	CHECK_OK(kloom_set_class(KLOOM_CLASS_DEFAULT));
	CHECK_EQ(class_of(kloom_self()), 0);
}

static void *use_up_classes(void *unused)
{
	kloom_class_t class = 0;

	CHECK_EQ(kloom_class_new(NULL, "x", 1), -EINVAL);
	CHECK_EQ(kloom_class_new(&class, "x", 10001), -EINVAL);
	CHECK_EQ(kloom_set_class(1), -EINVAL);
	CHECK_EQ(kloom_spawn(NULL, ATTR(.class_id = 1), give_back, NULL), -EINVAL);
	CHECK_OK(kloom_class_new(&class, "a name that is longer than the limit allows", 10000));
	for (int i = 1; i < 63; i++)
		CHECK_OK(kloom_class_new(&class, NULL, 0));
	CHECK_EQ(kloom_class_new(&class, NULL, 0), -ENOSPC);
	CHECK_EQ(kloom_set_class(class + 1), -EINVAL);
	CHECK_OK(kloom_set_class(class));
	return unused;
}

TEST(each_run_has_63_classes_to_make)
{
	CHECK_EQ(kloom_class_new(&light, "early", 1), -EPERM);
	run(NULL, use_up_classes, NULL);
	run(NULL, use_up_classes, NULL);
}

static void *pass_through(void *mutex)
{
	kloom_mutex_enter(mutex);
	mark('0' + class_of(kloom_self()));
	CHECK_OK(kloom_mutex_unlock(mutex));
	return own_class(NULL);
}

TASK_TEST(an_owner_borrows_until_it_has_unlocked_all_that_are_wanted, ONE_COOPERATIVE)
{
	make_classes();
	CHECK_OK(kloom_set_class(light));
	kloom_mutex_enter(&outer);
	kloom_mutex_enter(&inner);
	start_in(heavy, pass_through, &outer);
	start_in(KLOOM_CLASS_DEFAULT, pass_through, &inner);
	CHECK_EQ(class_of(kloom_self()), heavy);
	CHECK_EQ(join(spawn(own_class, NULL)), light);

	CHECK_OK(kloom_mutex_unlock(&inner));
	CHECK_EQ(class_of(kloom_self()), heavy);
	CHECK_OK(kloom_mutex_unlock(&outer));
	CHECK_EQ(class_of(kloom_self()), light);
}

TASK_TEST(those_ahead_of_a_heavy_waiter_borrow_in_turn, ONE_COOPERATIVE)
{
	kloom_task_t ahead, behind;

	make_classes();
	kloom_mutex_enter(&outer);
	ahead = start_in(light, pass_through, &outer);
	start_in(heavy, pass_through, &outer);
	behind = start_in(light, pass_through, &outer);
	CHECK_OK(kloom_mutex_unlock(&outer));
	CHECK_EQ(join(ahead), light);
	CHECK_EQ(join(behind), light);
	CHECK_STREQ(trail, ((char[]){ '0' + heavy, '0' + heavy, '0' + light, 0 }));
}

static void *pass_through_both(void *unused)
{
	kloom_mutex_enter(&outer);
	pass_through(&inner);
	CHECK_OK(kloom_mutex_unlock(&outer));
	return own_class(unused);
}

TASK_TEST(a_loan_follows_a_chain_of_mutexes, ONE_COOPERATIVE)
{
	kloom_task_t middle;

	make_classes();
	CHECK_OK(kloom_set_class(light));
	kloom_mutex_enter(&inner);
	middle = spawn_eager(pass_through_both, NULL);
	start_in(heavy, pass_through, &outer);
	CHECK_EQ(class_of(kloom_self()), heavy);
	CHECK_OK(kloom_mutex_unlock(&inner));
	CHECK_EQ(class_of(kloom_self()), light);
	CHECK_EQ(join(middle), light);
}

static void *write_once(void *unused)
{
	CHECK_OK(kloom_rwlock_write(&rwlock, KLOOM_NEVER));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	return unused;
}

static void *read_until_cancelled(void *unused)
{
	CHECK_OK(kloom_rwlock_read(&rwlock, KLOOM_NEVER));
	sleep_for_ever(NULL);
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	return own_class(unused);
}

TASK_TEST(a_writer_and_each_reader_borrow, ONE_COOPERATIVE)
{
	kloom_task_t readers[3], writer;

	make_classes();
	CHECK_OK(kloom_set_class(light));
	CHECK_OK(kloom_rwlock_write(&rwlock, KLOOM_NEVER));
	for (int i = 0; i < 3; i++)
		readers[i] = spawn_eager(read_until_cancelled, NULL);
	writer = start_in(heavy, write_once, NULL);
	CHECK_EQ(class_of(kloom_self()), heavy);
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	CHECK_EQ(class_of(kloom_self()), light);

	for (int i = 0; i < 3; i++) {
		CHECK_EQ(class_of(readers[i]), heavy);
		CHECK_OK(kloom_cancel(readers[i]));
		CHECK_EQ(join(readers[i]), light);
	}
	join(writer);
}

static void *read_and_leave(void *unused)
{
	CHECK_OK(kloom_rwlock_read(&rwlock, KLOOM_NEVER));
	return unused;
}

TASK_TEST(a_reader_that_has_ended_leaves_no_loan_to_the_next_in_its_slot, ONE_COOPERATIVE)
{
	kloom_task_t next, writer;

	make_classes();
	join(start_in(light, read_and_leave, NULL));
	nap();
	next = start_in(light, sleep_for_ever, NULL);
	writer = start_in(heavy, write_once, NULL);
	CHECK_EQ(class_of(next), light);
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	kill_and_join(writer);
	kill_and_join(next);
}

TEST_HARNESS_MAIN
