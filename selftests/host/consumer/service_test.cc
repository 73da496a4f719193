// SPDX-License-Identifier: GPL-2.0-only
// Unit tests such as a program's author would write.
#include <gtest/gtest.h>
#include <kloom.h>
#include <netinet/in.h>
#include <unistd.h>

#include <mutex>
#include <string>

template <typename Body> static void in_runtime(Body body)
{
	auto first = [](void *arg) -> void * {
		(*static_cast<Body *>(arg))();
		return nullptr;
	};
	int error = kloom_run(nullptr, first, &body, nullptr);

	ASSERT_EQ(error, 0) << kloom_strerror(error);
}

static int64_t in_a_minute()
{
	return kloom_now() + 60 * KLOOM_SECOND;
}

// Echoes to one client. Its counts have no lock: they are read after a reply, or after a join.
struct echo_server {
	int listener = kloom_listen("127.0.0.1:0", nullptr, in_a_minute());
	size_t echoed = 0;
	ssize_t last_result = 0;
	kloom_task_t task = 0;

	echo_server()
	{
		EXPECT_EQ(kloom_spawn(&task, nullptr, serve, this), 0);
	}

	~echo_server()
	{
		kloom_close(listener);
	}

	int dial() const
	{
		sockaddr_in address{};
		socklen_t size = sizeof(address);

		getsockname(listener, reinterpret_cast<sockaddr *>(&address), &size);
		return kloom_dial(("127.0.0.1:" + std::to_string(ntohs(address.sin_port))).c_str(),
				  nullptr, in_a_minute());
	}

	static void *serve(void *arg)
	{
		auto *server = static_cast<echo_server *>(arg);
		int fd = kloom_accept(server->listener, nullptr, nullptr, KLOOM_NEVER);
		char buffer[64];
		ssize_t size;

		while ((size = kloom_read(fd, buffer, sizeof(buffer), KLOOM_NEVER)) > 0) {
			server->echoed += size;
			EXPECT_EQ(kloom_write_all(fd, buffer, size, nullptr, KLOOM_NEVER), 0);
		}
		server->last_result = size;
		kloom_close(fd);
		return nullptr;
	}
};

TEST(Service, Sleeps)
{
	in_runtime([] {
		int64_t start = kloom_now();

		EXPECT_EQ(kloom_sleep(20 * KLOOM_MILLISECOND), 0);
		EXPECT_GE(kloom_now() - start, 20 * KLOOM_MILLISECOND);
	});
}

TEST(Service, Echoes)
{
	in_runtime([] {
		echo_server server;
		int fd = server.dial();
		char reply[6] = "";

		EXPECT_EQ(kloom_read(fd, reply, 5, kloom_now() + KLOOM_MILLISECOND), -ETIME);
		EXPECT_EQ(kloom_write_all(fd, "hello", 5, nullptr, in_a_minute()), 0);
		EXPECT_EQ(kloom_read_exact(fd, reply, 5, nullptr, in_a_minute()), 0);
		EXPECT_STREQ(reply, "hello");
		EXPECT_EQ(server.echoed, 5U);
		kloom_close(fd);
		EXPECT_EQ(kloom_join(server.task, nullptr, in_a_minute()), 0);
		EXPECT_EQ(server.last_result, 0);
	});
}

TEST(Service, StopsWhenCancelled)
{
	in_runtime([] {
		echo_server server;
		int fd = server.dial();
		char byte;

		EXPECT_EQ(kloom_exchange(fd, "x", 1, nullptr, &byte, 1, in_a_minute()), 1);
		EXPECT_EQ(kloom_cancel(server.task), 0);
		EXPECT_EQ(kloom_join(server.task, nullptr, in_a_minute()), 0);
		EXPECT_EQ(server.last_result, -ECANCELED);
		kloom_close(fd);
	});
}

struct task_mutex {
	void lock()
	{
		kloom_mutex_enter(&mutex);
	}

	void unlock()
	{
		kloom_mutex_unlock(&mutex);
	}

	kloom_mutex mutex{};
};

TEST(Service, CleansUpUnderItsLock)
{
	static task_mutex mutex;
	static int cleaned;

	in_runtime([] {
		auto member = [](void *) {
			int error = kloom_sleep_until(KLOOM_NEVER);
			std::lock_guard<task_mutex> guard(mutex);
			int earlier = cleaned;

			usleep(1000);
			cleaned = earlier + 1;
			return error;
		};
		kloom_group *group;

		ASSERT_EQ(kloom_group_new(&group, nullptr), 0);
		for (int i = 0; i < 10; i++)
			EXPECT_EQ(kloom_group_spawn(group, nullptr, member, nullptr, 0), 0);
		EXPECT_EQ(kloom_group_free(group), 0);
		EXPECT_EQ(cleaned, 10);
	});
}
