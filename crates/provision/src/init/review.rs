//! Comparing what a project needs with what its `infra.toml` provides.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use detect::{Location, ProblemKind};
use serde::Serialize;

use super::draft::Draft;
use super::entry::Entry;
use super::proposals::{Proposal, compose_files_below, propose};
use super::survey::Survey;
use super::{files, unused, variables};
use crate::isolate::{port_needs, tracked_addresses_in};
use crate::model::{Problem, Result, TrackedAddress};
use crate::state::{Host, slot_of};

/// What a project's `infra.toml` lacks, and which of its entries are unused.
#[derive(Debug)]
#[non_exhaustive]
pub struct Review {
    /// The file that was read, if there is one.
    pub config: Option<PathBuf>,
    /// What the project needs and the file does not say.
    pub gaps: Vec<Gap>,
    /// The git-ignored folders that are mounted writable. They hold a stack's data, so each sandbox
    /// starts with an empty one, unless its entry is asked for.
    pub data_folders: Vec<Gap>,
    /// The steps and processes that the project's files suggest, and that the file lacks. They are
    /// no gaps: a sandbox starts without them.
    pub proposals: Vec<Proposal>,
    /// The entries that nothing in the Compose project uses.
    pub unused: Vec<Problem>,
    /// What no entry can mend, such as a file that is missing.
    pub warnings: Vec<Problem>,
    /// The ports that a sandbox moves and that tracked files name on loopback.
    pub tracked_addresses: Vec<TrackedAddress>,
    survey: Survey,
}

/// One need of a project, and the entry that meets it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// What is needed.
    pub kind: GapKind,
    /// The variable's name, or the path from the repository's root.
    pub name: String,
    /// The need, in words.
    pub message: String,
    /// The services that have it.
    pub services: Vec<String>,
    /// Where the Compose project asks for it.
    pub at: Location,
    /// What to add to `infra.toml`.
    pub entry: Entry,
    /// What will still stop a sandbox once that entry is added.
    #[serde(skip)]
    pub caveat: Option<Problem>,
}

/// What a [`Gap`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapKind {
    /// The Compose project is in a folder below the repository's root.
    ProjectDir,
    /// A variable has no default, and nothing in the project supplies it.
    Variable,
    /// A git-ignored file or folder is used, and a new worktree lacks it.
    File,
}

impl Review {
    /// The entry of every gap.
    pub fn suggested(&self) -> Vec<Entry> {
        self.gaps.iter().map(|gap| gap.entry.clone()).collect()
    }

    /// The checkout's `infra.toml` with `entries` added. Nothing is written yet.
    ///
    /// # Errors
    ///
    /// If an entry would make the file invalid, or the file is not UTF-8.
    pub fn draft(&self, entries: &[Entry]) -> Result<Draft> {
        self.draft_with(entries, &[])
    }

    /// The checkout's `infra.toml` with `entries` and `proposals` added, and the ports of those.
    ///
    /// # Errors
    ///
    /// As for [`draft`](Self::draft).
    pub fn draft_with(&self, entries: &[Entry], proposals: &[Proposal]) -> Result<Draft> {
        Draft::new(&self.survey, entries, proposals)
    }
}

/// Reviews the project of the worktree that `dir` is in.
pub(crate) fn review_project(host: &Host, dir: &Path) -> Result<Review> {
    let (survey, no_stack) = match Survey::in_repository(host, dir) {
        Err(error) if error.is_no_compose_file() => {
            (Survey::without_stack(host, dir)?, Some(error))
        }
        survey => (survey?, None),
    };
    let (proposals, app_warnings) = propose(host.env(), &survey)?;
    let mut warnings: Vec<_> = project_warnings(&survey).collect();
    if let Some(error) = no_stack {
        // The file may have them as comments.
        let has_commands = ["[[setup]]", "[processes"].map(|it| survey.config.text.contains(it));
        let has_work = !proposals.is_empty() || has_commands.contains(&true);
        if !has_work || survey.config.sandbox().project_dir.is_some() {
            return Err(error);
        }
        warnings.extend(compose_files_below(host.env(), &survey)?.first().map(|file| {
            Problem::new(format!("sandboxes get no services, as Compose does not find {file}"))
                .hint("to use it, run `berth init` in its folder")
        }));
    }

    let variables = variables::gaps(&survey, host.env());
    let files = files::Findings::of(host.env(), &survey)?;

    let mut gaps = Vec::from_iter(project_dir_gap(&survey));
    gaps.extend(variables);
    gaps.extend(files.copies);
    warnings.extend(files.warnings);
    warnings.extend(app_warnings);
    Ok(Review {
        config: survey.config.path.clone(),
        gaps,
        data_folders: files.data_folders,
        proposals,
        unused: unused::entries(&survey),
        warnings,
        tracked_addresses: tracked_addresses(host, &survey)?,
        survey,
    })
}

fn tracked_addresses(host: &Host, survey: &Survey) -> Result<Vec<TrackedAddress>> {
    let mut ports: BTreeSet<_> = port_needs(&survey.project, &survey.config).ports().collect();
    // In a sandbox's worktree, a variable of `ports` may hold the sandbox's own port.
    if let Ok(Some(slot)) = slot_of(host, &survey.checkout) {
        ports.extend(slot.record.ports.iter().map(|(original, _)| original));
    }
    tracked_addresses_in(host.env(), &survey.checkout, &ports, &survey.project.sources)
}

/// The gap for a project that is below the repository's root, if the config does not say so.
fn project_dir_gap(survey: &Survey) -> Option<Gap> {
    let dir = &survey.start_dir;
    if survey.config.sandbox().project_dir.is_some() || dir.as_os_str().is_empty() {
        return None;
    }
    Some(Gap {
        kind: GapKind::ProjectDir,
        name: dir.display().to_string(),
        message: format!("the project is in {}, not at the repository's root", dir.display()),
        services: Vec::new(),
        at: Location::new(survey.project.files.first()?, 1, 1),
        entry: Entry::project_dir(dir),
        caveat: None,
    })
}

/// What is wrong with the config and the Compose files themselves. Unset variables and missing
/// files are left out, since they are reported beside their gaps.
fn project_warnings(survey: &Survey) -> impl Iterator<Item = Problem> {
    let problems = survey.project.problems.iter().filter(|problem| match &problem.kind {
        ProblemKind::RequiredVariable { .. } | ProblemKind::MissingEnvFile { .. } => false,
        ProblemKind::InvalidValue { unset, .. } => {
            !unset.iter().any(|name| survey.configures(name))
        }
        _ => true,
    });
    let problems = problems.map(|problem| Problem::new(problem.kind.to_string()).at(&problem.at));
    survey.config.warnings().chain(problems)
}
