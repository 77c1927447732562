//! `logs`: what services and processes have printed, in whole lines and without the sandbox's secrets.

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use runtime::{Chunk, Container, LogOptions};
use serde::Serialize;

use super::containers::service_containers;
use crate::model::Result;
use crate::processes::{ProcessFolder, read_log};
use crate::project::secrets::slot_redactor;
use crate::state::{Host, Slot};

/// A longer line is passed on in pieces, so that memory stays bounded.
const LINE_LIMIT: usize = 64 * 1024;
/// What Docker and Podman say of a logging driver such as `none`.
const NO_LOG: [&str; 2] = ["does not support reading", "is not logging output"];

/// One line of a service's log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// The service.
    pub service: String,
    /// The line, without its line break.
    pub text: String,
}

/// The logs of `services`, or of all if that is empty: one service after another, or as they
/// arrive when following.
pub(crate) async fn service_logs(
    host: &Host,
    slot: &Slot,
    services: &[String],
    options: LogOptions,
) -> Result<BoxStream<'static, Result<LogLine>>> {
    let mut logs = Vec::new();
    for container in service_containers(host, slot, services).await? {
        let chunks = container_log(host, slot, &container, options.clone()).await?;
        logs.push(lines_of(container.service.unwrap_or_default(), chunks));
    }
    for name in slot.stack()?.processes.named(services) {
        let chunks = process_log(slot, &name, options.clone())?;
        logs.push(lines_of(name, chunks));
    }

    if options.follow {
        return Ok(stream::select_all(logs).boxed());
    }
    Ok(stream::iter(logs).flatten().boxed())
}

/// One container's log, without secrets.
pub(crate) async fn container_log(
    host: &Host,
    slot: &Slot,
    container: &Container,
    options: LogOptions,
) -> Result<BoxStream<'static, Result<Chunk>>> {
    let chunks = host.engine().await?.logs(&container.id, options);
    let chunks = chunks.map(|chunk| match chunk {
        Err(runtime::Error::Refused { message, .. })
            if NO_LOG.iter().any(|words| message.contains(words)) =>
        {
            Ok(Chunk::Stderr("[its logging driver keeps no log]\n".into()))
        }
        chunk => Ok(chunk?),
    });
    Ok(slot_redactor(slot)?.redact_stream(chunks).boxed())
}

/// One process's log, without secrets.
fn process_log(
    slot: &Slot,
    name: &str,
    options: LogOptions,
) -> Result<BoxStream<'static, Result<Chunk>>> {
    let lines = read_log(ProcessFolder::new(&slot.dir, name), options);
    let chunks = lines.map(|line| Ok(Chunk::Stdout((line + "\n").into())));
    Ok(slot_redactor(slot)?.redact_stream(chunks).boxed())
}

fn lines_of(
    service: String,
    chunks: BoxStream<'static, Result<Chunk>>,
) -> BoxStream<'static, Result<LogLine>> {
    lines(chunks).map_ok(move |text| LogLine { service: service.clone(), text }).boxed()
}

/// Cuts a stream of chunks into lines. A last line need not end with a line break.
fn lines(chunks: BoxStream<'static, Result<Chunk>>) -> BoxStream<'static, Result<String>> {
    let mut pending = Vec::new();
    let split = move |chunk: Option<Result<Chunk>>| {
        let is_last = chunk.is_none();
        match chunk {
            Some(Ok(chunk)) => pending.extend_from_slice(chunk.bytes()),
            Some(Err(error)) => return stream::iter(vec![Err(error)]),
            None => {}
        }

        let end = if is_last || pending.len() > LINE_LIMIT {
            pending.len()
        } else {
            pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1)
        };
        let text = String::from_utf8_lossy(pending.drain(..end).as_slice()).into_owned();
        stream::iter(text.lines().map(|line| Ok(line.to_owned())).collect::<Vec<_>>())
    };

    // A final `None` has `split` pass on what is still pending.
    chunks.map(Some).chain(stream::iter([None])).flat_map(split).boxed()
}
