//! Running the `git` program.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use crate::base::environment::Environment;
use crate::base::process;
use crate::base::process::{Process, ProcessError};
use crate::model::{Error, Problem, Result};

/// The variables that git sets while a hook runs. They are removed, since they would aim every call
/// at the hook's own worktree.
const LOCATION_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
/// The oldest git that berth accepts: the first whose `worktree list` shows locked worktrees.
const OLDEST_VERSION: [u32; 2] = [2, 31];

/// The commands that only read, and so can be killed without harm. The others have no deadline:
/// a fetch, a checkout or a hook may rightly take any time.
const READ_ONLY_COMMANDS: [&str; 10] = [
    "check-ignore",
    "for-each-ref",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "status",
    "symbolic-ref",
    "version",
];
/// How long a read-only command may take. `status` in a large worktree on a cold disk needs
/// minutes.
const READ_DEADLINE: Duration = Duration::from_secs(10 * 60);

/// Runs git in one folder. Unless it is [`online`](Self::online) it reaches no remote: a lookup in
/// a partial clone would otherwise start whatever program that repository names for fetching.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Git<'a> {
    pub(super) env: &'a Environment,
    pub(super) dir: &'a Path,
    /// The git folder of the worktree `dir`, if git must be told it rather than look for it.
    pub(super) git_dir: Option<&'a Path>,
    pub(super) is_online: bool,
    pub(super) runs_hooks: bool,
    /// How long a command that does not only read may take.
    pub(super) deadline: Option<Duration>,
    /// The git folder that filters take their keys from, if not the worktree's own.
    pub(super) filter_git_dir: Option<&'a Path>,
    /// The index file, if not the worktree's own.
    pub(super) index: Option<&'a Path>,
    /// Variables that name other files of git's, such as an object folder.
    pub(super) variables: &'a [(&'a str, &'a Path)],
}

impl<'a> Git<'a> {
    /// Git in `dir`, which is in a worktree or is a git folder, such as a repository's common one.
    pub(crate) fn new(env: &'a Environment, dir: &'a Path) -> Self {
        Self {
            env,
            dir,
            git_dir: None,
            is_online: false,
            runs_hooks: true,
            deadline: None,
            filter_git_dir: None,
            index: None,
            variables: &[],
        }
    }

    /// Lets git reach remotes, as a fetch must, and a checkout in a partial clone.
    pub(super) fn online(self) -> Self {
        Self { is_online: true, ..self }
    }

    /// Kills a command that takes longer than `deadline`.
    pub(super) fn within(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Turns hooks off. Commands that change a worktree need this, since its hooks may be files of
    /// its branch.
    pub(super) fn without_hooks(self) -> Self {
        Self { runs_hooks: false, ..self }
    }

    /// git's version, if it runs and is new enough.
    pub(crate) fn checked_version(&self) -> Result<String> {
        let [major, minor] = OLDEST_VERSION;
        let refuse = |message: String| {
            Problem::new(message).hint(format!("install git {major}.{minor} or later")).refused()
        };

        let printed = self.run(&["version"]).map_err(|error| refuse(error.to_string()))?;
        let printed = String::from_utf8_lossy(&printed);
        let version = printed.trim().trim_start_matches("git version ");

        let numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
        if numbers.lt(OLDEST_VERSION) {
            return Err(refuse(format!("git {version} is too old")));
        }
        Ok(version.to_owned())
    }

    /// Runs git and returns what it printed. A failure is an error.
    pub(super) fn run<A: AsRef<OsStr>>(&self, args: &[A]) -> Result<Vec<u8>> {
        self.run_holding(Stdio::null(), args)
    }

    /// Runs git and returns the lines that it printed.
    pub(super) fn lines(&self, args: &[&str]) -> Result<Vec<String>> {
        let output = self.run(args)?;
        Ok(String::from_utf8_lossy(&output).lines().map(str::to_owned).collect())
    }

    /// Runs git with `file` as its standard input, so that a lock on the file lasts as long as git.
    pub(super) fn run_holding<A: AsRef<OsStr>>(
        &self,
        file: impl Into<Stdio>,
        args: &[A],
    ) -> Result<Vec<u8>> {
        printed(self.output(|process| process.stdin(file.into()), args)?, args)
    }

    /// Runs git with these bytes as its standard input.
    pub(super) fn run_with_input(&self, input: &[u8], args: &[&str]) -> Result<Vec<u8>> {
        printed(self.output(|process| process.input(input), args)?, args)
    }

    /// Runs git with these bytes as its standard input, and has it print into `file`.
    pub(super) fn run_into(&self, input: &[u8], file: File, args: &[&str]) -> Result<()> {
        printed(self.output(|process| process.input(input).stdout(file), args)?, args).map(drop)
    }

    /// Runs `git grep` with these bytes as its standard input. It exits with 1 if nothing matches.
    pub(super) fn search(&self, input: &[u8], args: &[&OsStr]) -> Result<Vec<u8>> {
        let output = self.output(|process| process.input(input), args)?;
        if output.status.code() == Some(1) { Ok(Vec::new()) } else { printed(output, args) }
    }

    /// Runs a query and returns its text without the final newline, or `None` if git exits with a
    /// failure, which is how it says no.
    pub(super) fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.output(|process| process, args)?;
        let line = String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned();
        Ok(output.status.success().then_some(line))
    }

    /// Runs one of the commands that `detect` asks for.
    pub(super) fn run_for_detect(&self, request: detect::GitCommand<'_>) -> io::Result<Output> {
        let git = Git { dir: request.dir, ..*self };
        let mut command = git.command(request.args).map_err(io::Error::other)?;
        for name in request.env_remove {
            command.env_remove(name);
        }
        let process = Process::new(command).input(request.stdin);
        git.wait(process, request.args).map_err(io::Error::other)
    }

    fn output<A: AsRef<OsStr>>(
        &self,
        connect: impl FnOnce(Process) -> Process,
        args: &[A],
    ) -> Result<Output> {
        let args: Vec<&OsStr> = args.iter().map(AsRef::as_ref).collect();
        let process = connect(Process::new(self.command(&args)?));
        self.wait(process, &args).map_err(|error| match error {
            ProcessError::Io(error) => failure(&args, &format!("cannot run git: {error}")),
            other => failure(&args, &format!("it {other}")),
        })
    }

    /// Runs git, with a deadline if the command only reads, and logs the run.
    fn wait(&self, mut process: Process, args: &[&OsStr]) -> Result<Output, ProcessError> {
        let verb = verb(args);
        let reads_config =
            verb == "config" && args.iter().any(|arg| arg.as_bytes().starts_with(b"--get"));
        if reads_config || READ_ONLY_COMMANDS.contains(&verb) {
            process = process.deadline(READ_DEADLINE);
        } else if let Some(deadline) = self.deadline {
            process = process.deadline(deadline);
        }

        let began = Instant::now();
        let outcome = process.output();
        // Only the verb is logged, as an argument may be an address with a token in it.
        tracing::debug!(
            target: "berth::git",
            dir = %self.dir.display(),
            elapsed = ?began.elapsed(),
            outcome = %process::describe(&outcome),
            "{verb}"
        );
        outcome
    }

    /// Builds the command line and the environment for `args`.
    fn command(&self, args: &[&OsStr]) -> Result<Command> {
        let mut command = self.env.command("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.envs(self.index.map(|index| ("GIT_INDEX_FILE", index)));
        command.envs(self.variables.iter().copied());
        command.env("GIT_OPTIONAL_LOCKS", "0");
        if !self.is_online {
            command.env("GIT_ALLOW_PROTOCOL", "");
        }

        if !self.runs_hooks {
            command.args(["-c", "core.hooksPath=/dev/null"]);
        }
        command.args(self.filter_options(args)?);

        // Under `explicit`, git refuses a git folder that it is merely started in. berth has named
        // this one, and unlike `--git-dir` the setting leaves git's check of its owner in place.
        if is_git_dir(self.dir) {
            command.args(["-c", "safe.bareRepository=all"]);
        }
        // Reading an index starts its file-system monitor, which is any program that the config names.
        command.args(["-c", "core.fsmonitor="]);

        command.arg("-C").arg(self.dir);
        if let Some(git_dir) = self.git_dir {
            command.arg("--git-dir").arg(git_dir).arg("--work-tree=.");
        }
        command.args(args);
        Ok(command)
    }
}

/// The subcommand in `args`, after any global options.
fn verb<'a>(args: &[&'a OsStr]) -> &'a str {
    let mut words = args.iter().filter_map(|arg| arg.to_str());
    words.find(|word| !word.starts_with('-') && !word.contains(['=', '/'])).unwrap_or_default()
}

/// Whether `dir` is a repository's git folder, or a linked worktree's.
fn is_git_dir(dir: &Path) -> bool {
    let has = |name: &str| dir.join(name).exists();
    has("HEAD") && (has("objects") || has("commondir")) && !has(".git")
}

/// What git printed, or an error if it failed.
fn printed<A: AsRef<OsStr>>(output: Output, args: &[A]) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(failure(args, String::from_utf8_lossy(&output.stderr).trim()))
}

fn failure<A: AsRef<OsStr>>(args: &[A], message: &str) -> Error {
    let words: Vec<_> = args.iter().map(|arg| arg.as_ref().to_string_lossy()).collect();
    Error::Git { command: words.join(" "), message: message.to_owned() }
}

/// The records of git's `-z` output.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// A path as git printed it, which need not be UTF-8.
pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
