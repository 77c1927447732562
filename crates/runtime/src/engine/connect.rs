//! Reaches the engine and agrees on an API version.

use std::io;
use std::time::Duration;

use bollard::{API_DEFAULT_VERSION, ClientVersion, Docker};
use hyper::client::conn::http1;
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::broadcast;
use tokio::time::error::Elapsed;

use super::call_log::{CallLog, Outcome};
use super::through_cli::Dialer;
use super::{BULK_TIMEOUT, Engine, root_cause};
use crate::endpoint::Address;
use crate::{Endpoint, Error, Result};

const DEADLINE: Duration = Duration::from_secs(20);
const OLDEST_API: ClientVersion = ClientVersion { major_version: 1, minor_version: 41 };

/// How many execs may be made before a watch has heard of the first.
const EXECS_AT_ONCE: usize = 256;

/// What the answer to a ping tells.
struct Greeting {
    /// The newest API version that the engine speaks.
    newest: ClientVersion,
    is_podman: bool,
}

impl Engine {
    /// Connects, and settles on the newest API version that both sides speak.
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let no_engine = |reason: String| Error::NoEngine { endpoint: endpoint.clone(), reason };
        let dialer = Dialer::new(endpoint);
        let Greeting { newest, is_podman } = match ping_with_deadline(endpoint, &dialer).await {
            Ok(Ok(Some(greeting))) => greeting,
            Ok(Ok(None)) => return Err(no_engine("the answer names no API version".to_owned())),
            Ok(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(Error::NoPermission { endpoint: endpoint.clone() });
            }
            Ok(Err(error)) => return Err(no_engine(root_cause(&error).to_string())),
            Err(_) => return Err(no_engine(format!("no answer within {} s", DEADLINE.as_secs()))),
        };

        // Each call has a deadline of its own, so bollard's must not expire first.
        let client_timeout = BULK_TIMEOUT.as_secs() * 2;
        let docker = match &endpoint.0 {
            Address::Unix(path) => {
                Docker::connect_with_unix(path, client_timeout, API_DEFAULT_VERSION)
            }
            Address::Tcp { .. } => Docker::connect_with_http(
                &endpoint.to_string(),
                client_timeout,
                API_DEFAULT_VERSION,
            ),
            Address::ThroughCli(_) => dialer.into_client(client_timeout),
        }
        .map_err(|error| no_engine(root_cause(&error).to_string()))?;

        let agreed = if newest < *API_DEFAULT_VERSION { newest } else { *API_DEFAULT_VERSION };
        let engine = Self {
            docker: pin_api_version(docker, agreed),
            endpoint: endpoint.clone(),
            api: agreed,
            is_podman,
            description: Default::default(),
            own_execs: broadcast::Sender::new(EXECS_AT_ONCE),
        };
        if newest < OLDEST_API {
            return Err(Error::EngineTooOld { version: engine.version().await? });
        }
        Ok(engine)
    }
}

async fn ping_with_deadline(
    endpoint: &Endpoint,
    dialer: &Dialer,
) -> Result<io::Result<Option<Greeting>>, Elapsed> {
    let mut log = CallLog::begin(format!("connect to {endpoint}"));
    let answer = tokio::time::timeout(DEADLINE, newest_api(&endpoint.0, dialer)).await;
    log.end(match answer {
        Ok(Ok(Some(_))) => Outcome::Ok,
        Ok(_) => Outcome::Failed,
        Err(_) => Outcome::TimedOut,
    });
    answer
}

/// The newest API version that the engine speaks.
///
/// bollard would ask `/version`, for which the engine runs two programs and which then takes a
/// sixth of a whole exec. A ping names the version in a header, which bollard does not show.
async fn newest_api(address: &Address, dialer: &Dialer) -> io::Result<Option<Greeting>> {
    match address {
        Address::Unix(path) => ping(UnixStream::connect(path).await?).await,
        Address::Tcp { host, port } => {
            ping(TcpStream::connect(format!("{host}:{port}")).await?).await
        }
        Address::ThroughCli(_) => {
            let head = String::from_utf8_lossy(&dialer.ping().await?).to_lowercase();
            let header = |name: &str| {
                head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
            };
            Ok(Greeting::read(header))
        }
    }
}

/// Sends `GET /_ping`, and returns the API version that the answer names.
async fn ping(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> io::Result<Option<Greeting>> {
    let request = Request::get("/_ping").header(header::HOST, "docker").body(String::new());
    let (mut sender, connection) =
        http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    // It ends when `sender` is dropped.
    tokio::spawn(connection);
    let answer = sender.send_request(request.map_err(io::Error::other)?).await;
    let answer = answer.map_err(io::Error::other)?;
    Ok(Greeting::read(|name| answer.headers().get(name)?.to_str().ok()))
}

impl Greeting {
    /// `header` gives the value of a header by its name in lower case.
    fn read<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let newest = parse_version(header("api-version")?.trim())?;
        Some(Self { newest, is_podman: header("libpod-api-version").is_some() })
    }
}

fn parse_version(text: &str) -> Option<ClientVersion> {
    let (major, minor) = text.split_once('.')?;
    Some(ClientVersion { major_version: major.parse().ok()?, minor_version: minor.parse().ok()? })
}

/// Puts the API version in each request's path.
///
/// bollard 0.21 loses it while joining the URL, and a newer engine would then answer in a format
/// that bollard does not know.
fn pin_api_version(docker: Docker, version: ClientVersion) -> Docker {
    docker.with_request_modifier(move |mut request| {
        let mut parts = request.uri().clone().into_parts();
        parts.path_and_query =
            parts.path_and_query.and_then(|path| format!("/v{version}{path}").parse().ok());
        if let Ok(uri) = parts.try_into() {
            *request.uri_mut() = uri;
        }
        request
    })
}
