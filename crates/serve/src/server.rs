//! Accepting connections, and handing each request to the proxy or to the page.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use provision::{Berth, ProjectName, ServeLock, ServeSettings};
use tokio::net::{TcpListener, TcpStream};

use crate::answer::{Answer, TEXT, answer};
use crate::host::RequestHost;
use crate::listen::{Listeners, listen_on_loopback};
use crate::page::Page;
use crate::parking::park_when_idle;
use crate::proxy::Proxy;

/// The pause after a connection could not be accepted, as when there are too many open files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What the user has asked of a [`Server`].
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The port, of which 0 is any free one. By default it is that of the last run.
    pub port: Option<u16>,
    /// How long a sandbox may be idle before it is parked. By default there is no limit.
    pub park_after: Option<Duration>,
}

/// Something that a running [`Server`] has done, or could not do.
#[derive(Debug)]
pub enum Event {
    /// It has stopped an idle sandbox.
    Parked(ProjectName),
    /// It has started a parked sandbox for a request.
    Woken(ProjectName),
    /// Something is wrong, and it goes on.
    Warning(String),
}

/// Receives the [`Event`]s.
pub(crate) type Reporter = Arc<dyn Fn(Event) + Send + Sync>;

/// Why a [`Server`] cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its settings cannot be read or written, or another is running.
    #[error(transparent)]
    Provision(#[from] provision::Error),
    /// It cannot have its port.
    #[error("cannot listen on port {0}: {1}")]
    Listen(u16, io::Error),
}

/// A server that has its port, and answers once it is [run](Self::run).
#[derive(Debug)]
pub struct Server {
    berth: Berth,
    settings: ServeSettings,
    park_after: Option<Duration>,
    listeners: Listeners,
    _lock: ServeLock,
}

/// What answers requests.
struct Handlers {
    proxy: Proxy,
    page: Page,
}

/// The link that opens the fleet's page. Its token is in the fragment, which browsers do not send.
pub fn page_link(settings: &ServeSettings) -> String {
    format!("http://localhost:{}/#token={}", settings.port, settings.token())
}

impl Server {
    /// Takes the port, and tells other commands of it.
    pub async fn bind(berth: Berth, options: Options) -> Result<Self, Error> {
        let lock = berth.lock_for_serve()?;
        let mut settings = berth.serve_settings()?;
        let port = options.port.unwrap_or(settings.port);
        let listeners =
            listen_on_loopback(port).await.map_err(|error| Error::Listen(port, error))?;
        settings.port = listeners.port;
        berth.save_serve_settings(&settings)?;
        Ok(Self { berth, settings, park_after: options.park_after, listeners, _lock: lock })
    }

    /// Its port and its token.
    pub fn settings(&self) -> &ServeSettings {
        &self.settings
    }

    /// Answers requests until it is dropped.
    pub async fn run(&self, report: Arc<dyn Fn(Event) + Send + Sync>) {
        let handlers = Arc::new(Handlers {
            proxy: Proxy::new(self.berth.clone(), report.clone()),
            page: Page::new(self.berth.clone(), self.settings.clone()),
        });
        let accepting = self.listeners.sockets.iter().map(|socket| accept(socket, &handlers));
        let parking = async {
            if let Some(idle) = self.park_after {
                park_when_idle(self.berth.clone(), idle, report).await;
            }
        };
        tokio::join!(join_all(accepting), parking, handlers.proxy.drop_what_is_unused());
    }
}

async fn accept(listener: &TcpListener, handlers: &Arc<Handlers>) {
    loop {
        match listener.accept().await {
            Ok((stream, client)) => {
                drop(tokio::spawn(serve(stream, client.ip(), handlers.clone())))
            }
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn serve(stream: TcpStream, client: IpAddr, handlers: Arc<Handlers>) {
    // Without this, each event of a stream could wait for the last to be acknowledged.
    let _ = stream.set_nodelay(true);
    let service =
        service_fn(|request| async { Ok::<_, Infallible>(handlers.answer(request, client).await) });
    let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
    // The client learns of a failure as its connection closes.
    let _ = connection.with_upgrades().await;
}

impl Handlers {
    async fn answer(&self, request: Request<Incoming>, client: IpAddr) -> Answer {
        match RequestHost::of(&request) {
            // Boxed, or each proxied request would carry room for the page's work.
            Some(host) if host.is_page() => Box::pin(self.page.answer(request, &host)).await,
            Some(host) => self.proxy.answer(request, &host, client).await,
            None => answer(
                StatusCode::FORBIDDEN,
                TEXT,
                "berth serves only `localhost` and names under it\n",
            ),
        }
    }
}
