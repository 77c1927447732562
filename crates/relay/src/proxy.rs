//! `relay proxy`: carries each connection to a port on loopback over standard input and output, to
//! the proxy in berth. When the input ends, so does the program, and with it the way out.
//!
//! `relay dial` is the other way round: berth opens the connections, to ports of the relay's network.
//!
//! The frames are those of `crates/runtime/src/relay/line.rs`, which describes them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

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
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The way to berth, and the connections on it.
struct Line {
    output: Mutex<File>,
    connections: Mutex<HashMap<u32, Connection>>,
}

/// The ways to a connection's two threads. Dropping it ends them.
struct Connection {
    /// What is to be written to the client. `None` is its end.
    data: Sender<Option<Vec<u8>>>,
    /// One for each frame that the client may send.
    permits: Sender<()>,
}

/// The other ends of a [`Connection`].
struct Ends {
    incoming: Receiver<Option<Vec<u8>>>,
    permitted: Receiver<()>,
}

pub(crate) fn run() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    rustix::net::listen(&listener, BACKLOG)?;
    let line = Line::new()?;
    line.send(LISTENING, listener.local_addr()?.port().into(), &[]);

    let accepting = line.clone();
    thread::Builder::new().spawn(move || {
        for (id, client) in (0..).zip(listener.incoming().flatten()) {
            let line = accepting.clone();
            let _ = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
                let ends = line.register(id);
                line.send(OPEN, id, &[]);
                line.carry(id, &client, ends);
            });
        }
    })?;

    line.receive_all(|id, _| line.close(id));
    Ok(())
}

pub(crate) fn dial() -> io::Result<()> {
    let line = Line::new()?;
    // By these, berth tells whether its own ports are the relay's too.
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let network = fs::read_link("/proc/self/ns/net").unwrap_or_default();
    line.send(LISTENING, 0, format!("{boot}{}", network.display()).as_bytes());

    line.receive_all(|id, address| {
        let address = str::from_utf8(address).ok().and_then(|text| text.parse().ok());
        let (ends, dialing) = (line.register(id), line.clone());
        let work = move || {
            let connect = |to: SocketAddr| TcpStream::connect_timeout(&to, CONNECT_TIMEOUT).ok();
            match address.and_then(connect) {
                Some(server) => dialing.carry(id, &server, ends),
                None => dialing.close(id),
            }
        };
        if thread::Builder::new().stack_size(STACK_SIZE).spawn(work).is_err() {
            line.close(id);
        }
    });
    Ok(())
}

impl Line {
    fn new() -> io::Result<Arc<Self>> {
        // The standard library's handle would search all data for line breaks.
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Arc::new(Self { output: Mutex::new(output), connections: Mutex::default() }))
    }

    /// Reads frames until the input ends. `open` gets each connection that berth asks for.
    fn receive_all(&self, open: impl Fn(u32, &[u8])) {
        let mut input = BufReader::new(io::stdin().lock());
        while self.receive(&mut input, &open).is_ok() {}
    }

    /// Reads one frame, and hands it to its connection. It never waits for a client.
    fn receive(&self, input: &mut impl Read, open: impl Fn(u32, &[u8])) -> io::Result<()> {
        let mut header = [0; HEADER_SIZE];
        input.read_exact(&mut header)?;
        let [kind, a, b, c, d, length @ ..] = header;
        let id = u32::from_be_bytes([a, b, c, d]);
        let mut data = vec![0; u32::from_be_bytes(length) as usize];
        input.read_exact(&mut data)?;

        if kind == OPEN {
            open(id, &data);
            return Ok(());
        }
        let mut connections = lock(&self.connections);
        match (kind, connections.get(&id)) {
            (DATA, Some(connection)) => drop(connection.data.send(Some(data))),
            (END, Some(connection)) => drop(connection.data.send(None)),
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

    /// Begins to take the frames of a connection.
    fn register(&self, id: u32) -> Ends {
        let (data, incoming) = channel();
        let (permits, permitted) = channel();
        for _ in 0..WINDOW {
            let _ = permits.send(());
        }
        lock(&self.connections).insert(id, Connection { data, permits });
        Ends { incoming, permitted }
    }

    /// Carries one connection until berth closes it, or the client has gone.
    fn carry(&self, id: u32, client: &TcpStream, Ends { incoming, permitted }: Ends) {
        let _ = client.set_nodelay(true);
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
        incoming: &Receiver<Option<Vec<u8>>>,
    ) -> io::Result<()> {
        for data in incoming {
            let Some(data) = data else {
                // The other side may have closed already, and what it sent is still to be read.
                let _ = client.shutdown(Shutdown::Write);
                continue;
            };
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
