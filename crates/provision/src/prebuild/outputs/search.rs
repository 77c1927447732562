//! Searching the files and links of outputs for [`Traces`] of their sandbox.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use detect::clean_path;
use serde::{Deserialize, Serialize};

use super::traces::{Trace, Traces};
use crate::base::file_error::{FileError, FileResult, IoContext};
use crate::base::parallel::try_map;
use crate::base::paths;
use crate::base::tree::{TreeEntry, walk};

/// How much of a file is searched at once.
const CHUNK_BYTES: u64 = 1 << 20;

/// What a search found.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The outputs, which have this size, can be copied.
    Clean { bytes: u64 },
    /// They must not be copied, for this reason.
    Tied(String),
    /// A run in another sandbox has to tell.
    Doubted(Vec<Doubt>),
}

/// A file that holds the sandbox's name or a port's number, perhaps by chance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Doubt {
    /// Relative to the worktree.
    file: PathBuf,
    text: String,
}

/// Why a search ends early.
enum Stop {
    Tied(String),
    Failed(FileError),
}

impl From<FileError> for Stop {
    fn from(error: FileError) -> Self {
        Self::Failed(error)
    }
}

/// Searches `outputs`, which are relative to `worktree`. The step's run in another sandbox has
/// raised the `earlier` doubts. A number that the `main` checkout has in the same file raises none.
pub(super) fn search(
    worktree: &Path,
    main: Option<&Path>,
    outputs: &[PathBuf],
    traces: &Traces,
    earlier: &[Doubt],
) -> FileResult<Verdict> {
    // What was there by chance is there in every sandbox.
    if let Some(doubt) = earlier.iter().find(|doubt| !doubt.is_also_in(worktree)) {
        return Ok(Verdict::Tied(doubt.to_string()));
    }
    let is_cleared = !earlier.is_empty() && !earlier.iter().any(|doubt| traces.has(&doubt.text));

    let roots: Vec<_> = outputs.iter().map(|output| worktree.join(output)).collect();
    let entries = roots.iter().flat_map(|root| walk(root, |_| true));
    let searched = try_map(entries.map(|entry| Ok(entry?)), |entry| {
        let file = entry.path.strip_prefix(worktree).unwrap_or(&entry.path);
        let doubtful = search_entry(&entry, file, traces)?;
        let doubts = doubtful.into_iter().map(|text| Doubt { file: file.to_owned(), text });
        Ok((entry.metadata.len(), doubts.collect::<Vec<_>>()))
    });

    let (sizes, doubts): (Vec<_>, Vec<_>) = match searched {
        Ok(searched) => searched.into_iter().unzip(),
        Err(Stop::Tied(reason)) => return Ok(Verdict::Tied(reason)),
        Err(Stop::Failed(error)) => return Err(error),
    };
    let mut doubts = doubts.concat();
    // A name may be that of the branch which the main checkout had when it made its outputs.
    let is_port = |doubt: &Doubt| doubt.text.parse::<u16>().is_ok();
    doubts.retain(|doubt| !(is_port(doubt) && main.is_some_and(|main| doubt.is_also_in(main))));
    if doubts.is_empty() || is_cleared {
        return Ok(Verdict::Clean { bytes: sizes.iter().sum() });
    }
    Ok(Verdict::Doubted(doubts))
}

/// The doubtful texts in the name and the content of `entry`, which is `file` of the worktree.
fn search_entry(entry: &TreeEntry, file: &Path, traces: &Traces) -> Result<BTreeSet<String>, Stop> {
    let TreeEntry { path, metadata, .. } = entry;
    // The name itself is not shown, as it may be a secret.
    let named_after = |trace: Trace| {
        let folder = file.parent().unwrap_or(file).display();
        Stop::Tied(format!("a name in {folder} holds {trace}"))
    };
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    let mut doubtful = traces.find_in(name).map_err(named_after)?;

    if metadata.is_symlink() {
        let target = path.read_link().on("read", path)?;
        if !paths::stays_below(&clean_path(&file.with_file_name(target))) {
            return Err(Stop::Tied(format!("{} is a link to a fixed place", file.display())));
        }
    }
    if !metadata.is_file() {
        return Ok(doubtful);
    }

    let holds = |trace: Trace| Stop::Tied(format!("{} holds {trace}", file.display()));
    let reader = File::open(path).on("read", path)?;
    let mut chunk = Vec::with_capacity(metadata.len().min(CHUNK_BYTES) as usize);
    for start in (0..metadata.len()).step_by(CHUNK_BYTES as usize) {
        if start > 0 {
            chunk.drain(..chunk.len().saturating_sub(traces.overlap()));
        }
        let length = CHUNK_BYTES.min(metadata.len() - start);
        (&reader).take(length).read_to_end(&mut chunk).on("read", path)?;
        doubtful.extend(traces.find_in(&chunk).map_err(holds)?);
    }
    Ok(doubtful)
}

impl Doubt {
    /// Whether another worktree has the same text in the same file, or in its name.
    fn is_also_in(&self, worktree: &Path) -> bool {
        let path = worktree.join(&self.file);
        let has_text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(&self.text);
        let is_in_name = self.file.to_string_lossy().contains(&self.text);
        (is_in_name && path.symlink_metadata().is_ok()) || fs::read(path).is_ok_and(has_text)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} holds the sandbox's name or one of its ports", self.file.display())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Searches a new worktree with this `port`, whose folder `out` is filled by `fill`.
    fn verdict(port: u16, earlier: &[Doubt], fill: impl Fn(&Path)) -> Verdict {
        let worktree = tempfile::tempdir().unwrap();
        let out = worktree.path().join("out");
        fs::create_dir(&out).unwrap();
        fill(&out);
        let traces = Traces::new(&[worktree.path()], vec![(port.to_string(), Trace::Port)]);
        search(worktree.path(), None, &["out".into()], &traces.unwrap(), earlier).unwrap()
    }

    #[test]
    fn a_link_may_lead_anywhere_in_the_worktree_and_nowhere_else() {
        let link = |target| verdict(1, &[], |out| symlink(target, out.join("link")).unwrap());
        assert!(matches!(link("../packages/ui"), Verdict::Clean { .. }));
        for target in ["../../other", "/usr/bin/python3"] {
            assert_eq!(link(target), Verdict::Tied("out/link is a link to a fixed place".into()));
        }
    }

    #[test]
    fn a_path_is_found_wherever_the_chunks_of_a_large_file_meet() {
        for padding in [0, CHUNK_BYTES - 5, 2 * CHUNK_BYTES] {
            let found = verdict(1, &[], |out| {
                let text = "\0".repeat(padding as usize) + out.to_str().unwrap();
                fs::write(out.join("a.pyc"), text).unwrap();
            });
            assert_eq!(found, Verdict::Tied("out/a.pyc holds the worktree's path".into()));
        }
    }

    #[test]
    fn a_number_that_the_main_checkout_has_too_is_there_by_chance() {
        let [worktree, main] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let traces = Traces::new(&[], vec![("20001".into(), Trace::Port)]).unwrap();
        fs::write(worktree.path().join("out"), "x = 20001").unwrap();
        for (in_main, is_clean) in [("x = 3000", false), ("x = 20001", true)] {
            fs::write(main.path().join("out"), in_main).unwrap();
            let found = search(worktree.path(), Some(main.path()), &["out".into()], &traces, &[]);
            assert_eq!(matches!(found.unwrap(), Verdict::Clean { .. }), is_clean);
        }
    }

    #[test]
    fn a_second_run_tells_a_port_from_a_number_that_is_there_by_chance() {
        let run = |port, earlier: &[Doubt], text: &str| {
            verdict(port, earlier, |out| fs::write(out.join("a.js"), text).unwrap())
        };
        let Verdict::Doubted(doubts) = run(20_001, &[], "x = 20001") else { panic!() };
        assert!(matches!(run(20_002, &doubts, "x = 20002"), Verdict::Tied(_)));
        assert!(matches!(run(20_002, &doubts, "x = 20001"), Verdict::Clean { .. }));
        assert!(matches!(run(20_001, &doubts, "x = 20001"), Verdict::Doubted(_)));
    }
}
