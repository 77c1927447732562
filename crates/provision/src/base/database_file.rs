//! Recognising database files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const DATABASE_ENDINGS: [&str; 7] = ["db", "db3", "duckdb", "rdb", "sqlite", "sqlite3", "s3db"];
const BACKUP_ENDINGS: [&str; 4] = ["backup", "bak", "old", "orig"];
const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";

/// Whether `file` exists, and has a database's ending or SQLite's header.
pub(crate) fn is_database(file: &Path) -> bool {
    if has_database_name(file) {
        return file.is_file();
    }
    // Hidden files are left out, since tools keep SQLite files too, such as `.coverage`.
    let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && !has_ending(file, &BACKUP_ENDINGS) && is_sqlite(file)
}

/// Whether `file`, which need not exist, is named as a database is.
pub(crate) fn has_database_name(file: &Path) -> bool {
    let is_thumbnails = file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("thumbs.db"));
    has_ending(file, &DATABASE_ENDINGS) && !is_thumbnails
}

fn has_ending(file: &Path, endings: &[&str]) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&ending))
}

fn is_sqlite(file: &Path) -> bool {
    // Every SQLite file is made of whole pages, which spares opening most other files.
    if !file.metadata().is_ok_and(|about| about.len() > 0 && about.len() % 512 == 0) {
        return false;
    }
    let mut start = [0; SQLITE_HEADER.len()];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *SQLITE_HEADER
}
