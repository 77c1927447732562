//! Starts an exec that has a terminal, on Podman.
//!
//! Podman never frames a terminal's output. bollard would take a piece that begins with a byte
//! below 3 for the head of a frame, and swallow what follows. So this connection is berth's own.

use std::io;

use bollard::container::LogOutput;
use bollard::errors::Error as BollardError;
use bollard::exec::StartExecResults;
use bytes::BytesMut;
use futures_util::{StreamExt, stream};
use hyper::client::conn::http1;
use hyper::{Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

use crate::Engine;
use crate::endpoint::Address;

/// The most that is read at once.
const CHUNK: usize = 64 << 10;

impl Engine {
    /// Starts the exec `id` and attaches to its terminal. `None` if that is bollard's job, as the
    /// engine is not Podman on a local socket.
    pub(crate) async fn start_podman_terminal(
        &self,
        id: &str,
    ) -> Result<Option<StartExecResults>, BollardError> {
        let (true, Address::Unix(socket)) = (self.is_podman, &self.endpoint.0) else {
            return Ok(None);
        };
        let stream = TokioIo::new(UnixStream::connect(socket).await?);
        let (mut sender, connection) = http1::handshake(stream).await?;
        tokio::spawn(connection.with_upgrades());
        let request = Request::post(format!("/v{}/exec/{id}/start", self.api))
            .header(header::HOST, "docker")
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "tcp")
            .body(r#"{"Detach":false,"Tty":true}"#.to_owned())?;

        let answer = sender.send_request(request).await?;
        if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
            let status_code = answer.status().as_u16();
            let message = format!("Podman answers {}", answer.status());
            return Err(BollardError::DockerResponseServerError { status_code, message });
        }
        let (reader, input) = tokio::io::split(TokioIo::new(hyper::upgrade::on(answer).await?));
        let output = stream::try_unfold(reader, |mut reader| async move {
            let mut bytes = BytesMut::with_capacity(CHUNK);
            let length = reader.read_buf(&mut bytes).await?;
            let piece = LogOutput::Console { message: bytes.freeze() };
            io::Result::Ok((length > 0).then_some((piece, reader)))
        });
        let output = output.map(|piece| piece.map_err(BollardError::from)).boxed();
        Ok(Some(StartExecResults::Attached { output, input: Box::pin(input) }))
    }
}
