//! Reading the small files in an archive, one by one and in memory.

use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::source::{SIZE_LIMIT, regular_file};

const READABLE_ENDINGS: [&str; 4] = [".gz", ".tar", ".tgz", ".zip"];
const UNREADABLE_ENDINGS: [&str; 8] =
    [".7z", ".rar", ".tar.bz2", ".tar.xz", ".tar.zst", ".tbz2", ".txz", ".tzst"];
/// What opening one file of a zip archive counts as, in bytes.
const COST_OF_ENTRY: u64 = 4 << 10;

/// Is given the path and the bytes of each file.
type Visit<'a> = &'a mut dyn FnMut(&Path, &[u8]);

pub(super) fn is_archive(path: &Path) -> bool {
    has_ending(path, &READABLE_ENDINGS) || has_ending(path, &UNREADABLE_ENDINGS)
}

/// Visits the files of an archive that are small enough to be searched. Returns whether that was all
/// of them: an archive may be encrypted, in an unknown format, or over `limit` bytes when unpacked.
/// A damaged one counts as ending at the damage.
pub(super) fn unpack(path: &Path, limit: u64, visit: Visit<'_>) -> bool {
    regular_file(path).is_none_or(|file| unpack_from(file, path, limit, visit))
}

/// Does as [`unpack`] with the content `file` of an archive that is called `path`.
pub(super) fn unpack_from(
    mut file: impl Read + Seek,
    path: &Path,
    limit: u64,
    visit: Visit<'_>,
) -> bool {
    if has_ending(path, &UNREADABLE_ENDINGS) {
        return false;
    }
    // People pack with `tar -z` and without, whatever they call the result.
    let mut magic = [0; 2];
    let _ = file.read_exact(&mut magic).and_then(|()| file.rewind());
    match &magic {
        b"PK" => unpack_zip(file, limit, visit),
        b"\x1f\x8b" => unpack_stream(MultiGzDecoder::new(file), path, limit, visit),
        _ => unpack_stream(BufReader::new(file), path, limit, visit),
    }
}

fn unpack_zip(file: impl Read + Seek, limit: u64, visit: Visit<'_>) -> bool {
    let Ok(mut zip) = ZipArchive::new(BufReader::new(file)) else { return true };
    let mut unpacked = 0;
    (0..zip.len()).all(|index| {
        let Ok(mut entry) = zip.by_index(index) else { return false };
        if entry.size() <= SIZE_LIMIT {
            let bytes = beginning(&mut entry);
            unpacked += COST_OF_ENTRY + bytes.len() as u64;
            visit(String::from_utf8_lossy(entry.name_raw()).as_ref().as_ref(), &bytes);
        }
        unpacked <= limit
    })
}

/// Unpacks a tar archive, or else takes `stream` as one file with the name of `path` less its ending.
fn unpack_stream(mut stream: impl Read, path: &Path, limit: u64, visit: Visit<'_>) -> bool {
    let start = beginning(&mut stream);
    if start.get(257..262) != Some(b"ustar") {
        visit(&path.with_extension(""), &start);
        return true;
    }
    let mut tar = tar::Archive::new(io::Cursor::new(start).chain(stream).take(limit));
    for mut entry in tar.entries().into_iter().flatten().map_while(Result::ok) {
        if entry.size() <= SIZE_LIMIT {
            let bytes = beginning(&mut entry);
            visit(&entry.path().unwrap_or_default(), &bytes);
        }
    }
    tar.into_inner().limit() > 0
}

/// As much of `source` as is searched of a file, or as can be read.
fn beginning(source: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = source.take(SIZE_LIMIT).read_to_end(&mut bytes);
    bytes
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use flate2::write::GzEncoder;
    use zip::write::{SimpleFileOptions, ZipWriter};

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn the_small_files_are_read_whatever_the_archive_is_called() {
        let large = vec![0; 2 << 20];
        let (mut tar, mut zip) =
            (tar::Builder::new(Vec::new()), ZipWriter::new(io::Cursor::new(Vec::new())));
        for (name, bytes) in [("a", &b"1"[..]), ("large", &large), ("é/.env", b"2")] {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            tar.append_data(&mut header, name, bytes).unwrap();
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(bytes).unwrap();
        }
        let (tar, zip) = (tar.into_inner().unwrap(), zip.finish().unwrap().into_inner());

        let both = "a=1 .env=2 ";
        let cases = [
            ("b.zip", &zip[..], u64::MAX, (true, both)),
            ("b.tar", &gzip(&tar), u64::MAX, (true, both)),
            ("b.TAR.GZ", &tar, u64::MAX, (true, both)),
            (".env.gz", &gzip(b"2"), u64::MAX, (true, ".env=2 ")),
            ("damaged.tar", &tar[..4096], u64::MAX, (true, "a=1 ")),
            ("damaged.zip", &zip[..20], u64::MAX, (true, "")),
            ("long.tgz", &gzip(&tar), 1 << 20, (false, "a=1 ")),
            ("long.zip", &zip, 1, (false, "a=1 ")),
            ("b.7z", b"7z", u64::MAX, (false, "")),
        ];
        let dir = tempfile::tempdir().unwrap();
        for (name, bytes, limit, expected) in cases {
            let (path, mut seen) = (dir.path().join(name), String::new());
            fs::write(&path, bytes).unwrap();
            let is_whole = unpack(&path, limit, &mut |file, bytes| {
                let name = file.file_name().unwrap().display();
                seen += &format!("{name}={} ", bytes.escape_ascii());
            });
            assert!(is_archive(&path), "{name}");
            assert_eq!((is_whole, seen.as_str()), expected, "{name}");
        }
    }
}
