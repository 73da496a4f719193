// SPDX-License-Identifier: GPL-2.0-only
//! The workloads of ../load/files.c and ../files.c, on the files of ../data.h. As in tokio::fs,
//! which has no read at an offset, each call goes to the pool of blocking threads.

use std::fs::{read_to_string, File, OpenOptions};
use std::future::Future;
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::io::AsRawFd;
use std::process::exit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::spawn;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout, Instant};

use crate::meter;

const BLOCK: usize = 4096;
const RECORD: usize = 128;
const PATIENCE: Duration = Duration::from_millis(10);

static TURNS: AtomicU64 = AtomicU64::new(0);
static READS: AtomicU64 = AtomicU64::new(0);

#[repr(align(4096))]
struct Buffer([u8; BLOCK]);

#[derive(Clone, Copy)]
struct Data {
    file: &'static File,
    blocks: u64,
    stride: u64,
}

fn open_data(flags: i32) -> Data {
    let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open("data").unwrap();
    assert_eq!(unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_RANDOM) }, 0);
    let blocks = file.metadata().unwrap().len() / BLOCK as u64;
    Data { file: Box::leak(Box::new(file)), blocks, stride: 7919 }
}

async fn read_until(data: Data, turns: u64) {
    let mut buffer = Box::new(Buffer([1; BLOCK]));
    loop {
        let turn = TURNS.fetch_add(1, Relaxed);
        if turn >= turns {
            return;
        }
        let place = turn * data.stride % data.blocks * BLOCK as u64;
        let read = move || data.file.read_exact_at(&mut buffer.0, place).map(|()| buffer);
        buffer = spawn_blocking(read).await.unwrap().unwrap();
        READS.fetch_add(1, Relaxed);
    }
}

async fn time_all<F>(size: usize, each: impl Fn(usize) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let start = Instant::now();
    for task in (0..size).map(|index| spawn(each(index))).collect::<Vec<_>>() {
        task.await.unwrap();
    }
    println!("lap {}", start.elapsed().as_nanos());
}

fn report_busy(epoch: Instant) {
    let mut busy = epoch.elapsed().as_nanos() as i64;
    for line in read_to_string("/proc/timer_list").unwrap().lines() {
        if line.contains("_sleeptime") {
            busy -= line.split_whitespace().nth_back(1).unwrap().parse::<i64>().unwrap();
        }
    }
    println!("busy {}", busy);
}

async fn read_shares(size: usize, data: Data, reads: usize) {
    let epoch = Instant::now();
    report_busy(epoch);
    time_all(size, |_| read_until(data, reads as u64)).await;
    report_busy(epoch);
}

async fn ticker_beside_readers(size: usize, length: Duration) {
    let (data, tick, start) = (open_data(0), Duration::from_millis(1), Instant::now());
    let mut output = String::new();
    (0..size).for_each(|_| drop(spawn(read_until(data, u64::MAX))));
    while start.elapsed() < length {
        let due = Instant::now() + tick;
        sleep(tick).await;
        output += &format!("late {}\n", due.elapsed().as_nanos());
    }
    println!("{}work {}", output, READS.load(Relaxed));
}

async fn append_and_sync(mut log: &'static File, times: usize) {
    for _ in 0..times {
        spawn_blocking(move || log.write_all(&[0; RECORD])).await.unwrap().unwrap();
        spawn_blocking(move || log.sync_data()).await.unwrap().unwrap();
    }
}

async fn append(size: usize, count: usize, times: usize) {
    let open = |i| OpenOptions::new().create(true).append(true).open(format!("log-{}", i)).unwrap();
    let logs: &'static [File] = (0..count).map(open).collect::<Vec<_>>().leak();
    unsafe { libc::sync() };
    time_all(size, |index| append_and_sync(&logs[index % count], times)).await
}

/// The call is left behind with its thread and its buffer.
async fn give_up(call: impl FnOnce() + Send + 'static) {
    let start = Instant::now();
    let _ = timeout(PATIENCE, spawn_blocking(call)).await;
    println!("lap {}", start.elapsed().as_nanos());
}

pub async fn run(workload: &str, size: usize) {
    let operations = meter::number(3);
    match workload {
        "file-cold" => read_shares(size, open_data(0), operations).await,
        "file-direct" => read_shares(size, open_data(libc::O_DIRECT), operations).await,
        "file-cached" => {
            read_shares(size, Data { blocks: 256, stride: 1, ..open_data(0) }, operations).await
        }
        "file-slow" => ticker_beside_readers(size, Duration::from_millis(operations as u64)).await,
        "file-append-one" => append(size, 1, operations).await,
        "file-append-own" => append(size, size, operations).await,
        "file-deadline-read" => {
            let file = open_data(0).file;
            give_up(|| file.read_exact_at(&mut [0; BLOCK], 0).unwrap()).await
        }
        _ => panic!("there is no workload {:?}", workload),
    }
    exit(0)
}
