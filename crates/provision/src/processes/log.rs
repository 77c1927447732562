//! Writing a process's log: each line after its time.

use std::io;
use std::pin::pin;
use std::time::SystemTime;

use futures_util::{Stream, StreamExt};
use runtime::{Chunk, Redactor};

use super::folder::ProcessFolder;

/// A longer line is written in pieces, so that memory stays bounded.
const LINE_LIMIT: usize = 64 << 10;

/// A time as the log has it. Later times sort later.
pub(super) fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_nanos(time.max(SystemTime::UNIX_EPOCH)).to_string()
}

/// Adds a line of berth's own.
pub(super) fn note(folder: &ProcessFolder, text: &str) {
    append(folder, format!("[berth: {text}]").as_bytes());
}

/// Adds a process's output, less any secret, up to its end.
pub(super) async fn copy_output(
    chunks: impl Stream<Item = io::Result<Chunk>>,
    folder: ProcessFolder,
    redactor: Redactor,
) {
    let mut chunks = pin!(redactor.redact_stream(chunks));
    let mut pending = Vec::new();
    while let Some(Ok(chunk)) = chunks.next().await {
        pending.extend_from_slice(chunk.bytes());
        let end = match pending.iter().rposition(|byte| *byte == b'\n') {
            Some(last) => last + 1,
            None if pending.len() > LINE_LIMIT => pending.len(),
            None => 0,
        };
        append(&folder, pending.drain(..end).as_slice());
    }
    append(&folder, &pending);
}

/// Adds the lines of `text`.
fn append(folder: &ProcessFolder, text: &[u8]) {
    let time = timestamp(SystemTime::now());
    let mut lines = Vec::new();
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        lines.extend([time.as_bytes(), b" ", line, b"\n"].concat());
    }
    folder.log().append(&lines);
}
