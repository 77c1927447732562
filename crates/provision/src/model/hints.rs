//! What to do about an error.

use std::io;

use runtime::Error::{ComposeMissing, ComposeTooOld};

use super::error::Error;
use super::start_failure::{Aftermath, StartCause, StartFailure};
use super::unsaved::Unsaved;
use crate::base::file_error::FileError;
use crate::base::names::SandboxName;
use crate::base::quote::{shell_path, shell_word};

/// The I/O errors that freeing disk space may cure.
const OUT_OF_SPACE: [io::ErrorKind; 3] =
    [io::ErrorKind::StorageFull, io::ErrorKind::QuotaExceeded, io::ErrorKind::FileTooLarge];

impl Error {
    /// What to do next, as commands to paste where there are any.
    pub fn hints(&self) -> Vec<String> {
        let hint = match self {
            Self::NoRepository { .. } => "run berth inside your project, or `git init` it".into(),
            Self::NoWorktree { .. } => "make a worktree with `berth new BRANCH`".into(),
            Self::NoSandbox { .. } => {
                "start one with `berth up`, or pick another with --sandbox NAME".into()
            }
            Self::UnknownSandbox { similar: Some(name), .. } => format!("did you mean `{name}`?"),
            Self::UnknownSandbox { .. } => "`berth ls --all` lists them".into(),
            Self::AmbiguousSandbox { projects, .. } => {
                format!("name it by its project instead: {}", projects.join(", "))
            }
            Self::Invalid(problem) | Self::Refused(problem) => {
                return problem.hint.iter().cloned().collect();
            }
            Self::Provisioning { worktree, .. } => format!(
                "the worktree is kept; fix the above, then run: cd {} && berth up",
                shell_path(worktree)
            ),
            Self::Start(failure) => return start_hints(failure),
            Self::UnsavedWork { name, work, ways_to_keep } => {
                return ways_to_keep
                    .iter()
                    .cloned()
                    .chain([unsaved_work_hint(name, work)])
                    .collect();
            }
            Self::Untrusted { name, .. } => format!(
                "look these over, and take them out or accept them with: berth trust --sandbox {}",
                shell_word(name.as_str())
            ),
            Self::PortsInUse { name, main_stack, to_skip, .. } => {
                return ports_in_use_hints(name, main_stack.as_deref(), to_skip);
            }
            Self::OutOfPorts { .. } | Self::OutOfSubnets { .. } => {
                "free some with `berth gc` or `berth done NAME`; `berth ls --all` lists them".into()
            }
            Self::File(FileError::Damaged { .. }) | Self::RegistryLost { .. } => {
                "rebuild it with `berth doctor --repair`".into()
            }
            Self::NoData { .. } => {
                "data is in volumes and in writable git-ignored folders, after `berth up`".into()
            }
            Self::File(FileError::NewerFormat { .. }) => {
                "a newer berth wrote it; upgrade this one".into()
            }
            Self::File(FileError::Io { source, .. }) if OUT_OF_SPACE.contains(&source.kind()) => {
                "free some space on that disk, then run the same command again".into()
            }
            Self::Detect(_) if self.is_no_compose_file() => {
                "if it is in another folder or has another name, set `project_dir` or \
                 `compose_file` under [sandbox] in infra.toml"
                    .into()
            }
            Self::Runtime(error @ (ComposeMissing { .. } | ComposeTooOld { .. })) => {
                format!("{}, or set BERTH_COMPOSE to one", error.hint().unwrap_or_default())
            }
            Self::Runtime(error) => return error.hint().into_iter().collect(),
            _ => return Vec::new(),
        };
        vec![hint]
    }
}

/// The failure's own hint, followed by how to look into what is left of the sandbox.
fn start_hints(failure: &StartFailure) -> Vec<String> {
    let mut hints = Vec::from_iter(failure.description.hint.clone());
    if matches!(failure.cause, StartCause::DataCopy | StartCause::Setup(_)) {
        return hints;
    }

    let cd = format!("cd {}", shell_path(&failure.worktree));
    hints.push(match failure.aftermath {
        Aftermath::Removed => format!(
            "the sandbox was removed and the worktree kept; to try again and keep \
             the containers for a look: {cd} && berth up --keep"
        ),
        Aftermath::Kept => format!("no data was deleted; look with: {cd} && berth logs"),
    });
    hints
}

/// How to free the ports for a focus, or to do without them.
fn ports_in_use_hints(
    name: &SandboxName,
    main_stack: Option<&str>,
    to_skip: &[u16],
) -> Vec<String> {
    let mut hints = Vec::new();
    if let Some(project) = main_stack {
        hints.push(format!("stop the main stack: docker compose -p {} stop", shell_word(project)));
    }
    if !to_skip.is_empty() {
        let ports = to_skip.iter().map(u16::to_string).collect::<Vec<_>>().join(",");
        let name = shell_word(name.as_str());
        hints.push(format!("to take only the free ports: berth focus {name} --skip {ports}"));
    }
    hints
}

/// How to keep the work, or to give it up. Git-ignored files cannot be committed.
fn unsaved_work_hint(name: &SandboxName, work: &[Unsaved]) -> String {
    let is_all_ignored = work.iter().all(|item| matches!(item, Unsaved::Edited(_)));
    let keep = if is_all_ignored { "keep it" } else { "commit or move it" };
    format!("{keep}, or give it up with: berth done {} --force", shell_word(name.as_str()))
}
