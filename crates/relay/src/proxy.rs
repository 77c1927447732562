//! `relay proxy`: carries each connection to a port on loopback over standard input and output, to
//! the proxy in berth. When the input ends, so does the program, and with it the way out.
//!
//! The frames are those of `crates/runtime/src/relay/line.rs`, which describes them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

const LISTENING: u8 = 0;
const OPEN: u8 = 1;
const DATA: u8 = 2;
const TAKEN: u8 = 3;
const END: u8 = 4;
const CLOSE: u8 = 5;
const HEADER_SIZE: usize = 9;
/// How many frames of data a side may send before it hears that the first was taken.
const WINDOW: usize = 4;

const BUFFER_SIZE: usize = 32 << 10;
const STACK_SIZE: usize = 128 << 10;
/// How many connections may wait to be accepted.
const BACKLOG: i32 = 4096;

/// The way to berth, and the connections on it.
struct Line {
    output: Mutex<File>,
    connections: Mutex<HashMap<u32, Connection>>,
}

/// The ways to a connection's two threads. Dropping it ends them.
struct Connection {
    /// What is to be written to the client.
    data: Sender<Vec<u8>>,
    /// One for each frame that the client may send.
    permits: Sender<()>,
}

pub(crate) fn run() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    rustix::net::listen(&listener, BACKLOG)?;
    // The standard library's handle would search all data for line breaks.
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let line = Arc::new(Line { output: Mutex::new(output), connections: Mutex::default() });
    line.send(LISTENING, listener.local_addr()?.port().into(), &[]);

    let accepting = line.clone();
    thread::Builder::new().spawn(move || {
        for (id, client) in (0..).zip(listener.incoming().flatten()) {
            let line = accepting.clone();
            let _ = thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn(move || line.carry(id, &client));
        }
    })?;

    let mut input = BufReader::new(io::stdin().lock());
    while line.receive(&mut input).is_ok() {}
    Ok(())
}

impl Line {
    /// Reads one frame, and hands it to its connection. It never waits for a client.
    fn receive(&self, input: &mut impl Read) -> io::Result<()> {
        let mut header = [0; HEADER_SIZE];
        input.read_exact(&mut header)?;
        let [kind, a, b, c, d, length @ ..] = header;
        let id = u32::from_be_bytes([a, b, c, d]);
        let mut data = vec![0; u32::from_be_bytes(length) as usize];
        input.read_exact(&mut data)?;

        let mut connections = lock(&self.connections);
        match (kind, connections.get(&id)) {
            (DATA, Some(connection)) => drop(connection.data.send(data)),
            (TAKEN, Some(connection)) => drop(connection.permits.send(())),
            _ => drop(connections.remove(&id)),
        }
        Ok(())
    }

    /// If this fails, berth has gone, and the input ends too.
    fn send(&self, kind: u8, id: u32, data: &[u8]) {
        let length = (data.len() as u32).to_be_bytes();
        let frame = [&[kind][..], &id.to_be_bytes(), &length, data].concat();
        let _ = lock(&self.output).write_all(&frame);
    }

    /// Carries one connection until berth closes it, or the client has gone.
    fn carry(&self, id: u32, client: &TcpStream) {
        let (data, incoming) = channel();
        let (permits, permitted) = channel();
        for _ in 0..WINDOW {
            let _ = permits.send(());
        }
        lock(&self.connections).insert(id, Connection { data, permits });
        let _ = client.set_nodelay(true);
        self.send(OPEN, id, &[]);

        thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(STACK_SIZE);
            let sending =
                builder.spawn_scoped(scope, move || self.send_all(id, client, &permitted));
            if sending.is_err() || self.write_all(id, client, &incoming).is_err() {
                self.close(id);
            }
            let _ = client.shutdown(Shutdown::Both);
        });
    }

    fn send_all(&self, id: u32, mut client: &TcpStream, permitted: &Receiver<()>) {
        let mut buffer = [0; BUFFER_SIZE];
        for () in permitted {
            match client.read(&mut buffer) {
                Ok(0) => return self.send(END, id, &[]),
                Ok(length) => self.send(DATA, id, &buffer[..length]),
                Err(_) => return self.close(id),
            }
        }
    }

    fn write_all(
        &self,
        id: u32,
        mut client: &TcpStream,
        incoming: &Receiver<Vec<u8>>,
    ) -> io::Result<()> {
        for data in incoming {
            client.write_all(&data)?;
            self.send(TAKEN, id, &[]);
        }
        Ok(())
    }

    fn close(&self, id: u32) {
        lock(&self.connections).remove(&id);
        self.send(CLOSE, id, &[]);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
