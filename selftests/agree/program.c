// SPDX-License-Identifier: GPL-2.0-only
/* Makes a program from a seed, and plays it. */
#include "agree.h"

static const struct step_kind kinds[] = {
	{ "count", play_count, 0 },	    { "refusal", play_refusal, 2 },
	{ "readers", play_readers, 0 },	    { "turns", play_turns, 0 },
	{ "barrier", play_barrier, 0 },	    { "dead owner", play_dead_owner, 1 },
	{ "stream", play_stream, 2 },	    { "tokens", play_tokens, 0 },
	{ "passing", play_passing, 2 },	    { "time-out", play_time_out, 1 },
	{ "noise", play_noise, 1 },	    { "message", play_message, 2 },
	{ "interrupt", play_interrupt, 2 }, { "broken pipe", play_broken_pipe, 2 },
	{ "fault", play_fault, 1 },	    { "state", play_state, 1 },
	{ "family", play_family, 1 },	    { "cancel", play_cancel, 1 },
	{ "fork", play_fork, 1 },
};

__thread struct actor *self;

/* SplitMix64, so that a seed means the same with any libc. */
static unsigned int draw(uint64_t *chance)
{
	uint64_t bits = *chance += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (bits ^ bits >> 31) >> 33;
}

/* FNV-1a. */
uint32_t digest(uint32_t so_far, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		so_far = (so_far ^ ((const unsigned char *)bytes)[i]) * 16777619;
	return so_far;
}

void note(const char *format, ...)
{
	const struct program *program = self->program;
	va_list args;

	fprintf(self->log, "actor %td, ", self - program->actors);
	if (self->step)
		fprintf(self->log, "step %td, %s: ", self->step - program->steps,
			self->step->kind->name);
	va_start(args, format);
	vfprintf(self->log, format, args);
	va_end(args);
	fputc('\n', self->log);
}

/* Varies the interleaving, and decides no result. */
void dawdle(void)
{
	unsigned int choice = draw(&self->chance);

	if (choice % 8 == 0)
		usleep(choice / 8 % 500);
	else if (choice % 8 == 1)
		sched_yield();
	else if (choice % 8 == 2)
		for (volatile unsigned int i = choice / 8 % 5000; i; i--)
			;
}

void meet(struct step *step)
{
	pthread_barrier_wait(&step->barrier);
}

struct timespec from_now(clockid_t clock, long microseconds)
{
	struct timespec time;

	CHECK_SYS(clock_gettime(clock, &time));
	time.tv_nsec += 1000 * microseconds;
	time.tv_sec += time.tv_nsec / 1000000000;
	time.tv_nsec %= 1000000000;
	return time;
}

/* @allowed has a bit for each kind. */
static void make_step(struct program *program, struct step *step, unsigned int allowed,
		      uint64_t *chance)
{
	int count = program->actor_count;
	unsigned int kind;

	do
		kind = draw(chance) % LENGTH(kinds);
	while (!(allowed >> kind & 1));
	step->kind = &kinds[kind];
	step->cast_size = step->kind->cast_size ?: 2 + (int)(draw(chance) % (count - 1));
	for (int i = 0; i < count; i++) {
		int other = draw(chance) % (i + 1);

		step->cast[i] = step->cast[other];
		step->cast[other] = &program->actors[i];
	}
	for (size_t i = 0; i < LENGTH(step->choices); i++)
		step->choices[i] = draw(chance);
	CHECK_OK(pthread_barrier_init(&step->barrier, NULL, step->cast_size));
	CHECK_OK(pthread_cond_init(&step->condition, NULL));
}

static void make_program(struct program *program, uint64_t chance)
{
	/* Each program leaves out some kinds, so that the others meet more often. */
	unsigned int allowed = draw(&chance) | 1;

	allowed |= draw(&chance) % 2 ? draw(&chance) : 0;
	program->is_noisy = draw(&chance) % 2;
	program->actor_count = 2 + draw(&chance) % (program->is_nested ? 2 : MOST_ACTORS - 1);
	program->step_count = program->is_nested ? 4 : 20 + draw(&chance) % 40;
	program->steps = calloc(program->step_count, sizeof(struct step));
	CHECK(program->steps);
	for (int i = 0; i < program->step_count; i++)
		make_step(program, &program->steps[i], allowed, &chance);
	for (int i = 0; i < program->actor_count; i++)
		program->actors[i] = (struct actor){ .program = program, .chance = draw(&chance) };
	for (int kind = 0; kind < LOCK_KINDS; kind++)
		init_lock(&program->locks[kind], kind);
	CHECK_OK(pthread_barrier_init(&program->barrier, NULL, program->actor_count));
}

static void play(struct step *step)
{
	for (int role = 0; role < step->cast_size; role++) {
		if (step->cast[role] != self)
			continue;
		self->step = step;
		dawdle();
		step->kind->play(step, role);
		note_state();
		self->step = NULL;
	}
}

/* All actors live from the first barrier to the second, so any may be signalled meanwhile. */
static void *act(void *actor)
{
	struct program *program;

	self = actor;
	program = self->program;
	self->thread = pthread_self();
	self->tid = gettid();
	self->log = open_memstream(&self->text, &self->size);
	CHECK(self->log);
	pthread_barrier_wait(&program->barrier);
	for (int i = 0; i < program->step_count; i++)
		play(&program->steps[i]);
	pthread_barrier_wait(&program->barrier);
	note_noise();
	CHECK_OK(fclose(self->log));
	return NULL;
}

/* The caller is the first actor. The process is to end afterwards, so nothing is freed. */
void run_program(uint64_t seed, bool is_nested, FILE *output)
{
	struct program *program = calloc(1, sizeof(*program));
	pthread_t threads[MOST_ACTORS];

	CHECK(program);
	program->is_nested = is_nested;
	make_program(program, seed);
	if (!is_nested)
		reset_state();
	for (int i = 1; i < program->actor_count; i++)
		threads[i] = start_thread(act, &program->actors[i]);
	act(&program->actors[0]);
	for (int i = 1; i < program->actor_count; i++)
		join_thread(threads[i]);
	for (int i = 0; i < program->actor_count; i++)
		fputs(program->actors[i].text, output);
	for (int kind = 0; kind < LOCK_KINDS; kind++)
		fprintf(output, "lock %d counted %ld\n", kind, program->locks[kind].count);
}
