/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A seed gives a small threaded program, whose output is the same however its threads interleave.
 *
 * The program is a list of steps, each with a cast of actors. An actor is a thread, and plays its
 * steps in the order of the list. So the cast of the first unfinished step is always free to play it,
 * and the program cannot deadlock. A step has objects of its own, or only adds to shared counters.
 * Each actor notes only what the rules decide, in a log of its own that is printed at the end.
 */
#ifndef SELFTESTS_AGREE_H
#define SELFTESTS_AGREE_H

#include <semaphore.h>
#include <stdatomic.h>

#include "lib/common.h"

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define MOST_ACTORS 8

/* Actors block the first two of these signals, except in the steps that use them. */
#define SIG_MESSAGE SIGUSR1
#define SIG_INTERRUPT SIGUSR2
#define SIG_NOISE SIGRTMIN

enum lock_kind {
	NORMAL,
	RECURSIVE,
	CHECKED,
	ADAPTIVE,
	INHERITING,
	ROBUST,
	SHARED,
	RWLOCK,
	SEMAPHORE,
	SPIN,
	STREAM,
	LOCK_KINDS
};

struct lock {
	enum lock_kind kind;
	union {
		pthread_mutex_t mutex;
		pthread_rwlock_t rwlock;
		sem_t semaphore;
		pthread_spinlock_t spin;
		FILE *stream;
	};
	long count;
};

struct actor {
	struct program *program;
	pthread_t thread;
	pid_t tid;
	uint64_t chance;
	const struct step *step;
	FILE *log;
	char *text;
	size_t size;
};

struct step {
	const struct step_kind *kind;
	int cast_size;
	struct actor *cast[MOST_ACTORS];
	/* Random numbers, which are the same for each actor in the cast. */
	unsigned int choices[4];
	pthread_barrier_t barrier;
	pthread_cond_t condition;
	struct lock lock;
	atomic_int word;
	int fds[2];
};

struct step_kind {
	const char *name;
	/* @role is the actor's index in the cast. */
	void (*play)(struct step *step, int role);
	/* How many actors the step takes, or 0 for any number from two up. */
	int cast_size;
};

struct program {
	bool is_nested;
	/*
	 * In a noisy program, handlers may run at any time. In any other, a stray EINTR shows in
	 * the output.
	 */
	bool is_noisy;
	int actor_count, step_count;
	struct actor actors[MOST_ACTORS];
	struct step *steps;
	struct lock locks[LOCK_KINDS];
	pthread_barrier_t barrier;
};

extern __thread struct actor *self;

/* Repeats a call that noise has interrupted. */
#define PATIENTLY(call) (self->program->is_noisy ? TEMP_FAILURE_RETRY(call) : (call))

/* program.c */
void run_program(uint64_t seed, bool is_nested, FILE *output);
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
void dawdle(void);
void meet(struct step *step);
struct timespec from_now(clockid_t clock, long microseconds);
uint32_t digest(uint32_t so_far, const void *bytes, size_t size);

/* locks.c */
void init_lock(struct lock *lock, enum lock_kind kind);
void play_count(struct step *step, int role);
void play_refusal(struct step *step, int role);
void play_readers(struct step *step, int role);
void play_turns(struct step *step, int role);
void play_barrier(struct step *step, int role);
void play_dead_owner(struct step *step, int role);

/* descriptors.c */
void play_stream(struct step *step, int role);
void play_tokens(struct step *step, int role);
void play_passing(struct step *step, int role);
void play_time_out(struct step *step, int role);

/* signals.c */
void catch_signals(void);
void forget_signals(void);
void note_noise(void);
void play_noise(struct step *step, int role);
void play_message(struct step *step, int role);
void play_interrupt(struct step *step, int role);
void play_broken_pipe(struct step *step, int role);
void play_fault(struct step *step, int role);

/* threads.c */
void prepare_cancels(void);
void reset_state(void);
void note_state(void);
void play_state(struct step *step, int role);
void play_family(struct step *step, int role);
void play_cancel(struct step *step, int role);
void play_fork(struct step *step, int role);

#endif
