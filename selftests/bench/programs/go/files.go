// SPDX-License-Identifier: GPL-2.0-only

// The workloads of ../load/files.c and ../files.c, on the files of ../data.h.
package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	block    = 4096
	record   = 128
	patience = 10 * time.Millisecond
)

func init() {
	workloads["file-cold"] = func() { readShares(openData(0)) }
	workloads["file-direct"] = func() { readShares(openData(syscall.O_DIRECT)) }
	workloads["file-cached"] = readCached
	workloads["file-slow"] = tickerBesideReaders
	workloads["file-append-one"] = func() { appendAndSync(1) }
	workloads["file-append-own"] = func() { appendAndSync(size) }
	workloads["file-deadline-read"] = giveUpRead
}

type data struct {
	file           *os.File
	blocks, stride int64
	buffers        []byte
	turns          atomic.Int64
}

var epoch = time.Now()

func reportBusy() {
	busy := int64(time.Since(epoch))
	for _, line := range strings.Split(string(must(os.ReadFile("/proc/timer_list"))), "\n") {
		if name, value, _ := strings.Cut(line, ":"); strings.Contains(name, "_sleeptime") {
			busy -= must(strconv.ParseInt(strings.Fields(value)[0], 10, 64))
		}
	}
	report("busy", busy)
}

func openData(flags int) *data {
	const adviseRandom = 1

	file := must(os.OpenFile("data", os.O_RDWR|flags, 0))
	_, _, err := syscall.Syscall6(syscall.SYS_FADVISE64, file.Fd(), 0, 0, adviseRandom, 0, 0)
	require(err == 0)
	buffers := must(syscall.Mmap(-1, 0, size*block, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE))
	reportBusy()
	return &data{file: file, blocks: must(file.Stat()).Size() / block, stride: 7919, buffers: buffers}
}

func (d *data) read(reader int, turn int64) {
	must(d.file.ReadAt(d.buffers[reader*block:][:block], turn*d.stride%d.blocks*block))
}

func timeAll(each func(index int)) {
	var finished atomic.Int64
	launch(lead(), func(index int) {
		sleepUntil(loadStart)
		each(index)
		if finished.Add(1) == int64(size) {
			report("lap", int64(time.Since(loadStart)))
			reportBusy()
			finish()
		}
	})
}

func readShares(d *data) {
	timeAll(func(index int) {
		for turn := d.turns.Add(1); turn <= int64(operations); turn = d.turns.Add(1) {
			d.read(index, turn)
		}
	})
}

func readCached() {
	d := openData(0)
	d.blocks, d.stride = 256, 1
	readShares(d)
}

func tickerBesideReaders() {
	d := openData(0)
	launch(lead(), func(index int) {
		sleepUntil(loadStart)
		for begun.Add(1); goesOn(); work.Add(1) {
			d.read(index, d.turns.Add(1))
		}
	})
	watch(sleep1ms, 0)
}

func syncData(file *os.File) {
	require(syscall.Fdatasync(int(file.Fd())) == nil)
}

func appendAndSync(count int) {
	logs := make([]*os.File, count)
	for i := range logs {
		logs[i] = must(os.OpenFile(fmt.Sprint("log-", i), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	}
	syscall.Sync()
	bytes := make([]byte, record)
	timeAll(func(index int) {
		for i := 0; i < operations; i++ {
			must(logs[index%count].Write(bytes))
			syncData(logs[index%count])
		}
	})
}

// A file takes no deadline, so the call is left behind with its thread and its buffer.
func giveUp(call func()) {
	start, done := time.Now(), make(chan struct{})
	go func() {
		call()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
	report("lap", int64(time.Since(start)))
	finish()
}

func giveUpRead() {
	d := openData(0)
	giveUp(func() { d.read(0, 0) })
}
