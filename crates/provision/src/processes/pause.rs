//! Holding processes still while their data is copied.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use super::folder::ProcessFolder;
use super::system;
use super::tree::Tree;

/// Resumes the processes whose ids are its input, once that ends. It does so after `kill -9` of
/// berth too.
const RESUME_SCRIPT: &str = r#"while read -r id; do set -- "$@" "$id"; done; kill -CONT "$@""#;

/// Processes that are stopped until this is dropped.
pub(crate) struct PausedProcesses {
    resumer: Child,
}

impl PausedProcesses {
    /// Stops the trees of `folders`. `None` if none of them runs.
    pub(crate) fn of(folders: &[ProcessFolder]) -> io::Result<Option<Self>> {
        let mut paused = None;
        for folder in folders {
            let mut tree = Tree::new(folder.tag());
            let mut seen = BTreeSet::new();
            // A process may start another between the listing and its stop.
            loop {
                let mut members = tree.members()?;
                members.retain(|member| seen.insert(member.identity.clone()));
                if members.is_empty() {
                    break;
                }
                let paused = match &mut paused {
                    Some(paused) => paused,
                    none => none.insert(Self::new()?),
                };
                for member in members {
                    // The redirection stops by itself when its command does.
                    paused.resume_later(member.identity.pid)?;
                    if !member.is_helper {
                        system::signal(&member.identity, Signal::STOP);
                    }
                }
            }
        }
        Ok(paused)
    }

    fn new() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        // In a group of its own, it outlasts a signal to berth's.
        shell.args(["-c", RESUME_SCRIPT]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { resumer: shell.spawn()? })
    }

    fn resume_later(&mut self, pid: u32) -> io::Result<()> {
        let input = self.resumer.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{pid}\n").as_bytes())
    }
}

impl Drop for PausedProcesses {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.resumer.wait();
    }
}
