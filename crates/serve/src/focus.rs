//! The forwarder of `berth focus`, which passes connections to the original ports on to one sandbox.
//!
//! It is a process of its own, and needs no `berth serve`. A switch of the focus kills it.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use provision::{Berth, FocusConnection, ForwarderCall, Result, Sandbox, Target};
use socket2::SockRef;
use tokio::io::copy_bidirectional_with_sizes;
use tokio::sync::Mutex;

use crate::connector::Connector;

const BUFFER_SIZE: usize = 32 << 10;

struct Forwarder {
    sandbox: Sandbox,
    connector: Connector,
    /// When the last waking ended. Connections that came before that need no other.
    woken_at: Mutex<Option<Instant>>,
}

/// Takes the original ports for the sandbox of `call`, and forwards them until its focus ends.
pub async fn forward(berth: &Berth, call: &ForwarderCall) -> Result<()> {
    let sandbox = berth.find(&Target::at("/").named(call.project().to_string()))?;
    let forwarder = Arc::new(Forwarder {
        sandbox,
        connector: Connector::default(),
        woken_at: Mutex::default(),
    });

    let mut listener = berth.listen_for_focus(call).await?;
    while let Some(connection) = listener.accept().await? {
        let forwarder = forwarder.clone();
        // The client learns of a failure as its connection is reset.
        tokio::spawn(async move { forwarder.pass_on(connection).await });
    }
    Ok(())
}

impl Forwarder {
    async fn pass_on(&self, connection: FocusConnection) -> io::Result<()> {
        let FocusConnection { mut client, address, is_parked, .. } = connection;
        // Any end but an orderly one is a reset, also by a kill. A plain close would pass for the
        // end of a response.
        SockRef::from(&client).set_linger(Some(Duration::ZERO))?;
        client.set_nodelay(true)?;

        self.sandbox.record_request();
        if is_parked {
            self.wake().await;
        }
        let mut server = self.connector.connect(&self.sandbox, address).await?;
        copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_SIZE, BUFFER_SIZE).await?;
        SockRef::from(&client).set_linger(None)
    }

    /// Wakes the sandbox once for all who wait. If that fails, `berth focus` says why.
    async fn wake(&self) {
        let asked_at = Instant::now();
        let mut woken_at = self.woken_at.lock().await;
        if woken_at.is_none_or(|woken_at| woken_at < asked_at) {
            let _ = self.sandbox.wake(&drop).await;
            *woken_at = Some(Instant::now());
        }
    }
}
