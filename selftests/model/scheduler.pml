/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How kmod/ parks, wakes, times out, cancels, steals, hands off, preempts, binds and freezes. A
 * d_step is one atomic operation or one section under a lock, and the names follow those of the
 * module's functions.
 *
 * Memory is sequentially consistent, and watches are left out. Levels, classes and loans only change
 * the order within a queue and the moment of a preemption, so the model tries every order and moment.
 *
 * There are two tasks. The sleeper waits for a wake, perhaps first with a deadline. The waker blocks
 * or spins until the sleeper has started, wakes the sleeper, and then waits until a plain thread
 * cancels the waker. A lost wake-up or a deadlock leaves a task unfinished. check.sh sets these:
 *
 * BOUND	The sleeper keeps its thread, where a signal handler may compute until the waker has
 *		finished.
 * MAIL		The waker may leave its wake in the first executor's mailbox, and then wait, spin or
 *		block. With neither BOUND nor MAIL, the waker may give up its thread when it is
 *		preempted, even on its way back from blocking.
 * RARE		The sleeper is a pthread that must handle a signal, and may be tied to its thread at
 *		any wait. The waker may move to another thread.
 * RARE=2	As RARE, but the sleeper holds a lock until it starts, and the second carrier cannot
 *		be made until then. Rescuers may run the sleeper.
 * BREAK_*	One step is left out or misplaced, which Spin must notice.
 */
#define CARRIERS (2 + RARE / 2)
#define NONE 9

#define SLEEPER 0
#define WAKER 1

#define WAKE 1
#define CANCEL 2
#define TIMEOUT 4
#define SIGNAL 8

#define CLOSED 0
#define EMPTY 1
#define FULL 2

byte mailbox;
byte events[2], awaited[2], wait_mask[2], executor_of[2];
bool running[2], started[2], finished[2], deadline_set;
byte keeper[2] = NONE;	/* task->carrier */

byte holder[EXECUTORS] = NONE;
byte queued[EXECUTORS];	/* a bit for each task */
bit favourite;		/* the task that goes first if both are queued; any order is tried */
byte held[CARRIERS];	/* carrier->executor */
bool spare[CARRIERS];
bool given[CARRIERS];	/* the task that the carrier keeps may run */

/*
 * The sleeper's state as a pthread. Its signal is pending for the thread that it is loaded on, or
 * kept in its record while it is on no thread, or has been handled.
 */
bool pthread_locked, loaded, needs_care, pending, kept, handled;
bool tied, moved;

hidden byte c, next;

#define IS_QUEUED(e, t) (queued[e] & (1 << (t)))
#define NEXT_TASK(e) (IS_QUEUED(e, favourite) -> favourite : 1 - favourite)

inline begin_task(e, t)
{
	queued[e] = queued[e] & ~(1 << t);
	assert(!running[t]);
	running[t] = true
}

inline give_to_spare(e)
{
	c = 0;
	do
	:: c == CARRIERS -> break
	:: c < CARRIERS && spare[c] -> spare[c] = false; held[c] = e; holder[e] = c; break
	:: else -> c++
	od;
	skip
}

inline give_to_keeper(e, t)
{
	begin_task(e, t);
	c = keeper[t];
	keeper[t] = NONE;
	assert(holder[held[c]] != c);
	held[c] = e;
	holder[e] = c;
	given[c] = true
}

inline staff_if_vacant(e)
{
	if
	:: holder[e] == NONE && queued[e] ->
		next = NEXT_TASK(e);
		if
		:: keeper[next] == NONE ->
			give_to_spare(e);
			next = (IS_QUEUED(e, 1 - next) -> 1 - next : next)
		:: else
		fi;
		if
		:: holder[e] == NONE && keeper[next] != NONE -> give_to_keeper(e, next)
		:: else
		fi
	:: else
	fi
}

inline step_aside()
{
	index = held[me];
	holder[index] = (holder[index] == me -> NONE : holder[index]);
	staff_if_vacant(index);
	index = 0
}

inline release()
{
	d_step {
		if
		:: holder[held[me]] == me -> step_aside()
		:: else
		fi
	}
}

#define LAST (EXECUTORS - 1)

#define VACANT (holder[0] == NONE -> 0 : (holder[LAST] == NONE -> LAST : NONE))

/* What the first step reads without a lock may be stale by the second. */
inline wake_thief_if(surplus)
{
	if
	:: d_step { !(surplus) || VACANT == NONE -> flag = false; index = 0 }
	:: d_step { (surplus) && VACANT != NONE -> flag = false; index = VACANT }
		d_step {
			if
			:: holder[index] == NONE -> give_to_spare(index)
			:: else
			fi;
			index = 0
		}
	fi
}

inline seek_work()
{
	wake_thief_if(queued[0] | queued[LAST])
}

inline submit(t)
{
	d_step {
		assert(!running[t] && !((queued[0] | queued[LAST]) & (1 << t)));
		index = executor_of[t];
		queued[index] = queued[index] | (1 << t);
		flag = EXECUTORS > 1 && holder[index] != NONE;
		staff_if_vacant(index)
	}
	wake_thief_if(flag && queued[index])
}

/* Sets flag if the caller now owns the task. */
inline record_event(t, event)
{
	events[t] = events[t] | event;
	flag = (awaited[t] & event) != 0;
#ifndef BREAK_CLAIM
	awaited[t] = (flag -> 0 : awaited[t])
#endif
}

inline submit_if_owned(t)
{
	if
	:: flag -> submit(t)
	:: else
	fi
}

inline signal(t, event)
{
	d_step { record_event(t, event) }
	submit_if_owned(t)
}

/* Sets flag if an event came first. */
inline task_suspend()
{
	running[task] = false;
#ifndef BREAK_RECHECK
	flag = (events[task] & wait_mask[task]) != 0;
#endif
	awaited[task] = (flag -> 0 : wait_mask[task])
}

/* Only the tick can take an executor from a thread that is at home. */
inline handle_signal()
{
	do
	:: finished[WAKER] -> break
#ifndef BREAK_HOME
	:: holder[held[me]] == me -> release(); seek_work()
#endif
	od
}

inline wait_for_kept_task()
{
	d_step { given[me] -> given[me] = false }
}

inline suspend_bound()
{
	d_step {
		keeper[task] = me;
		task_suspend();
		queued[held[me]] = queued[held[me]] | (flag << task);
		step_aside()
	}
	seek_work();
	if
	:: true -> handle_signal()
	:: skip
	fi;
	wait_for_kept_task()
}

inline suspend()
{
	if
	:: (BOUND || tied) && task == SLEEPER -> suspend_bound()
	:: else ->
		d_step {
			task_suspend();
			queued[held[me]] = queued[held[me]] | (flag << task);
			flag = holder[held[me]] != me;
			task = NONE;
			if
			:: flag -> step_aside()
			:: else
			fi
		}
		if
		:: flag -> seek_work()
		:: else
		fi
	fi
}

inline preempt()
{
	d_step {
		running[task] = false;
		keeper[task] = me;
		queued[held[me]] = queued[held[me]] | (1 << task);
		favourite = 1 - task;
		step_aside()
	}
	seek_work();
	wait_for_kept_task()
}

/*
 * A preemption that gives up the thread. The waker has done nothing yet, so it can start from the
 * beginning on whichever thread takes it.
 */
inline give_way()
{
#ifndef BREAK_LEAVE
	d_step { running[task] = false; started[task] = false }
#endif
	d_step {
		queued[held[me]] = queued[held[me]] | (1 << task);
		favourite = 1 - task;
		flag = holder[held[me]] != me;
		if
		:: flag -> step_aside()
		:: else
		fi
	}
#ifdef BREAK_LEAVE
	d_step { running[task] = false; started[task] = false }
#endif
	task = NONE;
	if
	:: flag -> flag = false; seek_work()
	:: else
	fi
}

#define IS_DUE (holder[held[me]] != me || queued[held[me]])

/* The signal that preempts a task may come late, when the reason for the preemption has gone. */
inline spin_until(condition)
{
	do
	:: condition -> break
#ifndef BREAK_PREEMPT
	:: IS_DUE -> preempt()
#endif
	od
}

inline block_until(condition)
{
#ifndef BREAK_HAND_OFF
	release();
	seek_work();
#endif
	condition;
	d_step { holder[held[me]] = (holder[held[me]] == NONE -> me : holder[held[me]]) }
}

/* Does the rest of wake_and_lock(), for a waker that has claimed the sleeper, and suspends it. */
inline suspend_and_follow()
{
	if
	:: !BOUND -> executor_of[SLEEPER] = held[me]
	:: skip
	fi;
	if
	:: d_step {
		!BOUND && executor_of[SLEEPER] == held[me] && holder[held[me]] == me &&
		!queued[held[me]] ->
		task_suspend();
		queued[held[me]] = flag << task;
		task = SLEEPER;
		begin_task(held[me], task)
	}
	:: true -> submit(SLEEPER); suspend()
	fi
}

inline post_and_wait()
{
	if
	:: !BOUND -> block_until(finished[SLEEPER])
	:: !BOUND -> spin_until(finished[SLEEPER])
	:: skip
	fi;
	if
	:: d_step { held[me] == 0 && mailbox == FULL -> mailbox = EMPTY }
		d_step { record_event(SLEEPER, WAKE) }
	:: d_step { held[me] != 0 || mailbox != FULL -> flag = false }
	fi;
	if
	:: flag -> suspend_and_follow()
	:: else -> suspend()
	fi
}

inline load_pthread()
{
	loaded = true;
	if
	:: needs_care -> d_step { !pthread_locked -> pending = pending || kept; kept = false; needs_care = false }
	:: else
	fi
}

inline unload_pthread()
{
	loaded = false;
	if
	:: needs_care || pending ->
		d_step {
			!pthread_locked -> kept = kept || pending;
			pending = false;
			needs_care = kept;
#ifndef BREAK_REMINDER
			events[task] = events[task] | (kept -> SIGNAL : 0)
#endif
		}
	:: else
	fi
}

/* A signal ends one wait, and the sleeper then waits for whatever it still lacks. */
inline run_pthread()
{
	load_pthread();
	d_step { started[task] = true; events[task] = events[task] & ~SIGNAL }
	d_step {
		handled = handled || pending;
		pending = false;
		wait_mask[task] = (events[task] & WAKE -> SIGNAL : WAKE | SIGNAL)
	}
	if
	:: handled && wait_mask[task] == SIGNAL -> finished[task] = true; task = NONE
	:: else ->
		if
		:: tied = true
		:: skip
		fi;
		unload_pthread();
		suspend()
	fi
}

/* The thread retires, and a new one takes its place as a spare. */
inline move()
{
	d_step {
		moved = true;
		running[task] = false;
		queued[held[me]] = queued[held[me]] | (1 << task);
		task = NONE
	}
#ifndef BREAK_RETIREMENT
	release();
#endif
	seek_work();
	spare[me] = true;
	seek_work();
end_as_new_spare:
	!spare[me]
}

inline run_task()
{
	if
#if RARE
	:: task == SLEEPER -> run_pthread()
	:: !started[task] && task == WAKER && !moved -> move()
#endif
	:: !RARE && !started[task] && task == SLEEPER ->
		d_step { started[task] = true; wait_mask[task] = WAKE | TIMEOUT }
		if
		:: deadline_set = true
		:: skip
		fi;
		suspend()
	:: !started[task] && task == WAKER ->
		d_step { started[task] = true; wait_mask[task] = CANCEL }
		if
		:: true -> block_until(started[SLEEPER])
		:: true -> spin_until(started[SLEEPER])
#if !BOUND && !MAIL && !defined(BREAK_PREEMPT)
		:: IS_DUE -> give_way()
#endif
		fi;
		if
#if !BOUND && !MAIL
		:: task == NONE
		:: task != NONE && IS_DUE -> give_way()
#endif
#if MAIL
		:: d_step { mailbox == EMPTY -> mailbox = FULL }
			post_and_wait()
#endif
		:: task != NONE -> signal(SLEEPER, WAKE); suspend()
		fi
	:: else ->
		assert(events[task] & wait_mask[task]);
		if
		:: events[task] & (task == SLEEPER -> WAKE : CANCEL) -> finished[task] = true; task = NONE
		:: else ->
			/* The sleeper timed out, and waits again. */
			events[task] = events[task] & ~TIMEOUT;
			suspend()
		fi
	fi
}

inline take_next()
{
	atomic {
		if
		:: queued[held[me]] == 3 -> favourite = 1 - favourite
		:: skip
		fi;
		if
		:: holder[held[me]] == me && queued[held[me]] && keeper[NEXT_TASK(held[me])] == NONE ->
			task = NEXT_TASK(held[me]);
			begin_task(held[me], task)
		:: else
		fi
	}
}

inline try_to_steal()
{
	d_step {
		index = LAST - held[me];
		flag = holder[held[me]] == me && !queued[held[me]] && queued[index];
		if
		:: flag ->
			c = (queued[index] & 1 -> 0 : 1);
			queued[index] = queued[index] & ~(1 << c);
			queued[held[me]] = queued[held[me]] | (1 << c);
			executor_of[c] = held[me]
		:: else
		fi;
		index = 0
	}
}

proctype carrier(byte me)
{
	byte task = NONE, index;
	bool flag, searched;

#if RARE == 2
	me == 0 || started[SLEEPER];
#endif
	do
	:: task != NONE -> run_task()
	:: task == NONE ->
		take_next();
		if
		:: task != NONE ->
			if
			:: searched -> searched = false; seek_work()
			:: else
			fi
		:: else ->
			searched = true;
			try_to_steal();
			if
			:: flag -> flag = false
			:: else ->
				release();
				spare[me] = true;
#ifndef BREAK_SEEK
				seek_work();
#endif
end_as_spare:			!spare[me]
			fi
		fi
	od
}

/* As kloom_take_to_rescue(). Each round of the outer loop stands for a new thread. */
proctype rescuer(byte me)
{
	byte task = NONE, index;
	bool flag;

end_not_needed:
	do
	:: d_step {
		keeper[SLEEPER] == NONE && IS_QUEUED(executor_of[SLEEPER], SLEEPER) ->
		held[me] = executor_of[SLEEPER];
		task = SLEEPER;
#ifdef BREAK_DEQUEUE
		running[task] = true
#else
		begin_task(held[me], task)
#endif
	}
		do
		:: task != NONE -> run_pthread()
		:: else -> break
		od;
		release();
		seek_work()
	od
}

proctype timer()
{
	byte index;
	bool flag;

end_unused:
	d_step { deadline_set -> deadline_set = false; record_event(SLEEPER, TIMEOUT) }
	submit_if_owned(SLEEPER)
}

/* As kloom_pthread_signal(). A switch waits for the signaller's lock only if it sees needs_care. */
proctype signaller()
{
	byte index;
	bool flag;

	d_step { pthread_locked = true; needs_care = true }
	if
	:: loaded -> pending = true
	:: else -> kept = true; signal(SLEEPER, SIGNAL)
	fi;
	pthread_locked = false
}

/*
 * A tick opens the mailbox only after it has armed the next tick, which comes whatever else
 * happens.
 */
proctype ticks()
{
	byte index;
	bool flag;

end_never_open:
	d_step { holder[0] != NONE -> mailbox = EMPTY }
	d_step { flag = mailbox == FULL; mailbox = CLOSED }
#ifndef BREAK_DELIVERY
	if
	:: flag -> signal(SLEEPER, WAKE)
	:: else
	fi
#endif
}

/* Freezes the sleeper once, at any moment at which the sleeper is suspended. */
proctype manager()
{
	byte index, set_aside;
	bool flag;

end_never_idle:
	d_step { awaited[SLEEPER] -> set_aside = awaited[SLEEPER]; awaited[SLEEPER] = 0 }
	d_step {
		assert(!running[SLEEPER]);
#ifndef BREAK_RELEASE
		flag = (events[SLEEPER] & set_aside) != 0;
#endif
		awaited[SLEEPER] = (flag -> 0 : set_aside);
		set_aside = 0
	}
	submit_if_owned(SLEEPER)
}

init
{
	byte index;
	bool flag;

	atomic {
		run carrier(0);
		run carrier(1);
#if RARE == 2 && !defined(BREAK_RESCUE)
		run rescuer(2);
#endif
#if MAIL
		run ticks();
#endif
#if RARE
		run signaller();
#elif !MAIL || EXECUTORS == 1
		run timer();
#endif
#if !RARE && !MAIL && EXECUTORS == 1
		run manager();
#endif
	}
	submit(WAKER);
	submit(SLEEPER);
	signal(WAKER, CANCEL);
	finished[SLEEPER] && finished[WAKER]
}
