//! What can go wrong, and what to do about it.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use detect::Location;

use crate::lifecycle::Unsaved;
use crate::names::SandboxName;

const NO_ROOM: [io::ErrorKind; 3] =
    [io::ErrorKind::StorageFull, io::ErrorKind::QuotaExceeded, io::ErrorKind::FileTooLarge];

/// The result of anything that this crate does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. No variant holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("{} is not in a git repository", dir.display())]
    NoRepository { dir: PathBuf },
    #[error("{} is a bare repository, not a worktree", dir.display())]
    NoWorktree { dir: PathBuf },
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("the worktree {} has no sandbox", worktree.display())]
    NoSandbox { worktree: PathBuf },
    #[error("there is no sandbox named `{name}`")]
    UnknownSandbox { name: String, similar: Option<String> },
    #[error("several repositories have a sandbox named `{name}`")]
    AmbiguousSandbox { name: String, projects: Vec<String> },
    /// The request or the configuration is wrong.
    #[error("{}", .0.message)]
    Invalid(Box<Problem>),
    /// The request is sound, but the sandbox is in no state for it.
    #[error("{}", .0.message)]
    Refused(Box<Problem>),
    #[error("`{name}` could not be provisioned")]
    Provisioning { name: SandboxName, worktree: PathBuf, problems: Vec<Problem> },
    #[error("the stack that Compose created is not isolated, so nothing was started")]
    Audit { problems: Vec<Problem> },
    /// Creating or starting the stack failed. Logs and Compose's words are in the message.
    #[error("{}", cause.message)]
    Start { cause: Box<Problem>, problems: Vec<Problem>, aftermath: Aftermath, worktree: PathBuf },
    #[error("{url} did not answer with success within {seconds} s: {last}")]
    Unhealthy { url: String, seconds: u64, last: String },
    #[error("`{name}` has work that would be lost, so nothing was removed")]
    UnsavedWork { name: SandboxName, work: Vec<Unsaved> },
    /// See [`Berth::review_trust`](crate::Berth::review_trust).
    #[error("an agent has run in `{name}`, and its files have since gained access to the host")]
    Untrusted { name: SandboxName, changes: Vec<Problem> },
    #[error("`{name}` has no data to save")]
    NoData { name: SandboxName },
    #[error("no {count} ports in a row are free between 1024 and 32767")]
    OutOfPorts { count: usize },
    #[error("no private /{prefix} subnet is free of the host's routes and the engine's networks")]
    OutOfSubnets { prefix: u8 },
    #[error("{} is damaged: {source}", path.display())]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("{} is missing, but there are slots beside it", path.display())]
    RegistryLost { path: PathBuf },
    #[error("{} has format version {version}; this berth reads up to {known}", path.display())]
    NewerFormat { path: PathBuf, version: u32, known: u32 },
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("the system has no random numbers to give: {0}")]
    Random(String),
    #[error(transparent)]
    Detect(#[from] detect::Error),
    #[error(transparent)]
    Runtime(#[from] runtime::Error),
}

/// What became of a sandbox whose start failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aftermath {
    /// It was the first start: the Docker objects and the slot are gone, the worktree stays.
    Removed,
    /// Everything is still there.
    Kept,
}

/// Exit-code classes of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The command or the configuration has to change.
    Usage,
    /// The operation failed.
    Failure,
}

impl Error {
    /// Whether the request was wrong or the operation failed.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoRepository { .. }
            | Self::NoWorktree { .. }
            | Self::UnknownSandbox { .. }
            | Self::AmbiguousSandbox { .. }
            | Self::Invalid(_)
            | Self::Detect(_) => ErrorKind::Usage,
            _ => ErrorKind::Failure,
        }
    }

    pub(crate) fn is_no_compose_file(&self) -> bool {
        use detect::ErrorKind::NoComposeFile;
        matches!(self, Self::Detect(error) if matches!(error.kind(), NoComposeFile { .. }))
    }

    /// The place in a file that the error is about.
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Invalid(problem) | Self::Refused(problem) => problem.at.as_ref(),
            Self::Detect(error) => error.location(),
            _ => None,
        }
    }

    /// The separate findings, where the error stands for several.
    pub fn problems(&self) -> &[Problem] {
        match self {
            Self::Provisioning { problems, .. }
            | Self::Audit { problems }
            | Self::Untrusted { changes: problems, .. }
            | Self::Start { problems, .. } => problems,
            _ => &[],
        }
    }

    /// What to do next, as commands to paste where there are any.
    pub fn hints(&self) -> Vec<String> {
        let hint = match self {
            Self::NoRepository { .. } => "run berth inside your project, or `git init` it".into(),
            Self::NoWorktree { .. } => "make a worktree with `berth new BRANCH`".into(),
            Self::NoSandbox { .. } => "start one with `berth up`".into(),
            Self::UnknownSandbox { similar: Some(name), .. } => format!("did you mean `{name}`?"),
            Self::UnknownSandbox { .. } => "`berth ls --all` lists them".into(),
            Self::AmbiguousSandbox { projects, .. } => {
                format!("name it by its project instead: {}", projects.join(", "))
            }
            Self::Invalid(problem) | Self::Refused(problem) => {
                return problem.hint.iter().cloned().collect();
            }
            Self::Provisioning { worktree, .. } => format!(
                "the slot is kept; mend the above, then run: cd {} && berth sandbox start",
                shell_path(worktree)
            ),
            Self::Start { cause, aftermath, worktree, .. } => {
                let cd = format!("cd {}", shell_path(worktree));
                let next = match aftermath {
                    Aftermath::Removed => format!(
                        "the sandbox was removed and the worktree kept; to try again and keep \
                         the containers for a look: {cd} && berth up --keep"
                    ),
                    Aftermath::Kept => {
                        format!("no data was deleted; look with: {cd} && berth logs")
                    }
                };
                return cause.hint.iter().cloned().chain([next]).collect();
            }
            Self::UnsavedWork { name, .. } => format!(
                "commit or move it, or give it up with: berth done {} --force",
                shell_word(name.as_str())
            ),
            Self::Untrusted { name, .. } => format!(
                "take these changes back, or accept them with: berth trust --sandbox {}",
                shell_word(name.as_str())
            ),
            Self::OutOfPorts { .. } | Self::OutOfSubnets { .. } => {
                "free some with `berth gc` or `berth done NAME`; `berth ls --all` lists them".into()
            }
            Self::Damaged { .. } | Self::RegistryLost { .. } => {
                "rebuild it with `berth doctor --repair`".into()
            }
            Self::NoData { .. } => {
                "data is in volumes and in writable git-ignored folders, after `berth up`".into()
            }
            Self::NewerFormat { .. } => "a newer berth wrote it; upgrade this one".into(),
            Self::Io { source, .. } if NO_ROOM.contains(&source.kind()) => {
                "free some space on that disk, then run the same command again".into()
            }
            Self::Detect(_) if self.is_no_compose_file() => {
                "if it is in another folder or has another name, set `project_dir` or \
                 `compose_file` under [sandbox] in infra.toml"
                    .into()
            }
            Self::Runtime(error) => return error.hint().into_iter().collect(),
            _ => return Vec::new(),
        };
        vec![hint]
    }
}

/// One thing that is wrong, with its place and its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub message: String,
    /// The place in a file that asks for it.
    pub at: Option<Location>,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), at: None, hint: None }
    }

    pub(crate) fn at<'a>(self, at: impl Into<Option<&'a Location>>) -> Self {
        Self { at: at.into().cloned(), ..self }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn invalid(self) -> Error {
        Error::Invalid(Box::new(self))
    }

    pub(crate) fn refused(self) -> Error {
        Error::Refused(Box::new(self))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.at {
            Some(at) => write!(f, "{at}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Gives an I/O error its path.
pub(crate) trait IoContext<T> {
    fn on(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn on(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source })
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn closest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|other| (strsim::jaro(word, other), other));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// `word` as it must be typed in a command that a hint offers.
pub(crate) fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}

pub(crate) fn shell_path(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
