// SPDX-License-Identifier: GPL-2.0-only
//! The meter of ../meter.h, which describes the arguments and the output.

use std::fs::File;
use std::io::Read;
use std::os::unix::io::FromRawFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Mutex;
use std::time::Instant;

struct Meter {
    operations: usize,
    laps_left: usize,
    tracepoint: usize,
    lap_start: Instant,
    counters: Vec<File>,
    entries_before: u64,
    output: String,
}

static METER: Mutex<Option<Meter>> = Mutex::new(None);
static REMAINING: AtomicUsize = AtomicUsize::new(0);

pub fn argument(index: usize) -> String {
    let usage = "usage: tokio WORKLOAD SIZE OPERATIONS LAPS TRACEPOINT";
    std::env::args().nth(index).expect(usage)
}

pub fn number(index: usize) -> usize {
    argument(index).parse().unwrap()
}

pub fn start() {
    REMAINING.store(number(3), Relaxed);
    *METER.lock().unwrap() = Some(Meter {
        operations: number(3),
        laps_left: number(4),
        tracepoint: number(5),
        lap_start: Instant::now(),
        counters: Vec::new(),
        entries_before: 0,
        output: String::new(),
    });
}

pub fn tick() {
    if REMAINING.fetch_sub(1, Relaxed) == 1 {
        METER.lock().unwrap().as_mut().unwrap().end_lap();
    }
}

fn open_counter(kind: u64, config: usize) -> File {
    let mut attr = [0u64; 16];
    attr[..2].copy_from_slice(&[kind | 128 << 32, config as u64]);
    let fd = unsafe { libc::syscall(libc::SYS_perf_event_open, attr.as_ptr(), -1, 0, -1, 0u64) };
    assert!(fd >= 0);
    unsafe { File::from_raw_fd(fd as i32) }
}

fn read_counter(mut counter: &File) -> u64 {
    let mut count = [0; 8];
    counter.read_exact(&mut count).unwrap();
    u64::from_ne_bytes(count)
}

impl Meter {
    fn count_entries(&self) -> u64 {
        self.counters.iter().map(read_counter).sum()
    }

    fn finish(&self) -> ! {
        print!("{}", self.output);
        std::process::exit(0)
    }

    #[cold]
    fn end_lap(&mut self) {
        const TYPE_SOFTWARE: u64 = 1;
        const TYPE_TRACEPOINT: u64 = 2;
        const PAGE_FAULTS: usize = 2;

        if self.laps_left == 0 {
            self.output += &format!("entries {}\n", self.count_entries() - self.entries_before);
            self.finish();
        }
        self.output += &format!("lap {}\n", self.lap_start.elapsed().as_nanos());
        self.laps_left -= 1;
        if self.laps_left == 0 {
            if self.tracepoint == 0 {
                self.finish();
            }
            self.counters = vec![
                open_counter(TYPE_TRACEPOINT, self.tracepoint),
                open_counter(TYPE_SOFTWARE, PAGE_FAULTS),
            ];
            self.entries_before = self.count_entries();
        }
        REMAINING.store(self.operations, Relaxed);
        self.lap_start = Instant::now();
    }
}
