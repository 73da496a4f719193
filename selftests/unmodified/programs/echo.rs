// SPDX-License-Identifier: GPL-2.0-only
//! echo_rust PORT CONNECTIONS: echo.c with Rust's standard library.

use std::cell::Cell;
use std::io::{ErrorKind, Read, Result, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::{env, thread};

const HALF: usize = 32;

thread_local!(static PREVIOUS: Cell<[u8; HALF]> = Cell::new([0; HALF]));

fn serve(mut stream: TcpStream) -> Result<()> {
    let mut message = [0; 2 * HALF];
    loop {
        match stream.read_exact(&mut message) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            result => result?,
        }
        let (first, second) = message.split_at_mut(HALF);
        second.copy_from_slice(&PREVIOUS.with(|kept| kept.replace(first.try_into().unwrap())));
        stream.write_all(&message)?;
    }
}

fn main() -> Result<()> {
    let number = |index| -> u16 {
        let text = env::args().nth(index);
        text.and_then(|text| text.parse().ok()).expect("usage: echo_rust PORT CONNECTIONS")
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, number(1)))?;
    let mut threads = Vec::new();
    for stream in listener.incoming().take(number(2).into()) {
        threads.push(thread::spawn(move || serve(stream?)));
    }
    threads.into_iter().try_for_each(|thread| thread.join().unwrap())
}
