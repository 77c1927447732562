//! A log of bounded size, in two files that only the user can read.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// The size at which the newer file replaces the older.
const FILE_LIMIT: u64 = 4 << 20;

/// A log whose older part is in a second file, with `.1` after its name.
#[derive(Clone, Debug)]
pub(crate) struct RotatingLog {
    newer: PathBuf,
}

impl RotatingLog {
    pub(crate) fn at(newer: PathBuf) -> Self {
        Self { newer }
    }

    pub(crate) fn newer_file(&self) -> &Path {
        &self.newer
    }

    pub(crate) fn older_file(&self) -> PathBuf {
        let mut path = self.newer.clone().into_os_string();
        path.push(".1");
        path.into()
    }

    /// Adds `lines` to one of the files. They are lost if that fails, as a full disk must not stop
    /// what is being logged.
    pub(crate) fn append(&self, lines: &[u8]) {
        if lines.is_empty() {
            return;
        }
        if self.newer.metadata().is_ok_and(|file| file.len() + lines.len() as u64 > FILE_LIMIT) {
            let _ = fs::rename(&self.newer, self.older_file());
        }
        let file = File::options().append(true).create(true).mode(0o600).open(&self.newer);
        let _ = file.and_then(|mut file| file.write_all(lines));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_lines_make_room() {
        let folder = tempfile::tempdir().unwrap();
        let log = RotatingLog::at(folder.path().join("network.log"));
        let half = |byte| vec![byte; FILE_LIMIT as usize / 2];
        for byte in *b"abcde" {
            log.append(&half(byte));
        }
        let older = fs::read(folder.path().join("network.log.1")).unwrap();
        assert!(older == [half(b'c'), half(b'd')].concat());
        assert!(fs::read(log.newer_file()).unwrap() == half(b'e'));
    }
}
