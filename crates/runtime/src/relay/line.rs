//! Many connections over the standard streams of one `relay proxy`.
//!
//! A frame is its kind in one byte, a connection's number and a length in four each, and that much
//! data. A side may have [`WINDOW`] frames of data under way on a connection, so one that nobody
//! reads holds up no other. Few frames wait in this process, however many connections there are.

use std::collections::HashMap;
use std::pin::pin;
use std::task::Poll;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, pending, poll};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf};
use tokio::sync::mpsc::{
    Permit, Receiver, Sender, UnboundedReceiver, UnboundedSender, channel, unbounded_channel,
};
use tokio::task::{JoinSet, yield_now};

use crate::{Chunk, Engine, Error, Exec, ExecInput, ExecOutput, ExecSpec, Result};

/// The relay's first frame. In place of a connection's number it has the port.
pub(super) const LISTENING: u8 = 0;
/// A client has connected to the relay.
pub(super) const OPEN: u8 = 1;
pub(super) const DATA: u8 = 2;
/// One frame of data has been passed on, so another may be sent.
pub(super) const TAKEN: u8 = 3;
/// The client will send no more.
pub(super) const END: u8 = 4;
/// The connection is over, once the data before this has been passed on.
pub(super) const CLOSE: u8 = 5;

const HEADER_SIZE: usize = 9;
pub(super) const DATA_LIMIT: usize = 64 << 10;
pub(super) const WINDOW: usize = 4;
/// How many frames of all connections together may wait to be written.
pub(super) const QUEUED_FRAMES: usize = 16;
/// How many bytes may wait between a connection and what serves it, in each direction.
const STREAM_BUFFER: usize = 16 << 10;

/// Serves one connection to its end.
pub(crate) type Serve = dyn Fn(DuplexStream) -> BoxFuture<'static, ()> + Send + Sync;

/// A port on a relay's loopback, whose connections arrive here. Dropping it closes them and the port.
pub(crate) struct Line {
    pub(crate) port: u16,
    input: ExecInput,
    frames: FrameReader,
}

pub(super) struct Frame {
    pub(super) kind: u8,
    pub(super) id: u32,
    pub(super) data: Bytes,
}

/// The ways to a connection's task. Dropping it ends that.
struct Connection {
    /// What the client has sent. `None` is its end.
    data: UnboundedSender<Option<Bytes>>,
    /// One for each frame that may go to the client.
    permits: UnboundedSender<()>,
}

impl Line {
    /// Starts `relay proxy` in the relay's container, and returns once it listens.
    pub(crate) async fn open(engine: &Engine, container: &str) -> Result<Self> {
        let Exec { input, output, .. } =
            engine.exec(container, &ExecSpec::new(["/relay", "proxy"])).await?;
        let mut frames = FrameReader::new(output);
        match frames.next().await {
            Some(Frame { kind: LISTENING, id, .. }) => Ok(Self { port: id as u16, input, frames }),
            _ => Err(Error::RelayFailed { reason: "it opened no port for the proxy".to_owned() }),
        }
    }

    /// Hands each connection to `serve`. A client's data waits for a call of `may_pass` that begins
    /// after its arrival. It returns only if that says no, or the relay has gone.
    pub(crate) async fn run<F: Future<Output = bool>>(
        self,
        serve: &Serve,
        may_pass: impl Fn() -> F,
    ) {
        let (outgoing, queued) = channel(QUEUED_FRAMES);
        tokio::select! {
            () = write_frames(self.input, queued) => {}
            () = read_frames(self.frames, &outgoing, serve, may_pass) => {}
        }
    }
}

pub(super) async fn write_frames(mut input: ExecInput, mut queued: Receiver<Frame>) {
    let mut frames = Vec::new();
    let mut bytes = Vec::new();
    while queued.recv_many(&mut frames, WINDOW).await > 0 {
        bytes.clear();
        for Frame { kind, id, data } in frames.drain(..) {
            bytes.put_u8(kind);
            bytes.put_u32(id);
            bytes.put_u32(data.len() as u32);
            bytes.put(data);
        }
        if input.write_all(&bytes).await.is_err() || input.flush().await.is_err() {
            return;
        }
    }
}

async fn read_frames<F: Future<Output = bool>>(
    mut frames: FrameReader,
    outgoing: &Sender<Frame>,
    serve: &Serve,
    may_pass: impl Fn() -> F,
) {
    let mut connections = HashMap::<u32, Connection>::new();
    let mut tasks = JoinSet::new();
    while let Some(Frame { kind, id, data }) = frames.next().await {
        if kind == DATA && frames.has_unchecked_bytes {
            // One check does for all that has arrived.
            frames.take_in_ready();
            if !may_pass().await {
                return;
            }
            frames.has_unchecked_bytes = false;
        }
        while let Some(ended) = tasks.try_join_next() {
            ended.ok().and_then(|id| connections.remove(&id));
        }
        match (kind, connections.get(&id)) {
            (OPEN, _) => {
                let (data, incoming) = unbounded_channel();
                let (permits, permitted) = unbounded_channel();
                for _ in 0..WINDOW {
                    let _ = permits.send(());
                }
                connections.insert(id, Connection { data, permits });

                let (ours, theirs) = tokio::io::duplex(STREAM_BUFFER);
                let serving = serve(theirs);
                let carrying = carry(id, ours, incoming, permitted, outgoing.clone());
                tasks.spawn(async move {
                    // Once the client has gone, nobody waits for what is being served.
                    let served = serving.then(|()| std::future::pending::<()>());
                    tokio::select! {
                        () = carrying => id,
                        () = served => id,
                    }
                });
            }
            (DATA, Some(connection)) => drop(connection.data.send(Some(data))),
            (END, Some(connection)) => drop(connection.data.send(None)),
            (TAKEN, Some(connection)) => drop(connection.permits.send(())),
            _ => drop(connections.remove(&id)),
        }
    }
}

/// Joins `stream` to the connection `id`, until its other end is dropped or the client has gone.
async fn carry(
    id: u32,
    stream: DuplexStream,
    mut incoming: UnboundedReceiver<Option<Bytes>>,
    mut permitted: UnboundedReceiver<()>,
    outgoing: Sender<Frame>,
) {
    let send = |kind| outgoing.send(Frame { kind, id, data: Bytes::new() }).map(drop);
    let (mut reader, mut writer) = tokio::io::split(stream);
    let to_client = async {
        while permitted.recv().await.is_some() {
            let Some((place, data)) = next_data(&mut reader, &outgoing).await else { return };
            place.send(Frame { kind: DATA, id, data });
        }
    };
    let from_client = async {
        while let Some(data) = incoming.recv().await {
            // What can no longer be passed on is dropped, so that the client gets to read an answer.
            let _ = match data {
                Some(data) => writer.write_all(&data).await,
                None => writer.shutdown().await,
            };
            send(TAKEN).await;
        }
    };
    tokio::select! {
        () = to_client => {}
        () = from_client => {}
    }
    send(CLOSE).await;
}

/// The data for a frame, with a place in the queue for it. `None` at the end of `reader`.
///
/// Data is read only once it has a place, so that a connection which waits has no buffer here.
async fn next_data<'a>(
    reader: &mut ReadHalf<DuplexStream>,
    outgoing: &'a Sender<Frame>,
) -> Option<(Permit<'a, Frame>, Bytes)> {
    loop {
        let place = outgoing.reserve().await.ok()?;
        let mut data = BytesMut::with_capacity(DATA_LIMIT);
        // Each frame costs a round trip, so it takes all that arrives without waiting.
        let has_ended = loop {
            match poll!(pin!(reader.read_buf(&mut data))) {
                Poll::Ready(Ok(0) | Err(_)) => break true,
                Poll::Ready(_) if data.len() + STREAM_BUFFER <= DATA_LIMIT => yield_now().await,
                _ => break false,
            }
        };
        if !data.is_empty() {
            return Some((place, data.freeze()));
        }
        if has_ended {
            return None;
        }
        // An idle connection holds up no other. The read above has it woken.
        drop((place, data));
        pending!();
    }
}

pub(super) struct FrameReader {
    output: ExecOutput,
    buffer: BytesMut,
    /// Whether bytes have arrived since the last check.
    has_unchecked_bytes: bool,
}

impl FrameReader {
    pub(super) fn new(output: ExecOutput) -> Self {
        Self { output, buffer: BytesMut::new(), has_unchecked_bytes: false }
    }

    /// `None` at the end of the output, or if that is not made of frames.
    pub(super) async fn next(&mut self) -> Option<Frame> {
        let mut header = self.take(HEADER_SIZE).await?;
        let (kind, id, length) = (header.get_u8(), header.get_u32(), header.get_u32() as usize);
        if length > DATA_LIMIT {
            return None;
        }
        Some(Frame { kind, id, data: self.take(length).await? })
    }

    async fn take(&mut self, length: usize) -> Option<Bytes> {
        while self.buffer.len() < length {
            let chunk = self.output.next().await?.ok()?;
            self.take_in(chunk);
        }
        Some(self.buffer.split_to(length).freeze())
    }

    /// Adds to the buffer what can be had without waiting.
    fn take_in_ready(&mut self) {
        while self.buffer.len() < WINDOW * DATA_LIMIT
            && let Some(Some(Ok(chunk))) = self.output.next().now_or_never()
        {
            self.take_in(chunk);
        }
    }

    fn take_in(&mut self, chunk: Chunk) {
        if let Chunk::Stdout(bytes) = chunk {
            self.buffer.put(bytes);
            self.has_unchecked_bytes = true;
        }
    }
}
