// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the tests of properties.c with stubs in place of kmod/policy/guess.c, to show that the
 * promises do not depend on any guess.
 */
#include "properties.c" // NOLINT(bugprone-suspicious-include)

#pragma GCC diagnostic ignored "-Wunused-parameter"

void kloom_guess_init(struct kloom_rq *rq)
{
}

void kloom_guess_tick(struct kloom_rq *rq)
{
}

void kloom_guess_count_overrun(struct kloom_rq *rq, struct kloom_entity *entity)
{
}

bool kloom_guess_is_spawning(const struct kloom_rq *rq, const struct kloom_entity *entity)
{
	return false;
}

void kloom_guess_learn(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int measured)
{
}

unsigned int kloom_guess_sort(struct kloom_rq *rq, struct kloom_class_rq *class)
{
	return 0;
}

unsigned int kloom_guess_level(const struct kloom_rq *rq, const struct kloom_entity *entity,
			       unsigned int class)
{
	return entity->level;
}

bool kloom_guess_child_goes_first(struct kloom_rq *rq)
{
	return false;
}

struct kloom_entity *kloom_guess_holder(const struct kloom_rq *rq)
{
	return NULL;
}
