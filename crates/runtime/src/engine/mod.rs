//! The one wrapper round bollard: every request has a deadline, a debug event, and an error named
//! for it.

mod call_log;
mod connect;
mod container_files;
mod create;
mod description;
mod image_files;
mod images;
mod lenient;
mod load_image;
mod podman;
mod queries;
mod requests;
mod task;
mod through_cli;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use bollard::errors::Error as BollardError;
use bollard::{ClientVersion, Docker};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::{OnceCell, broadcast};

pub(crate) use create::HOST_USERS;
pub use description::{EngineDescription, EngineKind, IdMapping};
pub use image_files::FileReplacement;
pub use images::ImageDetails;
pub(crate) use images::tags;
pub(crate) use requests::{no_health_check, strings};
pub(crate) use task::Task;

use self::call_log::{CallLog, Outcome};
use crate::error::mentions_subnet_overlap;
use crate::{Endpoint, Error, Result};

/// The deadline of a request that only reads.
pub(crate) const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// The deadline of a request that makes, starts or removes an object. A busy engine queues those.
pub(crate) const CHANGE_TIMEOUT: Duration = Duration::from_secs(120);
/// The deadline of a request whose time grows with the data that it moves or deletes.
pub(crate) const BULK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A connection to a Docker engine. Clones share it.
#[derive(Debug, Clone)]
pub struct Engine {
    docker: Docker,
    endpoint: Endpoint,
    /// The version of the API that was agreed on.
    api: ClientVersion,
    is_podman: bool,
    description: Arc<OnceCell<EngineDescription>>,
    /// Tells each [`AccessWatch`](crate::AccessWatch) the ids of the execs that are made here.
    pub(crate) own_execs: broadcast::Sender<String>,
}

impl Engine {
    /// Where the engine listens.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Makes one request, and logs it. `operation` completes the sentence "cannot …", and must
    /// hold no secret.
    pub(crate) async fn call<'a, T, F>(
        &'a self,
        operation: impl Display,
        deadline: Duration,
        request: impl FnOnce(&'a Docker) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, BollardError>> + Send,
    {
        // Boxed, so that the rest is compiled once for each type of answer, not for each request.
        await_answer(operation.to_string(), deadline, Box::pin(request(&self.docker))).await
    }

    /// Makes a request whose answer is a stream that may have no end, and so has no deadline. An
    /// error ends it. It is logged when it ends or is dropped.
    pub(crate) fn stream<T: Send + 'static>(
        &self,
        operation: impl Display,
        request: impl FnOnce(&Docker) -> BoxStream<'static, Result<T, BollardError>>,
    ) -> BoxStream<'static, Result<T>> {
        let log = CallLog::begin(operation.to_string());
        let items =
            stream::try_unfold((request(&self.docker), log), |(mut items, mut log)| async {
                match items.next().await {
                    Some(Ok(item)) => Ok(Some((item, (items, log)))),
                    Some(Err(error)) => {
                        log.end(Outcome::of_error(&error));
                        Err(request_error(log.operation(), error))
                    }
                    None => {
                        log.end(Outcome::Ok);
                        Ok(None)
                    }
                }
            });
        items.boxed()
    }
}

async fn await_answer<T>(
    operation: String,
    deadline: Duration,
    request: BoxFuture<'_, Result<T, BollardError>>,
) -> Result<T> {
    let mut log = CallLog::begin(operation);
    match tokio::time::timeout(deadline, request).await {
        Ok(Ok(answer)) => {
            log.end(Outcome::Ok);
            Ok(answer)
        }
        Ok(Err(error)) => {
            log.end(Outcome::of_error(&error));
            Err(request_error(log.operation(), error))
        }
        Err(_) => {
            log.end(Outcome::TimedOut);
            Err(Error::Deadline { operation: log.operation().to_owned(), after: deadline })
        }
    }
}

/// Turns an error of bollard's into one that names `operation`.
pub(crate) fn request_error(operation: impl Display, error: BollardError) -> Error {
    let operation = operation.to_string();
    match error {
        BollardError::DockerResponseServerError { message, .. }
            if mentions_subnet_overlap(&message) =>
        {
            Error::SubnetOverlap { message }
        }
        BollardError::DockerResponseServerError { status_code, message } => {
            let status = podman::docker_status(status_code, &message);
            Error::Refused { operation, status, message: message.trim().to_owned() }
        }
        // An error inside a stream comes after the HTTP status, which said 200.
        BollardError::DockerStreamError { error: message } => {
            Error::Refused { operation, status: 200, message }
        }
        other => Error::Connection { operation, reason: root_cause(&other).to_string() },
    }
}

/// The last error in a chain of sources.
fn root_cause<'a>(
    mut error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
