// SPDX-License-Identifier: MIT
/*
 * A husk's birth, renewal and burial. A detached pthread is born on a task's stack, and its kernel
 * thread exits behind glibc's back. To free it, a bare kernel thread returns into glibc in its place.
 */
#include <link.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "glibc.h"
#include "husk.h"
#include "stack.h"
#include "sys.h"
#include "userlib/backend/objects.h"
#include "userlib/base/thread.h"

/* What glibc takes from a stack, besides the thread-locals. */
/* Above all of the kernel's. */
#define FIRST_OWN_TID (1 << 22)

#define CONTROL_BLOCK_ROOM ((size_t)8 << 10)

struct birth {
	struct kloom__stack stack;
	struct kloom__husk *husk;
	atomic_int alive; /* the kernel clears it */
};

static void await_exit(atomic_int *alive)
{
	while (*alive)
		kloom__syscall(SYS_futex, alive, FUTEX_WAIT, 1, NULL);
}

static uint64_t changes_in(const struct dl_phdr_info *object)
{
	return object->dlpi_adds + object->dlpi_subs;
}

static int note_changes(struct dl_phdr_info *object, size_t size, void *changes)
{
	(void)size;
	*(uint64_t *)changes = changes_in(object);
	return true;
}

/* setuid() marks each thread, and then waits for all whose id it could send a signal to. */
static _Noreturn __attribute__((noinline)) void shed_thread(struct kloom__husk *husk,
							    atomic_int *alive)
{
	husk->floor = (void *)(((uintptr_t)__builtin_frame_address(0) - sizeof(void *)) & ~15UL);
	*kloom__glibc_tid(husk->thread) = FIRST_OWN_TID;
	while (*kloom__glibc_cancellation(husk->thread))
		kloom__syscall(SYS_sched_yield);
	kloom__syscall(SYS_set_tid_address, alive);
	for (;;)
		kloom__syscall(SYS_exit, 0);
}

static void *be_born(void *data)
{
	struct birth *birth = data;
	struct kloom__husk husk = {
		.stack = birth->stack,
		.thread = pthread_self(),
		.thread_pointer = kloom__thread_pointer(),
	};

	birth->husk = &husk;
	kloom__thread_prepare();
	if (!__builtin_setjmp(husk.birth))
		shed_thread(&husk, &birth->alive);
	return NULL;
}

static int start_thread(struct birth *birth)
{
	int saved_errno = errno, error;
	pthread_attr_t attr;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attr);
	error = pthread_attr_setstack(&attr, birth->stack.top - birth->stack.size, birth->stack.size) ?:
			pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED) ?:
			pthread_attr_setsigmask_np(&attr, &all)			    ?:
			pthread_create(&thread, &attr, be_born, birth);
	pthread_attr_destroy(&attr);
	errno = saved_errno;
	return -error;
}

/* As on a thread, the storage comes out of the stack. But it must leave most of that. */
static size_t with_room_for_storage(size_t size)
{
	size_t taken = kloom__objects_tls_size() + CONTROL_BLOCK_ROOM;

	return taken > size / 8 ? size + taken : size;
}

int kloom__husk_make(struct kloom__husk **made, size_t size)
{
	struct birth birth = { .alive = 1 };
	uint64_t objects;
	int error = kloom__stack_get(&birth.stack, with_room_for_storage(size));

	if (error)
		return error;
	dl_iterate_phdr(note_changes, &objects);
	error = start_thread(&birth);
	if (error) {
		kloom__stack_put(&birth.stack);
		return error;
	}
	await_exit(&birth.alive);

	*made = *birth.husk->floor = birth.husk;
	birth.husk->objects = objects;
	birth.husk->asked = size;
	kloom__glibc_disown_rseq(birth.husk->thread_pointer);
	return 0;
}

static int return_into_glibc(void *husk)
{
	__builtin_longjmp(((struct kloom__husk *)husk)->birth, 1);
}

bool kloom__husk_bury(struct kloom__husk *husk)
{
	const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND |
			  CLONE_THREAD | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
	struct kloom__stack stack = husk->stack;
	atomic_int alive = 1;
	sigset_t all, mask;
	pid_t tid;

	sigfillset(&all);
	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &mask, KLOOM__SIGSET_SIZE);
	tid = clone(return_into_glibc, husk->floor, flags, husk, kloom__glibc_tid(husk->thread),
		    husk->thread_pointer, &alive);
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, KLOOM__SIGSET_SIZE);
	if (tid < 0)
		return false;
	await_exit(&alive);
	kloom__stack_put(&stack);
	return true;
}

/* No two live tasks have the same id, and all lie below those that the module gives to pthreads. */
void kloom__husk_assign(struct kloom__husk *husk, const struct kloom__task *task)
{
	*kloom__glibc_tid(husk->thread) =
		(pid_t)((1 + (task->id >> KLOOM__SLOT_BITS) % 31) * FIRST_OWN_TID +
			task->id % FIRST_OWN_TID);
	*kloom__glibc_cancellation(husk->thread) = 0;
}

static void renew_part(char *block, const char *image, size_t image_size, size_t from, size_t to)
{
	size_t split = MIN(MAX(image_size, from), to);

	memcpy(block + from, image + from, split - from);
	memset(block + split, 0, to - split);
}

/* libc's block stays, with the allocator's cache in it. The library's may be part of the program's. */
static void renew_block(char *block, const char *image, size_t image_size, size_t size)
{
	size_t ours = (char *)&kloom__thread - block;

	if ((size_t)((char *)kloom__thread.errno_at - block) < size)
		return;
	renew_part(block, image, image_size, 0, MIN(ours, size));
	if (ours < size)
		renew_part(block, image, image_size, ours + sizeof(kloom__thread), size);
}

/* An object that came after the birth may have storage here that the loader does not show. */
static int renew_object(struct dl_phdr_info *object, size_t size, void *data)
{
	struct kloom__husk *husk = data;

	(void)size;
	if (changes_in(object) != husk->objects)
		return husk->spoilt = true;
	for (int i = 0; object->dlpi_tls_data && i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_TLS)
			renew_block(object->dlpi_tls_data,
				    (char *)object->dlpi_addr + segment->p_vaddr, segment->p_filesz,
				    segment->p_memsz);
	}
	return false;
}

static void renew_objects(void *husk)
{
	dl_iterate_phdr(renew_object, husk);
}

/*
 * Nor does it show the objects of dlmopen(), after which its record has another version. In a crowd
 * that ends at once, each who waited for the loader's lock would hold a thread.
 */
void kloom__husk_renew(struct kloom__husk *husk)
{
	husk->spoilt |= _r_debug.r_version > 1;
	if (!husk->spoilt)
		kloom__upcalls->in_turn(renew_objects, husk);
}
