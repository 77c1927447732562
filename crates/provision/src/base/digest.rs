//! SHA-256 digests as text.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

/// The SHA-256 of `bytes`, in hexadecimal.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hexadecimal(&Sha256::digest(bytes))
}

/// Copies `source`, of any size, to `sink`, and returns its digest.
pub(crate) fn copy_with_digest(mut source: impl Read, mut sink: impl Write) -> io::Result<String> {
    let mut hash = Sha256::new();
    let mut buffer = [0; 16 * 1024];
    while let length @ 1.. = source.read(&mut buffer)? {
        hash.update(&buffer[..length]);
        sink.write_all(&buffer[..length])?;
    }
    Ok(hexadecimal(&hash.finalize()))
}

/// The digest of a file of any size.
pub(crate) fn content_digest(path: &Path) -> io::Result<String> {
    copy_with_digest(File::open(path)?, io::sink())
}

/// The digest of the file at `path`, or `None` unless it is a regular file that can be read.
pub(crate) fn file_digest(path: &Path) -> Option<String> {
    // A `.env` may be a named pipe, which a second read would wait on.
    if !path.is_file() {
        return None;
    }
    content_digest(path).ok()
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
