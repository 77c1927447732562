//! Connections to an engine behind ssh or TLS. Each is one `docker system dial-stdio`, so keys,
//! `~/.ssh/config` and certificates work exactly as they do for the Docker CLI.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::task::{Context, Poll};

use bollard::errors::Error as BollardError;
use bollard::{API_DEFAULT_VERSION, BollardRequest, Docker};
use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::{Mutex, Semaphore};

use crate::Endpoint;
use crate::endpoint::Address;

/// How many connections are being opened at one time. sshd turns some away once ten are logging in.
const OPENING_AT_ONCE: usize = 4;
/// A connection that has answered this is open.
const PING: &[u8] = b"HEAD /_ping HTTP/1.1\r\nHost: docker\r\n\r\n";
/// The most bytes that are read of that answer, or of the reason why there is none.
const LONGEST_ANSWER: usize = 16 << 10;

/// Opens connections to one engine.
#[derive(Clone)]
pub(super) struct Dialer {
    endpoint: Endpoint,
    turns: Arc<Semaphore>,
    /// A connection that is open and unused. Logging in takes far longer than a request.
    spare: Arc<Mutex<Option<UnixStream>>>,
}

impl Dialer {
    pub(super) fn new(endpoint: &Endpoint) -> Self {
        let turns = Arc::new(Semaphore::new(OPENING_AT_ONCE));
        Self { endpoint: endpoint.clone(), turns, spare: Arc::default() }
    }

    /// Opens the first connection, and returns the head of its answer to a ping.
    pub(super) async fn ping(&self) -> io::Result<Vec<u8>> {
        let (stream, head) = self.dial().await?;
        *self.spare.lock().await = Some(stream);
        Ok(head)
    }

    /// A client that keeps its connections for later requests.
    pub(super) fn into_client(self, timeout_seconds: u64) -> Result<Docker, BollardError> {
        let client = Client::builder(TokioExecutor::new()).build(self);
        let send = move |request: BollardRequest| {
            let answer = client.request(request);
            async move { Ok(answer.await?) }
        };
        let address = Some("http://docker");
        Docker::connect_with_custom_transport(send, address, timeout_seconds, API_DEFAULT_VERSION)
    }

    /// A new connection, with the head of its answer to a ping. The CLI ends when it is closed.
    async fn dial(&self) -> io::Result<(UnixStream, Vec<u8>)> {
        let _turn = self.turns.acquire().await;
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut stream = UnixStream::from_std(ours)?;
        // Its own process group keeps Ctrl-C from cutting the connections that clean up after it.
        let mut child = tokio::process::Command::from(self.command(theirs.into())?)
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run `docker`: {error}")))?;

        if let Ok(head) = read_answer(&mut stream).await {
            tokio::spawn(child.wait_with_output());
            return Ok((stream, head));
        }
        drop(stream);
        let mut complaint = Vec::new();
        if let Some(errors) = child.stderr.take() {
            errors.take(LONGEST_ANSWER as u64).read_to_end(&mut complaint).await?;
        }
        Err(io::Error::other(reason(&String::from_utf8_lossy(&complaint))))
    }

    fn command(&self, connection: OwnedFd) -> io::Result<Command> {
        let mut command = Command::new("docker");
        command.args(["system", "dial-stdio"]).current_dir("/");
        command.stdin(connection.try_clone()?).stdout(connection).stderr(Stdio::piped());
        self.endpoint.select_for(&mut command);
        if let Address::ThroughCli(address) = &self.endpoint.0 {
            command.envs(address.search_path.iter().map(|path| ("PATH", path)));
        }
        Ok(command)
    }
}

impl tower_service::Service<Uri> for Dialer {
    type Response = TokioIo<UnixStream>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move {
            let spare = dialer.spare.lock().await.take();
            Ok(TokioIo::new(match spare {
                Some(stream) => stream,
                None => dialer.dial().await?.0,
            }))
        })
    }
}

/// Sends a ping, and reads the answer, which has nothing but a head.
async fn read_answer(stream: &mut UnixStream) -> io::Result<Vec<u8>> {
    stream.write_all(PING).await?;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_buf(&mut head).await? == 0 || head.len() > LONGEST_ANSWER {
            return Err(io::ErrorKind::InvalidData.into());
        }
    }
    Ok(head)
}

/// The telling part of what the CLI has printed. It puts ssh's own words after `stderr=`.
fn reason(complaint: &str) -> String {
    let words = complaint.rsplit("stderr=").next().unwrap_or_default();
    let words: Vec<_> = words.split_whitespace().collect();
    if words.is_empty() { "the connection was closed".to_owned() } else { words.join(" ") }
}
