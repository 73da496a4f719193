// SPDX-License-Identifier: MIT
/* The list's lock also guards each guest's name, and its pointer to its task. */
#include <string.h>

#include "guests.h"
#include "mutex.h"

static atomic_uint lock;
static struct kloom__list guests;

void add_guest(struct guest *guest)
{
	lock_word(&lock);
	kloom__list_append(&guests, &guest->link);
	unlock_word(&lock);
}

void remove_guest(struct guest *guest)
{
	lock_word(&lock);
	kloom__list_remove(&guest->link);
	unlock_word(&lock);
}

void forget_guests(void)
{
	lock = 0;
	guests.first = NULL;
}

struct guest *find_guest(bool (*test)(const struct guest *guest, uint64_t key), uint64_t key)
{
	struct guest *found = NULL;

	lock_word(&lock);
	for (struct kloom__link *link = guests.first; link && !found;
	     link = kloom__list_next(&guests, link))
		if (test(kloom__container(link, struct guest, link), key))
			found = kloom__container(link, struct guest, link);
	if (found)
		found->references++;
	unlock_word(&lock);
	return found;
}

static bool has_tid(const struct guest *guest, uint64_t tid)
{
	return kloom__own_tid(guest->id) == (pid_t)tid;
}

/* A signal handler may ask for its own thread. */
struct guest *guest_with_tid(pid_t tid)
{
	struct guest *self = this_guest();

	if (!self || !has_tid(self, tid))
		return tid >= KLOOM__FIRST_OWN_TID ? find_guest(has_tid, tid) : NULL;
	self->references++;
	return self;
}

bool rename_guest(struct guest *guest, const char *name)
{
	bool lives;

	lock_word(&lock);
	lives = guest->link.next;
	if (lives) {
		strncpy(guest->name, name, sizeof(guest->name) - 1);
		memcpy(guest->task->name, guest->name, sizeof(guest->name));
		backend()->hosting->renamed(guest->task);
	}
	unlock_word(&lock);
	return lives;
}

bool read_name(const struct guest *guest, char name[16])
{
	bool lives;

	lock_word(&lock);
	lives = guest->link.next;
	memcpy(name, guest->name, sizeof(guest->name));
	unlock_word(&lock);
	return lives;
}
