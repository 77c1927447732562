//! Passing a request on to its host, and the response back.

use futures_util::future::BoxFuture;
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::ext::ReasonPhrase;
use hyper::header::{ACCEPT_ENCODING, HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::http::uri::{Authority, Scheme};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use crate::host::{Destination, HTTP_PORT};
use crate::mask::{Mask, MaskedBody};
use crate::proxy::{Proxy, Stream};
use crate::report::{Refusal, Report};
use crate::server::{Answer, HEADER_LIMIT};
use crate::upstream::Transport;

/// The sizes of a tunnel's two buffers, which hundreds of tunnels have at once.
const UPLOAD_BUFFER: usize = 4 * 1024;
const DOWNLOAD_BUFFER: usize = 8 * 1024;

/// Where the requests of one client's connection may go.
pub(crate) enum Origin {
    /// To the `http://` address that each names.
    AnyHttp,
    /// To the host of the tunnel that they come through.
    One(Destination, Transport),
}

/// Passes on the requests of one client's connection.
pub(crate) struct Forwarder<'a> {
    proxy: &'a Proxy,
    origin: Origin,
    /// The connection that the last request used. It closes when it is dropped.
    last: Mutex<Option<(Destination, SendRequest<Incoming>)>>,
}

impl<'a> Forwarder<'a> {
    pub(crate) fn new(proxy: &'a Proxy, origin: Origin) -> Self {
        Self { proxy, origin, last: Mutex::new(None) }
    }

    pub(crate) async fn forward(
        &self,
        mut request: Request<Incoming>,
    ) -> Result<Answer<'a>, Refusal> {
        let (destination, transport) = self.destination_of(&request)?;
        let mut sender = self.sender(&destination, transport).await?;
        self.address(&mut request, &destination, transport).map_err(|_| Refusal::Malformed)?;
        let mask = match transport {
            Transport::Https => self.add_credentials(&mut request, &destination),
            Transport::Http | Transport::Tunnel => Mask::default(),
        };

        let client = hyper::upgrade::on(&mut request);
        let sent = sender.send_request(request).await;
        let mut response = sent.map_err(|error| Refusal::unreachable(&destination, &error))?;
        *self.last.lock().await = Some((destination, sender));

        let is_upgrade = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let upgrade = is_upgrade.then(|| join_upgrades(client, hyper::upgrade::on(&mut response)));
        response.extensions_mut().remove::<ReasonPhrase>();
        mask.hide_in_headers(response.headers_mut());
        let response = response.map(|body| Either::Left(MaskedBody::new(body, mask)));
        Ok(Answer { response, upgrade })
    }

    /// Where the request goes, if its line, its `Host` and its tunnel agree on that.
    fn destination_of(
        &self,
        request: &Request<Incoming>,
    ) -> Result<(Destination, Transport), Refusal> {
        let uri = request.uri();
        let (destination, transport) = match (&self.origin, uri.authority()) {
            _ if request.method() == Method::CONNECT => return Err(Refusal::Malformed),
            (Origin::One(destination, transport), _) => (destination.clone(), *transport),
            (Origin::AnyHttp, Some(authority)) if uri.scheme() == Some(&Scheme::HTTP) => {
                (Destination::parse(authority, HTTP_PORT)?, Transport::Http)
            }
            (Origin::AnyHttp, _) => return Err(Refusal::Malformed),
        };

        let in_headers = request.headers().get_all(HOST).into_iter();
        let in_headers = in_headers.map(|host| Authority::try_from(host.as_bytes()).ok());
        let agrees = in_headers.chain(uri.authority().cloned().map(Some)).all(|named| {
            let named = named.and_then(|named| Destination::parse(&named, destination.port).ok());
            named.as_ref() == Some(&destination)
        });
        if agrees { Ok((destination, transport)) } else { Err(Refusal::OtherHost(destination)) }
    }

    /// The last connection if it goes to `destination` and is still open, or else a new one.
    async fn sender(
        &self,
        destination: &Destination,
        transport: Transport,
    ) -> Result<SendRequest<Incoming>, Refusal> {
        let last = self.last.lock().await.take();
        if let Some((host, mut sender)) = last
            && host == *destination
            && sender.ready().await.is_ok()
        {
            return Ok(sender);
        }

        let server = TokioIo::new(self.proxy.connect(destination, transport).await?);
        let mut client = http1::Builder::new();
        let handshake =
            client.max_buf_size(HEADER_LIMIT).preserve_header_case(true).handshake(server);
        let (sender, connection) =
            handshake.await.map_err(|error| Refusal::unreachable(destination, &error))?;
        // It ends once the sender and the response are dropped.
        tokio::spawn(connection.with_upgrades());
        Ok(sender)
    }

    /// Writes the request's line and headers as the host, or the machine's proxy, expects them.
    fn address(
        &self,
        request: &mut Request<Incoming>,
        destination: &Destination,
        transport: Transport,
    ) -> hyper::http::Result<()> {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let mut uri = Uri::builder().path_and_query(path);
        let headers = request.headers_mut();
        headers.remove(PROXY_AUTHORIZATION);
        headers.remove("proxy-connection");
        headers.entry(HOST).or_insert(destination.to_string().try_into()?);

        let proxy = self.proxy.upstream.proxy_for(&self.proxy.policy, destination, transport);
        if let Some(proxy) = proxy.filter(|_| transport == Transport::Http) {
            uri = uri.scheme(Scheme::HTTP).authority(destination.to_string());
            headers.extend(proxy.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
        }
        *request.uri_mut() = uri.build()?;
        Ok(())
    }

    /// Swaps the stand-ins of the host's credentials, and returns what hides them in the response.
    fn add_credentials(&self, request: &mut Request<Incoming>, destination: &Destination) -> Mask {
        let mut secrets = Vec::new();
        for credential in self.proxy.policy.credentials_for(destination) {
            let spellings = credential.swap(request.headers_mut());
            if !spellings.is_empty() {
                let (destination, name) = (destination.clone(), credential.name.clone());
                self.proxy.report(Report::CredentialUsed { destination, name });
            }
            secrets.extend(spellings.into_iter().chain([credential.secret()]));
        }
        // A compressed response could not be searched for them.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Mask::new(secrets)
    }
}

fn join_upgrades<'a>(client: OnUpgrade, server: OnUpgrade) -> BoxFuture<'a, ()> {
    Box::pin(async {
        if let Ok((client, server)) = tokio::try_join!(client, server) {
            copy_both_ways(Box::new(TokioIo::new(client)), Box::new(TokioIo::new(server))).await;
        }
    })
}

/// Passes bytes on until both sides have ended, or one fails.
pub(crate) async fn copy_both_ways(mut client: Box<dyn Stream>, mut server: Box<dyn Stream>) {
    let copy = tokio::io::copy_bidirectional_with_sizes(
        &mut client,
        &mut server,
        UPLOAD_BUFFER,
        DOWNLOAD_BUFFER,
    );
    // The other side learns of a failure as its connection closes.
    copy.await.ok();
}
