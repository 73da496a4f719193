// SPDX-License-Identifier: GPL-2.0-only
/* Running one program, in a process that ends with its threads in whatever state they are. */
#include "fuzz.h"

#define SIGNAL_STACK_SIZE (256 << 10)
#define MAX_STALLS 12
#define CHILD_STEPS 40

__thread unsigned int dice;

static const struct program *program;
static atomic_uint next_step, nr_threads;
static _Atomic pid_t threads[MAX_THREADS], born_ids[MAX_THREADS];
static __thread bool thread_ends;
static bool is_child;

static void take_step(unsigned int seed);

static void *work(void *index)
{
	char signal_stack[SIGNAL_STACK_SIZE];
	unsigned int step;

	/* A signal stack would give each of the library's tasks a thread. */
	if (!role.uses_library)
		CHECK_SYS(sigaltstack(
			&(stack_t){ .ss_sp = signal_stack, .ss_size = SIGNAL_STACK_SIZE }, NULL));
	threads[as_int(index)] = gettid();
	coverage_follow_thread(as_int(index));
	while (!thread_ends && (step = next_step++) < program->length)
		take_step(program->steps[step]);
	if (role.uses_library && !one_in(4))
		return NULL;
	/*
	 * The thread exits without a LEAVE request, and while its signal stack is still in scope.
	 */
	syscall(SYS_exit, 0);
	return NULL;
}

static bool add_thread(void)
{
	unsigned int index = nr_threads++;
	pthread_t thread;

	if (index >= MAX_THREADS)
		return false;
	return role.uses_library ? spawn_worker(work, as_ptr(index)) :
				   !pthread_create(&thread, NULL, work, as_ptr(index));
}

static void replace_thread(void)
{
	thread_ends = add_thread();
}

static void compute(void)
{
	int64_t end = clock_ns(CLOCK_MONOTONIC) + ONE_OF(100, 500, 2500) * USEC * slowdown();

	while ((is_task() || role.is_intercepted) && clock_ns(CLOCK_MONOTONIC) < end)
		for (volatile int i = 0; i < 2000; i++)
			;
}

static void block(void)
{
	usleep(ONE_OF(1, 100, 500) * slowdown());
}

void note_born_id(pid_t id)
{
	born_ids[id % MAX_THREADS] = id;
}

/*
 * For a thread that has yet to start, this gives an id that names no thread. The id 0 would not do,
 * since some calls take it for the caller or its process group.
 */
pid_t pick_thread(void)
{
	pid_t id = threads[below(one_in(4) ? MAX_THREADS : MAX_THREADS / 2)];

	if (role.serves_native_tasks && !one_in(4))
		id = one_in(4) ? gettid() : born_ids[below(MAX_THREADS)];
	return id ?: KLOOM_LAST_PTHREAD_ID;
}

static void signal_thread(void)
{
	pid_t thread = threads[below(MAX_THREADS / 2)];

	tgkill(getpid(), thread, (int)ONE_OF(SIGWINCH, SIGWINCH, SIGURG));
}

static void change_thread(void)
{
	unsigned long cpus = ONE_OF(1, 2, 4, 8, -1, -1);
	sigset_t urgent;

	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	pthread_sigmask(one_in(3) ? SIG_BLOCK : SIG_UNBLOCK, &urgent, NULL);
	syscall(SYS_sched_setaffinity, 0, sizeof(cpus), &cpus);
}

static void take_own_steps_and_exit(void) __attribute__((noreturn));

static void supervise(void);

/*
 * The child inspects or traces its parent, or else takes the program's last steps with pthreads of
 * its own.
 */
static void fork_intercepted(void)
{
	if (is_child || _Fork())
		return;
	is_child = true;
	if (one_in(3))
		keep_inspecting();
	if (one_in(2))
		trace_briefly();
	next_step = program->length > CHILD_STEPS ? program->length - CHILD_STEPS : 0;
	nr_threads = 0;
	add_thread();
	add_thread();
	supervise();
	_exit(0);
}

static void change_process(void)
{
	switch (below(12)) {
	case 0:
		_exit(0);
	case 1:
		execl("/proc/self/exe", "fuzz", "--after-exec", NULL);
		break;
	case 2:
		kill(getpid(), SIGKILL);
		break;
	case 3:
		unshare(CLONE_FILES);
		break;
	case 4 ... 7:
		if (!_Fork())
			take_own_steps_and_exit();
	}
}

static const struct action thread_actions[] = {
	{ 3, replace_thread }, { 12, compute },	      { 14, block }, { 8, signal_thread },
	{ 5, change_thread },  { 1, change_process }, { 0, NULL },
};

/*
 * KCOV follows kernel threads, and a pthread may be on any of them. So this tries each buffer on
 * the present thread, which fails harmlessly if the buffer or the thread is taken.
 */
static void follow_carrier(void)
{
	for (unsigned int i = 0; i < MAX_THREADS; i++)
		coverage_follow_thread(i);
}

static const struct action pthread_actions[] = {
	{ 10, replace_thread },
	{ 10, follow_carrier },
	{ 4, fork_intercepted },
	{ 0, NULL },
};

/*
 * Each action covers as many numbers as its weight. Runs the action that covers @ticket, and gives
 * a negative number. If @ticket is beyond them all, gives the remainder, for the next list.
 */
static int draw(const struct action *actions, int ticket)
{
	for (; ticket >= 0 && actions->weight; actions++) {
		ticket -= (int)actions->weight;
		if (ticket < 0)
			actions->run();
	}
	return ticket;
}

static int total_weight(const struct action *actions)
{
	return INT_MAX - draw(actions, INT_MAX);
}

static void take_intercepted_step(void)
{
	int ticket = (int)below(total_weight(call_actions) + total_weight(intercept_actions) +
				total_weight(pthread_actions) + total_weight(file_actions) +
				total_weight(thread_actions));

	if (role.serves_native_tasks)
		become_task();
	ticket = draw(pthread_actions, draw(intercept_actions, draw(call_actions, ticket)));
	draw(thread_actions, draw(file_actions, ticket));
}

void take_any_request(void)
{
	draw(request_actions, (int)below(total_weight(request_actions)));
}

static void take_step(unsigned int seed)
{
	int ticket;

	dice = seed;
	if (role.uses_library && one_in(3)) {
		draw(library_actions, (int)below(total_weight(library_actions)));
		return;
	}
	/* A pthread that carries for a runtime keeps its thread, so few of them make requests. */
	if (role.is_intercepted && !one_in(role.serves_native_tasks ? 2 : 60)) {
		take_intercepted_step();
		return;
	}
	ticket = (int)below(total_weight(request_actions) + total_weight(file_actions) +
			    total_weight(thread_actions));
	draw(thread_actions, draw(file_actions, draw(request_actions, ticket)));
}

/*
 * For the child of a fork, or after an exec. The process has inherited the descriptors, but is not
 * the address space that opened them.
 */
static void take_own_steps_and_exit(void)
{
	for (int i = 0; i < 10; i++)
		take_any_request();
	_exit(0);
}

/*
 * The handler of SIGWINCH. That signal is used because it is ignored by default, and so does no
 * harm if it arrives just after an exec.
 */
static void interrupt(int signal)
{
	(void)signal;
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = interrupt, .sa_flags = SA_ONSTACK };

	CHECK_SYS(sigaction(SIGWINCH, &action, NULL));
	action.sa_handler = answer_preemption;
	action.sa_flags |= SA_NODEFER;
	CHECK_SYS(sigaction(SIGURG, &action, NULL));
	CHECK_SYS(sigaction(SIGRTMAX, &action, NULL));
	signal(SIGPIPE, SIG_IGN);
}

/* Interrupts the threads whenever all of them wait, so that the program goes on. */
static void supervise(void)
{
	for (int stalls = 0; next_step < program->length && stalls < MAX_STALLS;) {
		unsigned int before = next_step;

		usleep(1500 * slowdown());
		stalls = next_step == before ? stalls + 1 : 0;
		for (int i = 0; stalls && i < MAX_THREADS; i++)
			tgkill(getpid(), threads[i], SIGWINCH);
		if (stalls == MAX_STALLS / 2)
			add_thread();
	}
}

static void die_after(time_t seconds)
{
	struct sigevent end = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	CHECK_SYS(timer_create(CLOCK_MONOTONIC, &end, &timer));
	CHECK_SYS(
		timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = seconds }, NULL));
}

static void be_intercepted(void)
{
	/* It is the main thread that starts the crew. */
	coverage_follow_thread(MAX_THREADS - 1);
	if (role.misbehaves) {
		die_after(1 + slowdown() / 4);
		/*
		 * The module writes its notices to stderr, so this makes it write to each kind of
		 * file.
		 */
		dup2(FIRST_FILE, STDERR_FILENO);
	}
	prepare_calls();
	start_intercepting();
}

void execute(const struct program *chosen)
{
	program = chosen;
	dice = program->seed;
	role = role_of(program);
	catch_signals();
	map_arena();
	open_runtime(FIRST_DEVICE);
	open_runtime(FIRST_DEVICE + 1);
	map_mailboxes();
	for (int i = 0; i < NR_FILES; i += 2)
		open_file(FIRST_FILE + i);
	for (int i = 0; i < 6 && !role.serves_native_tasks; i++)
		spawn_task();
	if (role.is_intercepted)
		be_intercepted();
	for (unsigned int count = 2 + below(5); count; count--)
		add_thread();
	supervise();
	_exit(0);
}

void execute_after_exec(void)
{
	/* Nobody is left to interrupt a wait. */
	die_after(1);
	dice = getpid();
	map_arena();
	map_mailboxes();
	take_own_steps_and_exit();
}
