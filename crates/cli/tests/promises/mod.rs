//! What the last release promised, and the check that today's berth still has it.
//!
//! Each file under `lists` has one promise a line. A [`List`] reads the same lines from any berth
//! program: from today's for the check, and from the release's in a slow test of the files.

mod commands;
mod json;
mod schemas;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::world::{TestEngine, read};

/// The commit of the last release.
pub const COMMIT: &str = "0c7f95e";

/// The commands, with their aliases, arguments, flags and the values that those take.
pub const COMMANDS: List = List { file: "commands.txt", read_from: commands::from_manual };
/// The keys of `infra.toml` and `smoke.toml`.
pub const CONFIG: List = List { file: "config.txt", read_from: schemas::config_keys };
/// The MCP server's tools, with the keys that they take and give.
pub const MCP: List = List { file: "mcp.txt", read_from: schemas::mcp_keys };
/// The JSON keys of the commands that need no engine.
pub const JSON_OFFLINE: List = List { file: "json-offline.txt", read_from: json::offline };
/// The JSON keys of the commands that need one.
pub const JSON_ENGINE: List = List { file: "json-engine.txt", read_from: json::with_engine };

/// The lines of a list.
pub type Lines = BTreeSet<String>;

/// One kind of promise.
#[derive(Debug)]
pub struct List {
    /// The name of its file under `lists`.
    pub file: &'static str,
    /// Runs the berth program at this path, and returns the lines that hold for it.
    pub read_from: fn(&Path) -> Lines,
}

impl List {
    /// The path of its file.
    pub fn path(&self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/promises/lists").join(self.file)
    }

    /// The lines that hold for the release.
    pub fn released(&self) -> Lines {
        read(self.path()).lines().map(str::to_owned).collect()
    }

    /// Fails if today's berth lacks a line of the release that CHANGELOG.md does not name.
    #[track_caller]
    pub fn assert_kept(&self) {
        let mut released = self.released();
        // An engine that cannot measure memory gives no figure.
        released
            .retain(|line| TestEngine::current().has_limits() || !line.contains("memory_bytes"));
        assert!(!released.is_empty(), "{} is empty", self.file);
        let today = (self.read_from)(Path::new(env!("CARGO_BIN_EXE_berth")));
        let changelog = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../CHANGELOG.md"));

        let gone = gone_unnamed(&released, &today, &changelog);
        assert!(
            gone.is_empty(),
            "release {COMMIT} had these, and they are gone:\n\n  {}\n\n\
             Bring each back, or say in CHANGELOG.md: Removed `{}`.",
            gone.join("\n  "),
            gone[0],
        );
    }
}

/// The lines of `released` that `today` lacks, less those that `changelog` names.
///
/// It names a line with "Removed `LINE`" or "Renamed `LINE`", and with it all that is below that
/// line: a command's flags, or the keys inside a key. A mere mention does not count, since a
/// changelog speaks of many commands that stay.
pub fn gone_unnamed<'a>(released: &'a Lines, today: &Lines, changelog: &str) -> Vec<&'a str> {
    let unwrapped = changelog.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_named = |line: &str| {
        let parents = line.match_indices([' ', '.', '[']).map(|(end, _)| &line[..end]);
        // A parent that is still there has not been removed, whatever the changelog says.
        let mut names = parents.chain([line]).filter(|name| !today.contains(*name));
        names.any(|name| {
            ["Removed", "Renamed"]
                .iter()
                .any(|verb| unwrapped.contains(&format!("{verb} `{name}`")))
        })
    };
    let gone = released.iter().filter(|line| !today.contains(*line));
    gone.map(String::as_str).filter(|line| !is_named(line)).collect()
}
