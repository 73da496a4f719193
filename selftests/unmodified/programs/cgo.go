// SPDX-License-Identifier: GPL-2.0-only

// Goroutines wait in C and then spin, so that only a signal to their thread can stop them for the
// collector. It prints how many ended, and how many of those were on a task.
package main

// #include <unistd.h>
import "C"

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// No thread of the kernel's has so high an id.
const firstTaskID = 1 << 22

func main() {
	var ended, onTasks atomic.Int32

	for round := 0; round < 3; round++ {
		var spinning atomic.Int32
		var stop atomic.Bool
		var group sync.WaitGroup

		for i := 0; i < 4; i++ {
			group.Add(1)
			go func() {
				defer group.Done()
				C.usleep(5000)
				if syscall.Gettid() >= firstTaskID {
					onTasks.Add(1)
				}
				spinning.Add(1)
				for !stop.Load() {
				}
				ended.Add(1)
			}()
		}
		for spinning.Load() < 4 {
			time.Sleep(time.Millisecond)
		}
		runtime.GC()
		stop.Store(true)
		group.Wait()
	}
	fmt.Println("ended", ended.Load())
	fmt.Println("on_tasks", onTasks.Load())
}
