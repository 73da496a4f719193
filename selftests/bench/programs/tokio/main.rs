// SPDX-License-Identifier: GPL-2.0-only
//! The workloads on tokio's single-threaded scheduler, the faster of its two on one CPU.

mod files;
mod meter;

use std::future::{pending, Future};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, Result};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::spawn;
use tokio::sync::mpsc::{channel, Receiver, Sender};
use tokio::sync::Notify;
use tokio::task::yield_now;
use tokio::time::timeout;

const MESSAGE_SIZE: usize = 64;
/// This has room to spare, since tokio reads again after a read that fills its buffer.
const BUFFER_SIZE: usize = 2 * MESSAGE_SIZE;

async fn yielder() {
    loop {
        yield_now().await;
        meter::tick();
    }
}

async fn pass_on(_: usize, mut from: Receiver<u64>, to: Sender<u64>) {
    while let Some(token) = from.recv().await {
        meter::tick();
        to.send(token).await.unwrap();
    }
}

async fn pass_on_in_time(i: usize, mut from: Receiver<u64>, to: Sender<u64>) {
    let limit = Duration::from_secs(3600 + i as u64 * 7919 % 3600);
    while let Some(token) = timeout(limit, from.recv()).await.unwrap() {
        meter::tick();
        to.send(token).await.unwrap();
    }
}

/// tokio has no rendezvous channel, so these hold one item.
async fn ring<F>(size: usize, member: fn(usize, Receiver<u64>, Sender<u64>) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..size).map(|_| channel(1)).unzip();
    for (i, from) in receivers.into_iter().enumerate() {
        spawn(member(i, from, senders[(i + 1) % size].clone()));
    }
    meter::start();
    senders[0].send(0).await.unwrap();
}

async fn echo_client(mut stream: TcpStream) {
    let mut buffer = [0; BUFFER_SIZE];
    loop {
        stream.write_all(&buffer[..MESSAGE_SIZE]).await.unwrap();
        assert_eq!(stream.read(&mut buffer).await.unwrap(), MESSAGE_SIZE);
        meter::tick();
    }
}

async fn echo_server(mut stream: TcpStream) {
    let mut buffer = [0; BUFFER_SIZE];
    loop {
        assert_eq!(stream.read(&mut buffer).await.unwrap(), MESSAGE_SIZE);
        stream.write_all(&buffer[..MESSAGE_SIZE]).await.unwrap();
    }
}

async fn echo(size: usize) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut pairs = Vec::new();
    for _ in 0..size {
        let client = TcpStream::connect(listener.local_addr()?).await?;
        let server = listener.accept().await?.0;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        pairs.push((client, server));
    }
    for (client, server) in pairs {
        spawn(echo_client(client));
        spawn(echo_server(server));
    }
    meter::start();
    Ok(())
}

fn compute(rounds: usize) {
    let mut x = 1u64;
    for _ in 0..rounds {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    assert_ne!(x, 0);
}

async fn serve(mut stream: TcpStream, rounds: usize) -> Result<()> {
    let response = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n";
    let mut request = Vec::with_capacity(1024);
    while stream.read_buf(&mut request).await? > 0 {
        if request.windows(4).any(|bytes| bytes == b"\r\n\r\n") {
            if request.starts_with(b"GET /slow ") {
                compute(rounds);
            }
            request.clear();
            stream.write_all(response).await?;
        }
    }
    Ok(())
}

async fn http(rounds: usize) -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    // Connections inherit this option, as they do in the C servers.
    socket.set_nodelay(true)?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(1024)?;
    println!("port {}", listener.local_addr()?.port());
    loop {
        spawn(serve(listener.accept().await?.0, rounds));
    }
}

async fn spawn_and_join() {
    meter::start();
    loop {
        assert_eq!(spawn(async { 1 }).await.unwrap(), 1);
        meter::tick();
    }
}

async fn parked(size: usize) {
    static ARRIVED: AtomicUsize = AtomicUsize::new(0);
    let silent: &Notify = Box::leak(Box::new(Notify::new()));
    for _ in 0..size {
        spawn(async move {
            ARRIVED.fetch_add(1, Relaxed);
            silent.notified().await;
        });
    }
    while ARRIVED.load(Relaxed) < size {
        yield_now().await;
    }
    println!("parked {}", size);
}

async fn run(workload: String, size: usize) {
    match workload.as_str() {
        "yield" => {
            meter::start();
            (0..size).for_each(|_| drop(spawn(yielder())));
        }
        "channel" => ring(size, pass_on).await,
        "timers" => ring(size, pass_on_in_time).await,
        "echo" => echo(size).await.unwrap(),
        "http" => http(size).await.unwrap(),
        "spawn" => spawn_and_join().await,
        "parked" => parked(size).await,
        other => files::run(other, size).await,
    }
}

fn main() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.spawn(run(meter::argument(1), meter::number(2)));
    runtime.block_on(pending())
}
