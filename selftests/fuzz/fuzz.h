/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FUZZ_H
#define FUZZ_H

#include "lib/raw.h"

/* A step is the seed of one action and its arguments. Whichever thread is free takes the next. */
#define MAX_STEPS 400

struct program {
	unsigned int seed; /* of the runtime and the files that it starts with */
	unsigned int length;
	unsigned int steps[MAX_STEPS];
};

#define MAX_THREADS 12

/* Actions use only these descriptors and this memory, so they cannot harm the fuzzer's own. */
#define FIRST_DEVICE 98
#define FIRST_FILE 100
#define NR_FILES 12
#define SHARED_EPOLL (FIRST_FILE + NR_FILES)
#define SHARED_LISTENER (SHARED_EPOLL + 1)
#define ARENA ((char *)0x2000000000)
#define MAILBOXES ((volatile struct kloom_mailbox *)0x3000000000)
#define ARENA_SIZE (16 * (size_t)KLOOM_GUARD_UNIT)

#define QUEUED_SIGNAL (SIGRTMIN + 1)
#define FIRST_KERNEL_ERRNO 512

/* The kind of a program, which its seed decides. */
struct role {
	bool is_intercepted;
	bool serves_native_tasks; /* it makes births and upcalls by itself, as the library would */
	bool uses_library; /* its steps are taken by the library's default tasks */
	bool misbehaves; /* it may crash or hang itself, so only the kernel is judged */
};

extern __thread unsigned int dice;

static inline unsigned int below(unsigned int limit)
{
	return (unsigned int)rand_r(&dice) % limit;
}

static inline bool one_in(unsigned int count)
{
	return !below(count);
}

#define ONE_OF(...)                                        \
	({                                                 \
		const int64_t choices[] = { __VA_ARGS__ }; \
                                                           \
		choices[below(ARRAY_SIZE(choices))];       \
	})

struct action {
	unsigned int weight; /* 0 ends a list */
	void (*run)(void);
};

/* calls.c */
extern const struct action call_actions[];
void prepare_calls(void);

/* coverage.c */
void coverage_init(void);
void coverage_follow_thread(unsigned int thread);
bool coverage_collect(void);
unsigned int coverage_edges(void);

/* execute.c */
void execute(const struct program *program) __attribute__((noreturn));
void execute_after_exec(void) __attribute__((noreturn));
pid_t pick_thread(void);
void note_born_id(pid_t id);
void take_any_request(void);

/* files.c */
extern const struct action file_actions[];
int pick_device(void);
int pick_file(void);
void make_disk(void);
int pick_storage(void);
int64_t pick_offset(void);
uintptr_t pick_buffer(void);
void open_file(int fd);
void map_arena(void);

/* intercept.c */
extern const struct action intercept_actions[];
extern struct role role;
struct role role_of(const struct program *program);
void start_intercepting(void);
void bear_task(void);
long make_call(long nr, const long args[6]);
void keep_inspecting(void) __attribute__((noreturn));
void trace_briefly(void) __attribute__((noreturn));

/* Takes one to six numbers or pointers, and gives a negative errno. */
#define CALL(name, ...) CALL_WITH_SIX(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CALL_WITH_SIX(nr, a, b, c, d, e, f, ...) \
	make_call(nr, (long[6]){ (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f) })

/* library.c */
extern const struct action library_actions[];
void start_library(void);
bool spawn_worker(kloom_fn work, void *index);

/* requests.c */
extern const struct action request_actions[];
void open_runtime(int fd);
void map_mailboxes(void);
void answer_preemption(int signal);
void spawn_task(void);
void spawn_newborn(void);
void start_child(void);
void end_task(void);
void become_task(void);
void wait_for_call(void);
bool is_task(void);
uint64_t current_task(void);

#endif
