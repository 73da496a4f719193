/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How kmod/ parks, wakes, times out, cancels, steals and hands off. A d_step is one atomic
 * operation or one section under a lock, and the names are those of the module's functions.
 * Memory is sequentially consistent. Preemption, bound tasks and watches are left out.
 *
 * The sleeper waits for a wake, perhaps first with a deadline. The waker blocks or spins until the
 * sleeper has started, wakes it, and waits to be cancelled. A plain thread cancels it.
 * A lost wake-up or a deadlock leaves a task unfinished.
 */
#define CARRIERS 2
#define NONE 9

#define SLEEPER 0
#define WAKER 1

#define WAKE 1
#define CANCEL 2
#define TIMEOUT 4

byte events[2], awaited[2], heeds[2], executor_of[2];
bool running[2], started[2], deadline_set;
byte finished;

byte holder[EXECUTORS] = NONE;
byte queued[EXECUTORS];	/* a bit for each task, so any order is tried */
byte held[CARRIERS];	/* carrier->executor */
bool spare[CARRIERS];

hidden byte c;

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

inline staff_if_vacant(e)
{
	if
	:: holder[e] == NONE && queued[e] -> give_to_spare(e)
	:: else
	fi
}

inline step_aside()
{
	d_step {
		if
		:: holder[held[me]] == me -> holder[held[me]] = NONE; staff_if_vacant(held[me])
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
#ifdef BREAK_THIEF
		flag = false;
#else
		flag = EXECUTORS > 1 && holder[index] != NONE;
#endif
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

inline suspend()
{
	d_step {
		running[task] = false;
#ifndef BREAK_RECHECK
		flag = (events[task] & heeds[task]) != 0;
#endif
		awaited[task] = (flag -> 0 : heeds[task])
	}
	submit_if_owned(task);
	task = NONE
}

inline block_until(condition)
{
#ifndef BREAK_HAND_OFF
	step_aside();
	seek_work();
#endif
	condition;
	d_step { holder[held[me]] = (holder[held[me]] == NONE -> me : holder[held[me]]) }
}

inline run_task()
{
	if
	:: !started[task] && task == SLEEPER ->
		d_step { started[task] = true; heeds[task] = WAKE | TIMEOUT }
		if
		:: deadline_set = true
		:: skip
		fi;
		suspend()
	:: !started[task] && task == WAKER ->
		d_step { started[task] = true; heeds[task] = CANCEL }
		if
		:: true -> block_until(started[SLEEPER])
		:: EXECUTORS > 1 -> started[SLEEPER]
		fi;
		signal(SLEEPER, WAKE);
		suspend()
	:: else ->
		assert(events[task] & heeds[task]);
		if
		:: events[task] & (task == SLEEPER -> WAKE : CANCEL) -> finished++; task = NONE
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
		:: holder[held[me]] == me && (queued[held[me]] & 1) -> task = 0
		:: holder[held[me]] == me && (queued[held[me]] & 2) -> task = 1
		:: else -> task = NONE
		fi;
		if
		:: task != NONE ->
			queued[held[me]] = queued[held[me]] & ~(1 << task);
			assert(!running[task]);
			running[task] = true
		:: else
		fi
	}
}

inline try_to_steal()
{
	d_step {
		index = LAST - held[me];
		flag = index != held[me] && holder[held[me]] == me && queued[index];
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

	do
	:: take_next();
		if
		:: task != NONE ->
			if
			:: searched -> searched = false; seek_work()
			:: else
			fi;
			run_task()
		:: else ->
			searched = true;
			try_to_steal();
			if
			:: flag -> flag = false
			:: else ->
				step_aside();
				spare[me] = true;
#ifndef BREAK_SEEK
				seek_work();
#endif
end_as_spare:			!spare[me]
			fi
		fi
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

init
{
	byte index;
	bool flag;

	atomic {
		for (index : 0 .. CARRIERS - 1) {
			run carrier(index)
		}
		run timer();
		index = 0
	}
	submit(WAKER);
	submit(SLEEPER);
	signal(WAKER, CANCEL);
	finished == 2
}
