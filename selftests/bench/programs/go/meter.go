// SPDX-License-Identifier: GPL-2.0-only

// The meter of ../meter.h, which describes the arguments and the output.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

var (
	size, operations, lapsLeft, tracepoint int

	remaining     atomic.Int64
	lapStart      time.Time
	counters      []int
	entriesBefore int64
	output        = bufio.NewWriter(os.Stdout)
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func require(condition bool) {
	if !condition {
		panic("wrong result")
	}
}

func report(word string, number int64) {
	fmt.Fprintln(output, word, number)
}

func announce(word string, number int) {
	report(word, int64(number))
	output.Flush()
}

func finish() {
	output.Flush()
	os.Exit(0)
}

func openCounter(kind, config int) int {
	const all = ^uintptr(0)
	attr := [16]uint64{uint64(kind) | 128<<32, uint64(config)}
	fd, _, err := syscall.Syscall6(syscall.SYS_PERF_EVENT_OPEN, uintptr(unsafe.Pointer(&attr)),
		all, 0, all, 0, 0)
	require(err == 0)
	return int(fd)
}

func countEntries() (sum int64) {
	for _, fd := range counters {
		var count int64
		must(syscall.Read(fd, (*[8]byte)(unsafe.Pointer(&count))[:]))
		sum += count
	}
	return sum
}

func startMeter() {
	lapStart = time.Now()
	remaining.Store(int64(operations))
}

func tick() {
	if remaining.Add(-1) == 0 {
		endLap()
	}
}

func endLap() {
	const typeSoftware, typeTracepoint, pageFaults = 1, 2, 2

	if lapsLeft == 0 {
		report("entries", countEntries()-entriesBefore)
		finish()
	}
	report("lap", int64(time.Since(lapStart)))
	if lapsLeft--; lapsLeft == 0 {
		if tracepoint == 0 {
			finish()
		}
		counters = []int{openCounter(typeTracepoint, tracepoint), openCounter(typeSoftware, pageFaults)}
		entriesBefore = countEntries()
	}
	startMeter()
}

func main() {
	if len(os.Args) != 6 || workloads[os.Args[1]] == nil {
		log.Fatalf("usage: %s WORKLOAD SIZE OPERATIONS LAPS TRACEPOINT", os.Args[0])
	}
	for i, number := range []*int{&size, &operations, &lapsLeft, &tracepoint} {
		*number = must(strconv.Atoi(os.Args[2+i]))
	}
	workloads[os.Args[1]]()
	select {}
}
