//! `CONNECT`: a tunnel to one host, which carries TLS or plain HTTP.

use std::io::{self, Cursor};

use bytes::Bytes;
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::server::Acceptor;

use crate::forward::{Forwarder, Origin, copy_both_ways};
use crate::host::{Destination, HTTP_PORT, HTTPS_PORT, HostName};
use crate::meter::Metered;
use crate::proxy::{Proxy, Stream};
use crate::report::{Refusal, Report};
use crate::server::{Answer, HEADER_LIMIT, IDLE_TIMEOUT, serve_http};
use crate::upstream::Transport;

/// The first byte of a TLS connection. No request begins with it.
const TLS_HANDSHAKE: u8 = 0x16;

/// Answers a `CONNECT`.
pub(crate) async fn open_tunnel(
    proxy: &Proxy,
    request: Request<Incoming>,
) -> Result<Answer<'_>, Refusal> {
    let authority = request.uri().authority().ok_or(Refusal::Malformed)?;
    let destination = Destination::parse(authority, HTTPS_PORT)?;
    proxy.policy.check(&destination)?;

    // The client's own TLS leaves no way to tell it later why the host cannot be reached.
    let mut server = None;
    if destination.port != HTTP_PORT && proxy.policy.credentials_for(&destination).is_empty() {
        server = Some(proxy.connect(&destination, Transport::Tunnel).await?);
    }

    let client = hyper::upgrade::on(request);
    let tunnel = async move {
        if let Err(refusal) = carry(proxy, client, destination, server).await {
            proxy.report(Report::Refused(refusal));
        }
    };
    let response = Response::new(Either::Right(Bytes::new().into()));
    Ok(Answer { response, upgrade: Some(Box::pin(tunnel)) })
}

/// Serves what the client sends through its tunnel. `server` is a connection that is ready for TLS.
async fn carry(
    proxy: &Proxy,
    client: OnUpgrade,
    destination: Destination,
    server: Option<Metered>,
) -> Result<(), Refusal> {
    let Ok(client) = client.await else { return Ok(()) };
    // The buffer is only for a look at the first byte.
    let mut client = BufReader::with_capacity(1, TokioIo::new(client));
    let Ok(Ok([first, ..])) = timeout(IDLE_TIMEOUT, client.fill_buf()).await else { return Ok(()) };
    if *first != TLS_HANDSHAKE {
        drop(server);
        serve_requests(proxy, Box::new(client), Origin::One(destination, Transport::Http)).await;
        return Ok(());
    }

    let greeting = timeout(IDLE_TIMEOUT, read_greeting(Box::new(client))).await;
    let Ok(Ok((name, client))) = greeting else { return Err(Refusal::Malformed) };
    if name.as_ref() != Some(&destination.name) {
        return Err(Refusal::OtherHost(destination));
    }
    if !proxy.policy.credentials_for(&destination).is_empty() {
        return open_tls(proxy, client, destination).await;
    }
    let server = match server {
        Some(server) => server,
        None => proxy.connect(&destination, Transport::Tunnel).await?,
    };
    copy_both_ways(client, Box::new(server)).await;
    Ok(())
}

/// The server name in the client's TLS greeting, and its stream from the start.
async fn read_greeting(
    mut client: Box<dyn Stream>,
) -> io::Result<(Option<HostName>, Box<dyn Stream>)> {
    let mut acceptor = Acceptor::default();
    let mut seen = Vec::new();
    let mut part = [0; 2048];
    let accepted = loop {
        let length = client.read(&mut part).await?;
        let mut new = part.get(..length).unwrap_or_default();
        seen.extend_from_slice(new);
        if new.is_empty() || seen.len() > HEADER_LIMIT {
            return Err(io::ErrorKind::InvalidData.into());
        }
        while !new.is_empty() && acceptor.read_tls(&mut new)? > 0 {}
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            break accepted;
        }
    };

    let name = accepted.client_hello().server_name().and_then(|name| name.parse().ok());
    let (reader, writer) = tokio::io::split(client);
    Ok((name, Box::new(tokio::io::join(Cursor::new(seen).chain(reader), writer))))
}

/// Answers the client's TLS in the host's name, so that its requests can be given a credential.
async fn open_tls(
    proxy: &Proxy,
    client: Box<dyn Stream>,
    destination: Destination,
) -> Result<(), Refusal> {
    let settings = proxy.authority.server_for(&destination.name);
    let settings = settings.map_err(|error| Refusal::unreachable(&destination, &error))?;
    let Ok(Ok(client)) = timeout(IDLE_TIMEOUT, TlsAcceptor::from(settings).accept(client)).await
    else {
        return Err(Refusal::CertificateRejected(destination));
    };
    serve_requests(proxy, Box::new(client), Origin::One(destination, Transport::Https)).await;
    Ok(())
}

async fn serve_requests(proxy: &Proxy, client: Box<dyn Stream>, origin: Origin) {
    let forwarder = &Forwarder::new(proxy, origin);
    serve_http(proxy, client, &|request| Box::pin(forwarder.forward(request))).await;
}
