//! `logs`: what services have printed, in whole lines and without the sandbox's secrets.

use std::future::ready;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use runtime::{Chunk, LogOptions};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::sandbox::Sandbox;

/// A longer line is passed on in pieces, so that memory stays bounded.
const LINE_LIMIT: usize = 64 * 1024;

/// One line of a service's log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// The service.
    pub service: String,
    /// The line, without its line break.
    pub text: String,
}

impl Sandbox {
    /// The logs of `services`, or of all if that is empty: one service after another, or as they
    /// arrive when following.
    pub async fn logs(
        &self,
        services: &[String],
        options: LogOptions,
    ) -> Result<BoxStream<'static, Result<LogLine>>> {
        let (engine, mut logs) = (self.berth.engine().await?, Vec::new());
        for container in self.containers(services).await? {
            let service = container.service.unwrap_or_default();
            let line = move |text| LogLine { service: service.clone(), text };
            let chunks = self.masked(engine.logs(&container.id, options.clone()))?;
            // One service whose logging driver keeps nothing must not hide the others' logs.
            let has_others = services.len() != 1;
            let chunks = chunks.filter(move |chunk| ready(!(has_others && keeps_no_log(chunk))));
            logs.push(lines(chunks.boxed()).map_ok(line).boxed());
        }
        Ok(if options.follow {
            stream::select_all(logs).boxed()
        } else {
            stream::iter(logs).flatten().boxed()
        })
    }
}

fn keeps_no_log(chunk: &Result<Chunk>) -> bool {
    matches!(chunk, Err(Error::Runtime(runtime::Error::Refused { message, .. }))
        if message.contains("does not support reading"))
}

fn lines(chunks: BoxStream<'static, Result<Chunk>>) -> BoxStream<'static, Result<String>> {
    let mut pending = Vec::new();
    let split = move |chunk: Option<Result<Chunk>>| {
        let is_last = chunk.is_none();
        match chunk {
            Some(Ok(chunk)) => pending.extend_from_slice(chunk.bytes()),
            Some(Err(error)) => return stream::iter(vec![Err(error)]),
            None => {}
        }
        let whole = match is_last || pending.len() > LINE_LIMIT {
            true => pending.len(),
            false => pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1),
        };
        let text = String::from_utf8_lossy(pending.drain(..whole).as_slice()).into_owned();
        stream::iter(text.lines().map(|line| Ok(line.to_owned())).collect::<Vec<_>>())
    };
    chunks.map(Some).chain(stream::iter([None])).flat_map(split).boxed()
}
