// SPDX-License-Identifier: GPL-2.0-only
// Thread-local storage that comes with a library: the kind made on demand, and the kind that the
// loader has to give to every thread that exists.
static thread_local int on_demand = 11;
[[gnu::tls_model("initial-exec")]] static thread_local int at_load = 22;

extern "C" int *on_demand_address()
{
	return &on_demand;
}

extern "C" int *at_load_address()
{
	return &at_load;
}
