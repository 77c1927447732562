//! Reading a process's log, with the options that a container's has.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use futures_util::stream::{self, BoxStream, StreamExt};
use runtime::LogOptions;

use super::folder::ProcessFolder;
use super::log::timestamp;
use super::status::observe;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How many lines an error shows, and how many characters of each.
const LINES_SHOWN: u32 = 20;
const LONGEST_LINE: usize = 500;

/// The lines that `options` select. If they say to follow, it ends when the process has.
pub(crate) fn read_log(folder: ProcessFolder, options: LogOptions) -> BoxStream<'static, String> {
    let mut reader = Reader::new(folder, options);
    let so_far = stream::iter(reader.lines_so_far());
    if !reader.options.follow {
        return so_far.boxed();
    }

    let later = stream::unfold(Some(reader), |reader| async {
        let mut reader = reader?;
        tokio::time::sleep(POLL_INTERVAL).await;
        // Asked first, so that the last lines of a process that has ended are read.
        let goes_on = observe(&reader.folder).is_ok_and(|now| now.state.is_active());
        Some((stream::iter(reader.new_lines()), goes_on.then_some(reader)))
    });
    so_far.chain(later.flatten()).boxed()
}

/// The last lines `since` a start, to explain its failure with.
pub(super) fn last_lines(folder: &ProcessFolder, since: SystemTime) -> Vec<String> {
    let options = LogOptions::default().tail(LINES_SHOWN).since(since);
    let lines = Reader::new(folder.clone(), options).lines_so_far();
    lines.iter().map(|line| line.chars().take(LONGEST_LINE).collect()).collect()
}

struct Reader {
    folder: ProcessFolder,
    options: LogOptions,
    /// The file that was read last, which may have become the older one since.
    file: Option<File>,
    /// What was read after the last line break.
    pending: Vec<u8>,
}

impl Reader {
    fn new(folder: ProcessFolder, options: LogOptions) -> Self {
        Self {
            file: File::open(folder.log().older_file()).ok(),
            folder,
            options,
            pending: Vec::new(),
        }
    }

    fn lines_so_far(&mut self) -> Vec<String> {
        let mut lines = self.new_lines();
        let count = self.options.tail.map_or(lines.len(), |count| count as usize);
        lines.split_off(lines.len().saturating_sub(count))
    }

    /// The whole lines that have not been read yet.
    fn new_lines(&mut self) -> Vec<String> {
        let inode = |file: &Option<File>| Some(file.as_ref()?.metadata().ok()?.ino());
        let newest = File::open(self.folder.log().newer_file()).ok();
        self.read_to_end();
        if newest.is_some() && inode(&newest) != inode(&self.file) {
            self.file = newest;
            self.read_to_end();
        }

        let end = self.pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let text = String::from_utf8_lossy(self.pending.drain(..end).as_slice()).into_owned();
        let since = self.options.since.map(timestamp).unwrap_or_default();
        let shown = text.lines().filter_map(|line| {
            let (time, words) = line.split_once(' ')?;
            (*time >= *since).then_some(if self.options.timestamps { line } else { words })
        });
        shown.map(str::to_owned).collect()
    }

    fn read_to_end(&mut self) {
        if let Some(file) = &mut self.file {
            let _ = file.read_to_end(&mut self.pending);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::state::SlotDir;

    #[test]
    fn no_line_is_lost_or_repeated_when_the_files_change_places() {
        let slot = tempfile::tempdir().unwrap();
        let folder = ProcessFolder::new(&SlotDir::at(slot.path().into()), "web");
        fs::create_dir_all(folder.path()).unwrap();
        fs::write(folder.log().older_file(), "1 a\n").unwrap();
        fs::write(folder.log().newer_file(), "2 b\r\n3 \n4 unfini").unwrap();
        let mut reader = Reader::new(folder.clone(), LogOptions::default());
        assert_eq!(reader.lines_so_far(), ["a", "b", ""]);

        fs::write(folder.log().newer_file(), "2 b\r\n3 \n4 unfinished\n").unwrap();
        fs::rename(folder.log().newer_file(), folder.log().older_file()).unwrap();
        fs::write(folder.log().newer_file(), b"5 \xff\n").unwrap();
        assert_eq!(reader.new_lines(), ["unfinished", "\u{fffd}"]);
        assert!(reader.new_lines().is_empty());
    }
}
