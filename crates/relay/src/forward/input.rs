//! Where `relay forward` gets its tables, and where it answers.
//!
//! Podman closes a container's standard input when the first client detaches. So there the relay
//! listens on a socket instead, to which `relay tell` passes one table.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::waker::Waker;

/// It is in the container's own memory, where no other container sees it.
const SOCKET: &str = "/dev/shm/relay.sock";
/// How long `relay tell` waits for a relay that is starting.
const CONNECT_TRIES: usize = 500;
const CONNECT_PAUSE: Duration = Duration::from_millis(20);

/// Where the tables come from.
#[derive(Clone, Copy)]
pub(crate) enum Input {
    Stdin,
    Socket,
}

/// A line that is not empty, and the way back to its sender.
pub(super) struct Request {
    pub(super) line: String,
    pub(super) answer: Box<dyn Write + Send>,
}

impl Input {
    /// Each request as it comes, and then `None`.
    pub(super) fn requests(self, waker: Arc<Waker>) -> io::Result<mpsc::Receiver<Option<Request>>> {
        let listener = match self {
            Self::Stdin => None,
            Self::Socket => Some(UnixListener::bind(SOCKET)?),
        };
        let (sender, receiver) = mpsc::channel();
        let send = move |request| {
            let _ = sender.send(request);
            waker.wake();
        };
        thread::Builder::new().spawn(move || {
            match listener {
                None => lines(io::stdin().lock())
                    .for_each(|line| send(Some(Request { line, answer: Box::new(io::stdout()) }))),
                Some(listener) => {
                    listener.incoming().flatten().filter_map(request).for_each(|it| send(Some(it)));
                }
            }
            send(None);
        })?;
        Ok(receiver)
    }
}

fn request(stream: UnixStream) -> Option<Request> {
    let line = lines(BufReader::new(&stream)).next()?;
    Some(Request { line, answer: Box::new(stream) })
}

fn lines(input: impl BufRead) -> impl Iterator<Item = String> {
    input.lines().map_while(Result::ok).filter(|line| !line.is_empty())
}

/// `relay tell`: passes a table from standard input to the relay, and prints its answer.
pub(crate) fn tell() -> io::Result<()> {
    let line = lines(io::stdin().lock()).next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut relay = UnixStream::connect(SOCKET);
    for _ in 0..CONNECT_TRIES {
        if relay.is_ok() {
            break;
        }
        thread::sleep(CONNECT_PAUSE);
        relay = UnixStream::connect(SOCKET);
    }

    let mut relay = relay?;
    writeln!(relay, "{line}")?;
    relay.shutdown(Shutdown::Write)?;
    io::copy(&mut relay, &mut io::stdout()).map(drop)
}
