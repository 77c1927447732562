//! This machine's connections, carried over the standard streams of one `relay dial`.
//!
//! The frames are those of `line.rs`. Here it is berth that sends `OPEN`, with an address as its
//! data, and either side may send `END`.

use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::mpsc::{Receiver, Sender, UnboundedReceiver, UnboundedSender, channel};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::line::{
    CLOSE, DATA, DATA_LIMIT, END, Frame, FrameReader, LISTENING, OPEN, QUEUED_FRAMES, TAKEN,
    WINDOW, write_frames,
};
use crate::{Engine, Error, Exec, ExecInput, ExecSpec, Result};

/// How often something is sent on an idle line, so that no router forgets it.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// The number of no connection.
const UNUSED_ID: u32 = 0;

/// A connection on this machine, and the address of the relay's network that it is for.
pub(super) type Client = (TcpStream, SocketAddr);

/// The way to a relay that opens connections.
pub(super) struct DialLine {
    /// Whether the relay's ports are this machine's own.
    pub(super) is_in_own_network: bool,
    input: ExecInput,
    frames: FrameReader,
}

/// The ways to a connection's task. Dropping it ends that, once its data is written.
struct Connection {
    /// What the server has sent. `None` is its end.
    data: UnboundedSender<Option<Bytes>>,
    /// One for each frame that may go to the server.
    permits: UnboundedSender<()>,
}

impl DialLine {
    /// Starts `relay dial` in the relay's container.
    pub(super) async fn open(engine: &Engine, container: &str) -> Result<Self> {
        let Exec { input, output, .. } =
            engine.exec(container, &ExecSpec::new(["/relay", "dial"])).await?;
        let mut frames = FrameReader::new(output);
        let Some(Frame { kind: LISTENING, data, .. }) = frames.next().await else {
            return Err(Error::RelayFailed { reason: "it takes no connections".to_owned() });
        };
        Ok(Self { is_in_own_network: own_network().is_some_and(|own| own == data), input, frames })
    }

    /// Carries the connections of `clients`. It returns only if the relay has gone.
    pub(super) async fn run(mut self, mut clients: Receiver<Client>) {
        let (outgoing, queued) = channel(QUEUED_FRAMES);
        let connections = Mutex::<HashMap<u32, Connection>>::default();
        let connections = || connections.lock().unwrap_or_else(PoisonError::into_inner);

        let open = async {
            let mut tasks = JoinSet::new();
            let mut id = UNUSED_ID;
            while let Some(client) = clients.recv().await {
                while let Some(ended) = tasks.try_join_next() {
                    ended.ok().and_then(|id| connections().remove(&id));
                }
                id = id.checked_add(1).unwrap_or(1);
                let (data, incoming) = unbounded_channel();
                let (permits, permitted) = unbounded_channel();
                for _ in 0..WINDOW {
                    let _ = permits.send(());
                }
                connections().insert(id, Connection { data, permits });
                tasks.spawn(carry(id, client, incoming, permitted, outgoing.clone()));
            }
        };
        let receive = async {
            while let Some(Frame { kind, id, data }) = self.frames.next().await {
                let mut connections = connections();
                match (kind, connections.get(&id)) {
                    (DATA, Some(connection)) => drop(connection.data.send(Some(data))),
                    (END, Some(connection)) => drop(connection.data.send(None)),
                    (TAKEN, Some(connection)) => drop(connection.permits.send(())),
                    _ => drop(connections.remove(&id)),
                }
            }
        };
        let keep_alive = async {
            let nothing = || Frame { kind: CLOSE, id: UNUSED_ID, data: Bytes::new() };
            while outgoing.send(nothing()).await.is_ok() {
                sleep(KEEP_ALIVE).await;
            }
        };
        tokio::select! {
            () = write_frames(self.input, queued) => {}
            () = open => {}
            () = receive => {}
            () = keep_alive => {}
        }
    }
}

/// Carries one connection until both sides have ended, or either has gone. Returns its `id`.
async fn carry(
    id: u32,
    (mut client, address): Client,
    mut incoming: UnboundedReceiver<Option<Bytes>>,
    mut permitted: UnboundedReceiver<()>,
    outgoing: Sender<Frame>,
) -> u32 {
    let send = async |kind, data| outgoing.send(Frame { kind, id, data }).await.map_err(drop);
    let _ = client.set_nodelay(true);
    let _ = send(OPEN, address.to_string().into()).await;

    let (mut reader, mut writer) = client.split();
    let to_server = async {
        // The permits end once the relay has closed it, and then the other half decides.
        while permitted.recv().await.is_some() {
            reader.readable().await.map_err(drop)?;
            let mut data = BytesMut::with_capacity(DATA_LIMIT);
            if reader.read_buf(&mut data).await.map_err(drop)? == 0 {
                return send(END, Bytes::new()).await;
            }
            send(DATA, data.freeze()).await?;
        }
        Ok(())
    };
    let to_client = async {
        while let Some(data) = incoming.recv().await.ok_or(())? {
            writer.write_all(&data).await.map_err(drop)?;
            send(TAKEN, Bytes::new()).await?;
        }
        writer.shutdown().await.map_err(drop)
    };
    let _: Result<_, ()> = tokio::try_join!(to_server, to_client);
    let _ = send(CLOSE, Bytes::new()).await;
    id
}

/// What tells this process's network from all others, as the relay puts it. Only Linux has that,
/// and on another system the engine is never in the same network.
fn own_network() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{boot}{}", fs::read_link("/proc/self/ns/net").ok()?.display()))
}
