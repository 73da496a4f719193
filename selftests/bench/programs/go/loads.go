// SPDX-License-Identifier: GPL-2.0-only

// The loads of ../load/, which explains them, with the same work.
package main

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	longestLoad   = 20 * time.Second
	job           = 5 * time.Millisecond
	requestPeriod = 20 * time.Millisecond
)

var (
	loadStart   time.Time
	begun, work atomic.Int64
	stopped     atomic.Bool
	waits       = make([]time.Duration, 0, longestLoad/time.Millisecond)
)

func init() {
	workloads["load-nap"] = tickerBesideNaps
	workloads["load-burst"] = func() { tickerBesideJobs(0, time.Duration(size)*job*2) }
	workloads["load-spread"] = func() { tickerBesideJobs(job*4/5, time.Duration(size)*job*4/5) }
	workloads["load-usleep"] = func() { tickerBesideSpinners(blockAndWork) }
	workloads["load-class"] = func() { tickerBesideSpinners(serveNextRequest) }
	workloads["load-spawn"] = newcomerIsSpawned
	workloads["load-listener"] = servePipelines
	workloads["load-convoy-pthread"] = convoy
	workloads["load-contend-enter"] = func() { contend(new(sync.Mutex)) }
	workloads["load-contend-read"] = func() { contend(new(sync.RWMutex).RLocker()) }
}

func nops(turns int64)

// No signal preempts assembly, but this function's prologue checks for a preempt request.
//
//go:noinline
func burnBriefly(duration time.Duration) {
	nops(int64(duration / 250))
}

func burn(duration time.Duration) {
	const piece = 10 * time.Microsecond

	for ; duration > piece; duration -= piece {
		burnBriefly(piece)
	}
	burnBriefly(duration)
}

func sleepUntil(due time.Time) {
	time.Sleep(time.Until(due))
}

func lead() time.Duration {
	return 100*time.Millisecond + time.Duration(size)*400*time.Microsecond
}

func length() time.Duration {
	return time.Duration(operations) * time.Millisecond
}

func launch(lead time.Duration, heavy func(index int)) {
	loadStart = time.Now().Add(lead)
	for i := 0; i < size; i++ {
		go heavy(i)
	}
}

func goesOn() bool {
	return !stopped.Load() && time.Since(loadStart) < longestLoad
}

func watch(tick func() time.Duration, warmUp time.Duration) {
	from, since, workBefore := -5*time.Millisecond, time.Duration(0), int64(0)
	sleepUntil(loadStart.Add(from))
	if warmUp != 0 {
		from = warmUp
	}
	age := from
	for age < from+length() {
		late := tick()
		if age = time.Since(loadStart); age >= from {
			waits = append(waits, late)
		} else {
			since, workBefore = age, work.Load()
		}
	}
	stopped.Store(true)
	report("work", work.Load()-workBefore)
	report("elapsed", int64(age-since))
	finishLoad()
}

func finishLoad() {
	stopped.Store(true)
	threads, _ := runtime.ThreadCreateProfile(nil)
	report("begun", begun.Load())
	report("threads", int64(threads))
	for _, wait := range waits {
		report("late", int64(wait))
	}
	finish()
}

func sleep1ms() time.Duration {
	start := time.Now()
	time.Sleep(time.Millisecond)
	return time.Since(start) - time.Millisecond
}

func tickerBesideNaps() {
	launch(lead(), func(int) {
		sleepUntil(loadStart)
		for begun.Add(1); goesOn(); time.Sleep(time.Microsecond) {
			burn(900 * time.Microsecond)
			work.Add(1)
		}
	})
	watch(sleep1ms, length()/3)
}

func tickerBesideJobs(gap, period time.Duration) {
	launch(lead(), func(index int) {
		due := loadStart.Add(time.Duration(index) * gap)
		sleepUntil(due)
		for begun.Add(1); goesOn(); sleepUntil(due) {
			burn(job)
			work.Add(1)
			due = due.Add(period)
		}
	})
	watch(sleep1ms, 0)
}

func spinAtOnce(int) {
	for begun.Add(1); goesOn(); work.Add(1) {
		burn(time.Millisecond)
	}
}

func wakeAndSpin(index int) {
	sleepUntil(loadStart)
	spinAtOnce(index)
}

func tickerBesideSpinners(tick func() time.Duration) {
	launch(lead(), wakeAndSpin)
	watch(tick, length()/3)
}

func blockAndWork() time.Duration {
	const own = 200 * time.Microsecond

	start := time.Now()
	left := syscall.NsecToTimespec(int64(time.Millisecond))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
	burn(own)
	return time.Since(start) - time.Millisecond - own
}

func serveNextRequest() time.Duration {
	due := loadStart.Add(time.Since(loadStart).Truncate(requestPeriod) + requestPeriod)
	sleepUntil(due)
	burn(job)
	return time.Since(due)
}

func arrive(due time.Time) {
	sleepUntil(due)
	waits = append(waits, time.Since(due))
	finishLoad()
}

func newcomerIsSpawned() {
	launch(0, spinAtOnce)
	go arrive(loadStart)
}

func servePipeline(conn *net.TCPConn) {
	message := make([]byte, messageSize)
	for err := conn.SetNoDelay(false); err == nil; {
		if _, err = conn.Read(message); err == nil {
			burn(200 * time.Microsecond)
			_, err = conn.Write(message)
		}
	}
	finish()
}

func servePipelines() {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	announce("port", listener.Addr().(*net.TCPAddr).Port)
	for {
		go servePipeline(must(listener.AcceptTCP()))
	}
}

func convoy() {
	const step, held = 5 * time.Microsecond, 2 * time.Microsecond
	var mutex sync.Mutex

	launch(lead(), func(int) {
		sleepUntil(loadStart)
		for begun.Add(1); goesOn(); runtime.Gosched() {
			for i := 0; i < int(3*time.Millisecond/step); i++ {
				burnBriefly(step - held)
				mutex.Lock()
				burnBriefly(held)
				mutex.Unlock()
				work.Add(1)
			}
		}
	})
	watch(sleep1ms, 0)
}

func contend(lock sync.Locker) {
	var finished atomic.Int64

	launch(lead(), func(int) {
		sleepUntil(loadStart)
		for i := operations / size; i > 0; i-- {
			lock.Lock()
			burnBriefly(250)
			lock.Unlock()
		}
		if finished.Add(1) == int64(size) {
			report("lap", int64(time.Since(loadStart)))
			finish()
		}
	})
}
