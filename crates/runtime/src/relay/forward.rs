//! Gets a relay running, and gives it its routes. Any number of processes may do so at once.
//!
//! The routes go to the relay's standard input. That costs one request where an exec would start a
//! process, and changing them ends no connection. Podman closes that input when the first client
//! detaches, so there an exec passes them on.

use std::time::Duration;

use bollard::container::AttachContainerResults;
use bollard::models::NetworkConnectRequest;
use bollard::query_parameters::AttachContainerOptions;
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use super::{RelayContainer, Table};
use crate::backoff::Backoff;
use crate::engine::{CHANGE_TIMEOUT, QUERY_TIMEOUT};
use crate::error::none_if_missing;
use crate::{Chunk, ContainerDetails, ContainerState, Engine, Error, ExecSpec, Result};

/// How long to try again while other processes keep changing the container.
const RETRY_TIMEOUT: Duration = Duration::from_secs(15);
/// The relay's answer to a line that ran into another process's.
const GARBLED: &str = "?";

/// How one try ended.
#[derive(PartialEq, Eq)]
enum Attempt {
    Done,
    TryAgain,
}

impl RelayContainer<'_> {
    /// Has the relay forward `table` and nothing else, and returns once it listens. No container is
    /// made for an empty table, unless it is required.
    pub(crate) async fn forward(&self, engine: &Engine, table: &Table) -> Result<()> {
        let deadline = Instant::now() + RETRY_TIMEOUT;
        let mut backoff = Backoff::millis(20, 500);
        loop {
            let outcome = self.attempt(engine, table).await;
            let has_time = Instant::now() < deadline;
            match outcome {
                Ok(Attempt::Done) => return Ok(()),
                Ok(Attempt::TryAgain) if has_time => {}
                Ok(Attempt::TryAgain) => return Err(failed("it keeps ending")),
                Err(error) if has_time && (error.is_conflict() || error.is_not_found()) => {}
                Err(error) => return Err(error),
            }
            backoff.sleep().await;
        }
    }

    async fn attempt(&self, engine: &Engine, table: &Table) -> Result<Attempt> {
        let is_usable = |found: &ContainerDetails| {
            matches!(found.state, ContainerState::Created | ContainerState::Running)
                && self.describes(found)
        };
        let container = match self.find(engine).await? {
            Some(found) if is_usable(&found) => found,
            Some(outdated) => {
                engine.remove_container(&outdated.id).await?;
                return Ok(Attempt::TryAgain);
            }
            None if table.is_empty() && !self.is_required => return Ok(Attempt::Done),
            None => {
                self.create(engine).await?;
                let Some(made) = self.find(engine).await? else { return Ok(Attempt::TryAgain) };
                if !self.describes(&made) {
                    engine.remove_container(&made.id).await?;
                    return Err(failed("the engine made its container other than it was asked to"));
                }
                made
            }
        };

        let exchange = async {
            let is_new = container.state == ContainerState::Created;
            if engine.is_podman() {
                if is_new {
                    engine.start_container(&container.id).await?;
                }
                let exec = engine.exec(&container.id, &ExecSpec::new(["/relay", "tell"])).await?;
                return send(exec.input, exec.output, table).await;
            }
            // Attached first, so that the last words of a relay that cannot run are heard.
            let AttachContainerResults { input, output } = attach(engine, &container.id).await?;
            if is_new {
                engine.start_container(&container.id).await?;
            }
            send(input, output.map_ok(Chunk::read), table).await
        };
        timeout(CHANGE_TIMEOUT, exchange).await.map_err(|_| Error::Deadline {
            operation: "give the relay its routes".to_owned(),
            after: CHANGE_TIMEOUT,
        })?
    }

    async fn find(&self, engine: &Engine) -> Result<Option<ContainerDetails>> {
        Ok(engine.inspect(&self.name).await?.as_ref().map(ContainerDetails::read))
    }

    async fn create(&self, engine: &Engine) -> Result<()> {
        engine.ensure_relay_image(self.image).await?;
        let operation = format!("create container {}", self.name);
        let id = engine
            .create_container(&operation, Some(&self.name), self.create_request(engine))
            .await?;

        for network in self.service_networks() {
            let request = NetworkConnectRequest { container: id.clone(), endpoint_config: None };
            let operation = format!("attach the relay to network {network}");
            let joined = engine
                .call(operation, CHANGE_TIMEOUT, |docker| docker.connect_network(network, request));
            // Another try would not bring a network back.
            if none_if_missing(joined.await)?.is_none() {
                return Err(Error::Invalid(format!("the network {network} is gone")));
            }
        }
        Ok(())
    }
}

async fn attach(engine: &Engine, id: &str) -> Result<AttachContainerResults> {
    let options = AttachContainerOptions {
        stream: true,
        stdin: true,
        stdout: true,
        stderr: true,
        ..Default::default()
    };
    engine
        .call("attach to the relay", QUERY_TIMEOUT, |docker| {
            docker.attach_container(id, Some(options))
        })
        .await
}

/// Sends `table`, and waits for the answer. Answers to other processes arrive here too.
async fn send<E>(
    mut input: impl AsyncWrite + Unpin,
    mut output: impl Stream<Item = Result<Chunk, E>> + Unpin,
    table: &Table,
) -> Result<Attempt> {
    let id = format!("{:016x}", fastrand::u64(..));
    // This fails if the relay has ended, and then its output tells why.
    let _ = input.write_all(table.line(&id).as_bytes()).await;
    let _ = input.flush().await;

    let mut answers = String::new();
    let mut complaint = String::new();
    while let Some(Ok(chunk)) = output.next().await {
        match chunk {
            Chunk::Stdout(bytes) => answers.push_str(&String::from_utf8_lossy(&bytes)),
            Chunk::Stderr(bytes) => complaint.push_str(&String::from_utf8_lossy(&bytes)),
        }
        if answers.contains(&id) {
            return Ok(Attempt::Done);
        }
        if answers.contains(GARBLED) {
            return Ok(Attempt::TryAgain);
        }
    }
    if complaint.is_empty() { Ok(Attempt::TryAgain) } else { Err(failed(complaint.trim())) }
}

fn failed(reason: &str) -> Error {
    Error::RelayFailed { reason: reason.to_owned() }
}
