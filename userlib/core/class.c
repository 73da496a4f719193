// SPDX-License-Identifier: MIT
/* Making a class, moving the caller to a class, and reading a class's delays. */
#include "class.h"
#include "gate.h"
#include "userlib/base/lock.h"

#define DEFAULT_WEIGHT 100
#define MAX_WEIGHT 10000

_Atomic uint16_t kloom__weights[KLOOM__MAX_CLASSES];

void kloom__classes_init(void)
{
	for (int class = 0; class < KLOOM__MAX_CLASSES; class ++)
		kloom__weights[class] = class ? 0 : DEFAULT_WEIGHT;
}

int kloom_class_new(kloom_class_t *id, const char *name, unsigned int weight)
{
	int class = -EINVAL;

	if (!kloom__runtime_enter())
		return -EPERM;
	weight = weight ?: DEFAULT_WEIGHT;
	if (id && weight <= MAX_WEIGHT)
		class = kloom__backend->add_class(name ?: "", weight);
	if (class > 0) {
		kloom__weights[class] = weight;
		*id = class;
	}
	kloom__runtime_leave();
	return class < 0 ? class : 0;
}

int kloom_set_class(kloom_class_t id)
{
	struct kloom__task *caller = kloom__current();
	int class = kloom__class_from(id);

	if (!caller || kloom__is_forked(caller))
		return -EPERM;
	if (class < 0)
		return class;

	kloom__lock(&caller->lock, caller);
	caller->own_class = class;
	if (!caller->loans || kloom__is_heavier(class, caller->class)) {
		caller->class = class;
		kloom__backend->move_to_class(caller, false);
	}
	kloom__unlock(&caller->lock, caller);
	return 0;
}

int kloom_class_delays(kloom_class_t id, struct kloom_delays *delays)
{
	int class, error = -EINVAL;

	if (!kloom__runtime_enter())
		return -EPERM;
	class = kloom__class_from(id);
	if (delays && class >= 0)
		error = kloom__backend->delays ? kloom__backend->delays(class, delays) :
						 -EOPNOTSUPP;
	kloom__runtime_leave();
	return error;
}
