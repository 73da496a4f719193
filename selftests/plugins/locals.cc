// SPDX-License-Identifier: GPL-2.0-only
/* Thread-locals of both models, in a library that is loaded late. */
static thread_local int dynamic_value = 7;
static thread_local int static_value __attribute__((tls_model("initial-exec"))) = 9;

struct counted {
	int *destroyed = nullptr;

	~counted()
	{
		++*destroyed;
	}
};

extern "C" int *dynamic_local()
{
	return &dynamic_value;
}

extern "C" int *static_local()
{
	return &static_value;
}

extern "C" void count_destruction(int *destroyed)
{
	static thread_local counted object;

	object.destroyed = destroyed;
}
