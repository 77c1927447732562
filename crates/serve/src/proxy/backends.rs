//! Sending a request to a sandbox's port, over a connection that is kept for the next.
//!
//! hyper's own pool keeps a request that it could not send. Here that is handed back, so that it
//! can still be answered if its sandbox turns out to have been parked.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{Either, Empty};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

use super::sites::Site;
use crate::connector::Connector;

/// How long an unused connection is kept. While it is, its sandbox does not count as idle, and
/// many servers close theirs after 5 seconds, which could cross a request.
const KEPT_FOR: Duration = Duration::from_secs(3);

type OutgoingBody = Either<Incoming, Empty<Bytes>>;
type Sender = SendRequest<OutgoingBody>;

/// A request on its way to a sandbox.
pub(super) type Outgoing = Request<OutgoingBody>;

/// Why a request got no response.
pub(super) struct SendFailure {
    pub(super) reason: String,
    /// The request, if it was not sent, or if sending it twice does no harm.
    pub(super) request: Option<Box<Outgoing>>,
}

/// The open connections to each address. Some may still be busy with a response.
#[derive(Default)]
pub(super) struct Backends {
    connector: Connector,
    kept: Mutex<HashMap<SocketAddr, Vec<Kept>>>,
}

struct Kept {
    sender: Sender,
    since: Instant,
}

pub(super) fn outgoing(request: Request<Incoming>) -> Outgoing {
    request.map(
        |body| if body.is_end_stream() { Either::Right(Empty::new()) } else { Either::Left(body) },
    )
}

impl Backends {
    /// Sends `request`, and returns once the head of the response is there. Both bodies stream.
    pub(super) async fn send(
        &self,
        site: &Site,
        mut request: Outgoing,
    ) -> Result<Response<Incoming>, SendFailure> {
        let Some(address) = site.route.port.address() else {
            return Err(SendFailure {
                reason: "it has no port".to_owned(),
                request: Some(request.into()),
            });
        };
        if let Some(sender) = self.take(address) {
            match self.send_over(sender, address, request).await {
                // The server has closed the connection meanwhile.
                Err(SendFailure { request: Some(again), .. }) => request = *again,
                outcome => return outcome,
            }
        }
        match Box::pin(self.connect(site, address)).await {
            Ok(sender) => self.send_over(sender, address, request).await,
            Err(error) => {
                Err(SendFailure { reason: error.to_string(), request: Some(request.into()) })
            }
        }
    }

    /// Closes the connections that have not been used of late. A busy one ends with its response.
    pub(super) fn sweep(&self) {
        self.connections().retain(|_, kept| {
            kept.retain(|each| each.since.elapsed() < KEPT_FOR);
            !kept.is_empty()
        });
    }

    async fn connect(&self, site: &Site, address: SocketAddr) -> io::Result<Sender> {
        let stream = self.connector.connect(&site.sandbox, address).await?;
        let (sender, connection) =
            http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        // It ends once the sender and the response are dropped.
        tokio::spawn(connection.with_upgrades());
        Ok(sender)
    }

    async fn send_over(
        &self,
        mut sender: Sender,
        address: SocketAddr,
        request: Outgoing,
    ) -> Result<Response<Incoming>, SendFailure> {
        let copy = copy_if_repeatable(&request);
        let response = sender.try_send_request(request).await.map_err(|mut error| {
            let request = error.take_message().or(copy).map(Box::new);
            SendFailure { reason: error.into_error().to_string(), request }
        })?;
        self.connections().entry(address).or_default().push(Kept { sender, since: Instant::now() });
        Ok(response)
    }

    /// The connection to `address` that was last used, of those that are free.
    fn take(&self, address: SocketAddr) -> Option<Sender> {
        let mut connections = self.connections();
        let kept = connections.get_mut(&address)?;
        kept.retain(|each| !each.sender.is_closed());
        let index = kept.iter().rposition(|each| each.sender.is_ready())?;
        Some(kept.remove(index).sender)
    }

    fn connections(&self) -> MutexGuard<'_, HashMap<SocketAddr, Vec<Kept>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn copy_if_repeatable(request: &Outgoing) -> Option<Outgoing> {
    if !request.method().is_safe() || !request.body().is_end_stream() {
        return None;
    }
    let mut copy = Request::new(Either::Right(Empty::new()));
    copy.method_mut().clone_from(request.method());
    copy.uri_mut().clone_from(request.uri());
    copy.headers_mut().clone_from(request.headers());
    Some(copy)
}
