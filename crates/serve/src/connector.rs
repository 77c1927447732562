//! Connecting to a sandbox's port, and never to another program that has taken it.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use provision::{OwnListener, ProjectName, Sandbox};
use tokio::net::TcpStream;

/// Opens connections to sandboxes. It asks who has a port once for each socket that listens there.
#[derive(Default)]
pub(crate) struct Connector(Mutex<HashMap<SocketAddr, Entry>>);

/// The last look at one address. Connections that need a new one wait for the same.
type Entry = Arc<tokio::sync::Mutex<Option<Look>>>;

struct Look {
    project: ProjectName,
    began: Instant,
    /// The sandbox's listener, or why it has none.
    found: Result<OwnListener, String>,
}

impl Connector {
    /// Connects to `address`, if it is `sandbox` that listens there.
    pub(crate) async fn connect(
        &self,
        sandbox: &Sandbox,
        address: SocketAddr,
    ) -> io::Result<TcpStream> {
        let listener = self.listener(sandbox, address).await.map_err(io::Error::other)?;
        let stream = listener.connect().await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    async fn listener(
        &self,
        sandbox: &Sandbox,
        address: SocketAddr,
    ) -> Result<OwnListener, String> {
        let asked_at = Instant::now();
        let entry = self.entry(address);
        let mut last = entry.lock().await;
        if let Some(look) = last.as_ref()
            && look.project == *sandbox.project()
            && (look.began >= asked_at || look.found.as_ref().is_ok_and(OwnListener::is_current))
        {
            return look.found.clone();
        }

        let began = Instant::now();
        let port = address.port();
        let found = match sandbox.listener(address).await {
            Ok(found) => found.ok_or_else(|| format!("nothing of the sandbox has port {port}")),
            Err(error) => Err(format!("cannot tell who has port {port}: {error}")),
        };
        last.insert(Look { project: sandbox.project().clone(), began, found }).found.clone()
    }

    fn entry(&self, address: SocketAddr) -> Entry {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.entry(address).or_default().clone()
    }
}
