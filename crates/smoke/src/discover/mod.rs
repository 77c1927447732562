//! Finds a program's leaf commands by reading its `--help`, one level of the tree at a time.

mod destructive;
mod flags;
mod page;
mod subcommands;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use self::page::Page;
use self::subcommands::{Candidate, candidates};
use crate::cancel::StopAt;
use crate::capture::Captured;
use crate::command::shell_line;
use crate::redact::Redactor;
use crate::{Cancel, CommandPath, Error, Invocation, Place, Sandbox, draft, parallel};

const DEFAULT_JOBS: usize = 8;
const MAX_DEPTH: usize = 12;
const MAX_PAGES: usize = 50_000;

/// A command with no commands below it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Leaf {
    /// The words that lead to it.
    pub path: CommandPath,
    /// The first line of its description, if its group lists one.
    pub summary: String,
    /// The flags that its help lists, if that was read.
    #[serde(skip)]
    pub(crate) flags: Option<BTreeSet<String>>,
}

/// Walks a program's help. It runs nothing that does not end in `--help`.
pub struct Discovery<'a> {
    sandbox: &'a dyn Sandbox,
    program: Vec<String>,
    pub(crate) jobs: usize,
    cancel: Cancel,
    pub(crate) timeout: Duration,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) redactor: Option<&'a Redactor>,
    /// Commands that are taken for leaves without asking for their help, in case the program
    /// ignores `--help` and runs them.
    pub(crate) never_run: BTreeSet<&'a CommandPath>,
    /// The groups and the `SAFE` commands of the matrix, which are asked whatever their names.
    pub(crate) harmless: BTreeSet<&'a [String]>,
}

/// A command whose help has been read.
struct Node {
    path: CommandPath,
    summary: String,
    help: String,
    page: Page,
}

impl<'a> Discovery<'a> {
    /// Prepares to walk `program`: its name, and any arguments that go before its commands.
    pub fn new(
        sandbox: &'a dyn Sandbox,
        program: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        // A wide, plain page keeps long names whole: Rich cuts them to fit.
        let env =
            [("COLUMNS", "200"), ("TERMINAL_WIDTH", "200"), ("NO_COLOR", "1"), ("PAGER", "cat")];
        Self {
            sandbox,
            program: program.into_iter().map(Into::into).collect(),
            jobs: DEFAULT_JOBS,
            cancel: Cancel::new(),
            timeout: Duration::from_secs(60),
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            redactor: None,
            never_run: BTreeSet::new(),
            harmless: BTreeSet::new(),
        }
    }

    /// The handle that interrupts the walk.
    #[must_use]
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// The leaves, sorted by path. Aliases and generated `help` commands are left out.
    ///
    /// # Errors
    ///
    /// [`Error::Discovery`] if a help page fails or none lists a command, or [`Error::Cancelled`].
    pub fn leaves(&self) -> Result<Vec<Leaf>, Error> {
        let help = self.help(&CommandPath::ROOT)?;
        let page = Page::parse(&help);
        let mut level = vec![Node { path: CommandPath::ROOT, summary: String::new(), help, page }];
        let mut leaves = Vec::new();
        let mut pages = 0;
        while let Some(first) = level.first() {
            let mut offered = Vec::new();
            for (parent, node) in level.iter().enumerate() {
                for candidate in candidates(&node.page) {
                    offered.push(Subcommand {
                        parent,
                        path: node.path.child(&candidate.name),
                        candidate,
                    });
                }
            }
            pages += offered.len();
            if first.path.words().len() > MAX_DEPTH || pages > MAX_PAGES {
                let reason = format!("leads past {MAX_DEPTH} levels or {MAX_PAGES} commands");
                return Err(self.failure(&first.path, &reason));
            }

            let answers = parallel::map(&offered, self.jobs, |Subcommand { path, .. }| {
                self.may_ask(path).then(|| self.help(path))
            });
            let mut by_parent: Vec<Vec<_>> = level.iter().map(|_| Vec::new()).collect();
            for (subcommand, answer) in offered.into_iter().zip(answers) {
                by_parent[subcommand.parent].push((subcommand, answer));
            }

            let mut next = Vec::new();
            for (parent, subcommands) in level.into_iter().zip(by_parent) {
                let Children { with_page, without_page } = children(&parent, subcommands)?;
                if with_page.is_empty() && without_page.is_empty() {
                    let flags = Some(flags::listed(&parent.page));
                    leaves.push(Leaf { path: parent.path, summary: parent.summary, flags });
                }
                leaves.extend(without_page);
                next.extend(with_page);
            }
            level = next;
        }

        if leaves.iter().any(|leaf| leaf.path == CommandPath::ROOT) {
            let reason = "shows none; a `list` command in [program] can name them instead";
            return Err(self.failure(&CommandPath::ROOT, reason));
        }
        leaves.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(leaves)
    }

    /// Writes a `smoke.toml` for the program to `path`, with every category marked as a guess, and
    /// returns the leaves.
    ///
    /// # Errors
    ///
    /// [`Error::MatrixExists`], [`Error::Io`], and those of [`leaves`](Self::leaves).
    pub fn init(&self, place: &Place, path: impl AsRef<Path>) -> Result<Vec<Leaf>, Error> {
        let path = path.as_ref();
        if path.symlink_metadata().is_ok() {
            return Err(Error::MatrixExists { path: path.to_owned() });
        }
        let leaves = self.leaves()?;
        draft::write(path, &draft::text(&self.program, place, &leaves))?;
        Ok(leaves)
    }

    /// The flags that a command's help lists.
    pub(crate) fn flags(&self, path: &CommandPath) -> Result<BTreeSet<String>, Error> {
        Ok(flags::listed(&Page::parse(&self.help(path)?)))
    }

    fn argv(&self, path: &CommandPath) -> Vec<String> {
        [&self.program, path.words(), &["--help".to_owned()]].concat()
    }

    fn help(&self, path: &CommandPath) -> Result<String, Error> {
        if self.cancel.is_triggered() {
            return Err(Error::Cancelled);
        }
        let invocation = Invocation {
            argv: &self.argv(path),
            env: &self.env,
            stdin: &[],
            timeout: self.timeout,
            cancel: &self.cancel,
            stop_at: StopAt::FirstTrigger,
            live: None,
        };
        let output = Captured::capture(self.sandbox, &invocation);
        match (&output.incomplete, output.code.unwrap_or(0)) {
            _ if self.cancel.is_triggered() => Err(Error::Cancelled),
            (Some(incomplete), _) => Err(self.failure(path, &incomplete.to_string())),
            (None, 0) if output.stdout.trim().is_empty() => Ok(output.stderr),
            (None, 0) => Ok(output.stdout),
            (None, code) => {
                Err(self.failure(path, &format!("exited {code}: {}", output.error_line())))
            }
        }
    }

    fn failure(&self, path: &CommandPath, reason: &str) -> Error {
        let reason = self.redactor.unwrap_or(&Redactor::default()).excerpt(reason);
        Error::Discovery { call: shell_line(&self.argv(path)), reason }
    }
}

impl fmt::Debug for Discovery<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Discovery").field("program", &self.program).finish_non_exhaustive()
    }
}

/// A word that a help page offers as a subcommand.
struct Subcommand {
    /// The index of that page in the level that is being read.
    parent: usize,
    path: CommandPath,
    candidate: Candidate,
}

/// The help page of a subcommand, or `None` if it was not asked for.
type Answer = Option<Result<String, Error>>;

/// The real commands below one command.
struct Children {
    /// Those with a help page of their own, which is read next.
    with_page: Vec<Node>,
    /// Those with none, which are taken for leaves.
    without_page: Vec<Leaf>,
}

/// Decides by their help pages which of the offered `subcommands` are real.
fn children(parent: &Node, subcommands: Vec<(Subcommand, Answer)>) -> Result<Children, Error> {
    let mut nodes = Vec::new();
    let mut without_page = Vec::new();
    let mut with_parents_page = Vec::new();
    for (Subcommand { path, candidate, .. }, answer) in subcommands {
        let Candidate { summary, is_certain, .. } = candidate;
        match answer {
            None => without_page.push(Leaf { path, summary, flags: None }),
            Some(Ok(help)) if help != parent.help => {
                nodes.push(Node { path, summary, page: Page::parse(&help), help });
            }
            Some(Ok(_)) if is_certain => {
                with_parents_page.push(Leaf { path, summary, flags: None })
            }
            Some(Err(error)) if is_certain || matches!(error, Error::Cancelled) => {
                return Err(error);
            }
            Some(_) => {}
        }
    }

    // A hand-written program may answer every `--help` with one page. Where other commands have
    // their own, getting the group's back means that the word was not a command.
    if nodes.is_empty() {
        without_page.append(&mut with_parents_page);
    }

    // An alias answers with the page of the command that it stands for, whose usage names that.
    let is_named_in_usage = |node: &Node| {
        let words: Vec<&str> = node.page.usage.split(' ').collect();
        words.windows(node.path.words().len()).any(|window| window == node.path.words())
    };
    let path_of_page: HashMap<String, CommandPath> = nodes
        .iter()
        .filter(|n| is_named_in_usage(n))
        .map(|n| (n.help.clone(), n.path.clone()))
        .collect();
    nodes.retain(|node| path_of_page.get(&node.help).is_none_or(|path| *path == node.path));
    Ok(Children { with_page: nodes, without_page })
}
