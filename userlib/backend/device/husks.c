// SPDX-License-Identifier: MIT
/* Husks wait here for another task. The manager buries those that are spoilt, or stay unused. */
#include <string.h>

#include "husks.h"
#include "sys.h"
#include "userlib/base/lock.h"

#define NR_SHELVES 64 /* one for each power of two */
#define HUSKS_KEPT 16 /* on each */
#define TRIM_BATCH 16

struct shelf {
	struct kloom__husk *first;
	size_t count;
	size_t fewest; /* since the last trim: so many have not been needed */
};

static struct {
	struct kloom__lock lock;
	size_t default_size;
	struct shelf shelves[NR_SHELVES];
	struct kloom__husk *spoilt;
	atomic_bool trim_wanted;
} husks;

void kloom__husks_init(size_t default_size)
{
	memset(&husks, 0, sizeof(husks));
	husks.default_size = default_size;
}

static struct shelf *shelf_for(size_t size)
{
	return &husks.shelves[63 - __builtin_clzll(size)];
}

static struct kloom__husk *pop(struct shelf *shelf)
{
	struct kloom__husk *husk = shelf->first;

	shelf->first = husk->next;
	if (--shelf->count < shelf->fewest)
		shelf->fewest = shelf->count;
	return husk;
}

int kloom__husks_get(struct kloom__stack *stack, size_t size)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__husk *husk = NULL;
	struct shelf *shelf;

	size = size ?: husks.default_size;
	shelf = shelf_for(size);
	kloom__lock(&husks.lock, caller);
	if (shelf->first && shelf->first->asked >= size)
		husk = pop(shelf);
	kloom__unlock(&husks.lock, caller);
	if (!husk) {
		int error = kloom__husk_make(&husk, size);

		if (error)
			return error;
	}
	*stack = (struct kloom__stack){
		.top = (char *)husk->floor,
		.size = husk->stack.size - (husk->stack.top - (char *)husk->floor),
	};
	return 0;
}

void kloom__husk_put(struct kloom__husk *husk)
{
	struct shelf *shelf = shelf_for(husk->asked);
	struct kloom__task *caller = kloom__caller();
	struct kloom__husk **list;
	bool too_many;

	list = husk->spoilt ? &husks.spoilt : &shelf->first;
	kloom__lock(&husks.lock, caller);
	too_many = husk->spoilt || ++shelf->count > HUSKS_KEPT;
	husk->next = *list;
	*list = husk;
	kloom__unlock(&husks.lock, caller);

	if (too_many && !husks.trim_wanted && !atomic_exchange(&husks.trim_wanted, true))
		kloom__notify_manager();
}

bool kloom__husks_need_trim(void)
{
	return husks.trim_wanted;
}

static struct kloom__husk *take_surplus(size_t kept)
{
	struct kloom__husk *husk = husks.spoilt;

	if (husk) {
		husks.spoilt = husk->next;
		return husk;
	}
	for (struct shelf *shelf = husks.shelves; shelf < husks.shelves + NR_SHELVES; shelf++) {
		if (shelf->fewest > kept) {
			shelf->fewest--;
			return pop(shelf);
		}
	}
	return NULL;
}

static bool bury_one(size_t kept)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__husk *husk;

	kloom__lock(&husks.lock, caller);
	husk = take_surplus(kept);
	kloom__unlock(&husks.lock, caller);
	if (!husk || kloom__husk_bury(husk))
		return husk;
	kloom__husk_put(husk);
	return false;
}

static void begin_period(void)
{
	struct kloom__task *caller = kloom__caller();

	kloom__lock(&husks.lock, caller);
	husks.trim_wanted = husks.spoilt;
	for (struct shelf *shelf = husks.shelves; shelf < husks.shelves + NR_SHELVES; shelf++) {
		shelf->fewest = shelf->count;
		if (shelf->count > HUSKS_KEPT)
			husks.trim_wanted = true;
	}
	kloom__unlock(&husks.lock, caller);
}

bool kloom__husks_trim(void)
{
	for (int budget = TRIM_BATCH; bury_one(HUSKS_KEPT);)
		if (!--budget)
			return true;
	begin_period();
	return false;
}

/* glibc lists those that cannot be buried, so their stacks must outlast the run. */
bool kloom__husks_destroy(void)
{
	begin_period();
	while (bury_one(0))
		;
	begin_period();
	return !take_surplus(0);
}
