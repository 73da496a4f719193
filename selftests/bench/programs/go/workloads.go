// SPDX-License-Identifier: GPL-2.0-only

// The workloads on goroutines, with the runtime's default settings.
package main

import (
	"bufio"
	"bytes"
	"net"
	"runtime"
	"sync"
	"time"
)

const messageSize = 64

var workloads = map[string]func(){
	"yield":     yield,
	"channel":   func() { runRing(passOn) },
	"cond":      cond,
	"timers":    func() { runRing(passOnInTime) },
	"echo":      echo,
	"http":      http,
	"spawn":     spawn,
	"parked":    parked,
	"compute":   computeAndTick,
	"late-spin": lateBesideSpinners,
}

func startMany(fn func()) {
	for i := 0; i < size; i++ {
		go fn()
	}
}

func yield() {
	gate := make(chan struct{})
	startMany(func() {
		<-gate
		for {
			runtime.Gosched()
			tick()
		}
	})
	close(gate)
	startMeter()
}

func passOn(_ int, in, out chan int) {
	for {
		token := <-in
		tick()
		out <- token
	}
}

func passOnInTime(i int, in, out chan int) {
	timeout := time.Duration(3600+i*7919%3600) * time.Second
	timer := time.NewTimer(timeout)
	for {
		select {
		case token := <-in:
			tick()
			out <- token
		case <-timer.C:
			panic("timed out")
		}
		timer.Reset(timeout)
	}
}

func runRing(member func(i int, in, out chan int)) {
	ring := make([]chan int, size)
	for i := range ring {
		ring[i] = make(chan int)
	}
	for i := range ring {
		go member(i, ring[i], ring[(i+1)%size])
	}
	startMeter()
	ring[0] <- 0
}

func cond() {
	var mutex sync.Mutex
	changed := sync.NewCond(&mutex)
	turn := 0
	takeTurns := func(me int) {
		for {
			mutex.Lock()
			for turn != me {
				changed.Wait()
			}
			tick()
			turn = 1 - me
			mutex.Unlock()
			changed.Signal()
		}
	}
	startMeter()
	go takeTurns(0)
	go takeTurns(1)
}

func echoClient(conn net.Conn) {
	message := make([]byte, messageSize)
	for {
		must(conn.Write(message))
		require(must(conn.Read(message)) == messageSize)
		tick()
	}
}

func echoServer(conn net.Conn) {
	message := make([]byte, messageSize)
	for {
		require(must(conn.Read(message)) == messageSize)
		must(conn.Write(message))
	}
}

func echo() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var clients, servers []net.Conn
	for i := 0; i < size; i++ {
		clients = append(clients, must(net.Dial("tcp", listener.Addr().String())))
		servers = append(servers, must(listener.Accept()))
	}
	// Collect the set-up's garbage now, so that no lap pays for it.
	runtime.GC()
	for i := range clients {
		go echoClient(clients[i])
		go echoServer(servers[i])
	}
	startMeter()
}

func compute(rounds int) {
	x := uint64(1)
	for i := 0; i < rounds; i++ {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	require(x != 0)
}

// This speaks as little HTTP as the other runtimes' servers, since net/http does much more.
func serve(conn net.Conn) {
	defer conn.Close()
	response := []byte("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n")
	reader := bufio.NewReader(conn)
	for slow := false; ; {
		line, err := reader.ReadSlice('\n')
		if err != nil {
			return
		}
		slow = slow || bytes.HasPrefix(line, []byte("GET /slow "))
		if len(line) > len("\r\n") {
			continue
		}
		if slow {
			compute(size)
			slow = false
		}
		if _, err := conn.Write(response); err != nil {
			return
		}
	}
}

func http() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	announce("port", listener.Addr().(*net.TCPAddr).Port)
	for {
		go serve(must(listener.Accept()))
	}
}

func spawn() {
	result := make(chan int, 1)
	for startMeter(); ; tick() {
		go func() { result <- 1 }()
		require(<-result == 1)
	}
}

func parked() {
	var arrived sync.WaitGroup
	silent := make(chan struct{})
	arrived.Add(size)
	startMany(func() {
		arrived.Done()
		<-silent
	})
	arrived.Wait()
	announce("parked", size)
	time.Sleep(time.Hour)
}

func computeAndTick() {
	startMeter()
	startMany(func() {
		for {
			compute(10000)
			tick()
		}
	})
}

func lateBesideSpinners() {
	startMany(func() {
		for {
		}
	})
	late := make([]time.Duration, operations)
	for i := range late {
		start := time.Now()
		time.Sleep(time.Millisecond)
		late[i] = time.Since(start) - time.Millisecond
	}
	for _, duration := range late {
		report("late", int64(duration))
	}
	finish()
}
