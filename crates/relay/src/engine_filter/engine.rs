//! The connection to the real engine.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::Sender;

use serde_json::{Value, json};

use super::body::Body;
use super::http::{Reply, Request, Response};
use super::labels::RELAY;

/// The engine's socket. Each request has a connection of its own.
#[derive(Debug)]
pub(super) struct Engine {
    socket: PathBuf,
    /// Ends the filter.
    fail: Sender<io::Error>,
}

impl Engine {
    pub(super) fn new(socket: PathBuf, fail: Sender<io::Error>) -> Self {
        Self { socket, fail }
    }

    /// A new connection. An engine that restarts and leaves its containers running makes a new
    /// socket, which only a new start of this container mounts. So a refusal ends the filter.
    pub(super) fn connect(&self) -> io::Result<UnixStream> {
        UnixStream::connect(&self.socket).inspect_err(|error| {
            if error.kind() == io::ErrorKind::ConnectionRefused {
                let _ = self.fail.send(io::Error::other("the engine's socket has closed"));
            }
        })
    }

    /// Makes a request of the filter's own, and returns the body of a successful answer.
    pub(super) fn call(
        &self,
        mut request: Request,
        body: Option<&Value>,
    ) -> Result<Body<BufReader<UnixStream>>, Reply> {
        let stream = self.connect()?;
        if let Some(body) = body {
            send_with(&mut request, body, &stream)?;
        } else {
            request.write(&stream)?;
        }

        let mut reader = BufReader::new(stream);
        let response = Response::read(&mut reader)?;
        let mut answer = Body::new(reader, response.framing(&request)?);
        if response.is_success() {
            return Ok(answer);
        }
        Err(Reply { status: response.status, body: answer.json()? })
    }

    /// The ids of the containers, in any state, that mount `volume`. The filter's own is left out.
    pub(super) fn users_of(&self, volume: &str) -> Result<Vec<String>, Reply> {
        let mut request = Request::new("GET", "/containers/json");
        request.set_parameter("all", "1");
        request.set_parameter("filters", &json!({ "volume": [volume] }).to_string());
        let listing = self.call(request, None)?.json()?;
        let users = listing.as_array().into_iter().flatten();
        let users = users.filter(|user| user["Labels"].get(RELAY).is_none());
        Ok(users.filter_map(|user| user["Id"].as_str().map(str::to_owned)).collect())
    }

    /// The events of containers that match `filters`, with `parameters` such as `since`.
    pub(super) fn container_events(
        &self,
        mut filters: Value,
        parameters: &[(&str, String)],
    ) -> Result<impl Iterator<Item = Value> + use<>, Reply> {
        let mut request = Request::new("GET", "/events");
        filters["type"] = json!(["container"]);
        request.set_parameter("filters", &filters.to_string());
        for (name, value) in parameters {
            request.set_parameter(name, value);
        }
        let lines = BufReader::new(self.call(request, None)?).lines().map_while(Result::ok);
        Ok(lines.map(|line| serde_json::from_str(&line).unwrap_or_default()))
    }

    /// The object at `path`, if the engine has it.
    pub(super) fn inspect(&self, path: &str) -> Result<Option<Value>, Reply> {
        match self.call(Request::new("GET", path), None) {
            Ok(mut answer) => Ok(Some(answer.json()?)),
            Err(Reply { status: 404, .. }) => Ok(None),
            Err(reply) => Err(reply),
        }
    }
}

/// Sends `request` with `body` in place of its own.
pub(super) fn send_with(
    request: &mut Request,
    body: &Value,
    mut stream: &UnixStream,
) -> io::Result<()> {
    let body = body.to_string();
    request.headers.set_json(body.len());
    request.write(stream)?;
    stream.write_all(body.as_bytes())
}
