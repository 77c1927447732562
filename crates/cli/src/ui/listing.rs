//! The table of `berth ls`.

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use provision::MeasuredStatus;
use provision::{PublishedPort, ServiceState, SetupState, SetupStatus, State, Status};

use super::units::{age, size};
use super::{COLUMN_GAP, PLAIN_WIDTH};

/// The width that is kept for the URL column: enough for `http://localhost:12345 +2`.
const URL_WIDTH: usize = 25;
/// A branch is never cut shorter than this to make room.
const MIN_BRANCH_WIDTH: usize = 20;

/// One column of the table.
struct Column {
    /// The heading, and then a cell for each sandbox.
    cells: Vec<String>,
}

impl Column {
    /// Returns `None` unless `cell` has a value for every sandbox.
    fn of(
        all: &[MeasuredStatus],
        heading: &str,
        cell: &dyn Fn(&MeasuredStatus) -> Option<String>,
    ) -> Option<Self> {
        let mut cells = vec![heading.to_owned()];
        for sandbox in all {
            cells.push(cell(sandbox)?);
        }
        Some(Self { cells })
    }

    fn width(&self) -> usize {
        self.cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or_default()
    }

    fn width_with_gap(&self) -> usize {
        self.width() + usize::from(COLUMN_GAP)
    }

    fn truncate(&mut self, width: usize) {
        for cell in self.cells.iter_mut().filter(|cell| measure_text_width(cell) > width) {
            *cell = truncate_str(cell, width, "…").into_owned();
        }
    }
}

/// The table, with one line for each sandbox. The URLs get the room that is left. Long branch names
/// may be shortened for a terminal, but never for a pipe.
pub(crate) fn table(all: &[MeasuredStatus]) -> String {
    let terminal_width = super::width(&Term::stdout());
    let mut columns = columns_before_urls(all);

    if let Some(width) = terminal_width {
        let excess = (total_width(&columns) + URL_WIDTH).saturating_sub(width);
        let branches = &mut columns[0];
        branches.truncate(branches.width().saturating_sub(excess).max(MIN_BRANCH_WIDTH));
    }

    let room = terminal_width.unwrap_or(PLAIN_WIDTH.into()).saturating_sub(total_width(&columns));
    let is_measured = all.iter().any(|each| {
        each.unsaved.is_some() || each.memory_bytes.is_some() || each.disk_bytes.is_some()
    });
    if room >= URL_WIDTH || !is_measured {
        columns.extend(Column::of(all, "URL", &|each| Some(urls(&each.status, room))));
    }

    let mut lines = vec![String::new(); all.len() + 1];
    for column in &columns {
        let width = column.width_with_gap();
        for (line, cell) in lines.iter_mut().zip(&column.cells) {
            line.push_str(&pad_str(cell, width, Alignment::Left, None));
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

fn columns_before_urls(all: &[MeasuredStatus]) -> Vec<Column> {
    let has_several_repositories =
        all.windows(2).any(|pair| pair[0].status.repository != pair[1].status.repository);
    let lacks_a_step = all.iter().any(|each| worst_step(&each.status).is_some());
    let has_other_engine = all.iter().any(|each| each.status.engine.is_some());
    let columns = [
        Column::of(all, "BRANCH", &|each| Some(branch(&each.status))),
        Column::of(all, "REPO", &|each| has_several_repositories.then(|| repository(&each.status))),
        Column::of(all, "STATE", &|each| Some(state(&each.status))),
        Column::of(all, "ENGINE", &|each| {
            has_other_engine.then(|| each.status.engine.clone().unwrap_or("-".to_owned()))
        }),
        Column::of(all, "HEALTH", &|each| Some(health(&each.status))),
        Column::of(all, "SETUP", &|each| lacks_a_step.then(|| setup(&each.status))),
        Column::of(all, "AGE", &|each| Some(age(each.status.created))),
        Column::of(all, "UNSAVED", &|each| Some(each.unsaved.as_ref()?.len().to_string())),
        Column::of(all, "IGNORED", &|each| Some(each.ignored.as_ref()?.len().to_string())),
        measured(all, "MEMORY", |each| each.memory_bytes),
        measured(all, "DISK", |each| each.disk_bytes),
    ];
    columns.into_iter().flatten().collect()
}

/// A column of sizes, if any was measured. A sandbox whose engine did not answer has none.
fn measured(
    all: &[MeasuredStatus],
    heading: &str,
    bytes: fn(&MeasuredStatus) -> Option<u64>,
) -> Option<Column> {
    all.iter().find_map(bytes)?;
    Column::of(all, heading, &|each| Some(bytes(each).map_or("?".to_owned(), size)))
}

fn total_width(columns: &[Column]) -> usize {
    columns.iter().map(Column::width_with_gap).sum()
}

/// The sandbox's name, which is what commands take, and its branch if that differs.
fn branch(status: &Status) -> String {
    match &status.branch {
        Some(branch) if branch != status.name.as_str() => format!("{} (on {branch})", status.name),
        _ => status.name.to_string(),
    }
}

/// The repository's name: the last part of its path that is not hidden, without `.git`.
fn repository(status: &Status) -> String {
    let mut names = status.repository.iter().rev().map(|name| name.to_string_lossy());
    let name = names.find(|name| !name.starts_with('.')).unwrap_or_default();
    name.trim_end_matches(".git").to_owned()
}

fn state(status: &Status) -> String {
    let can_be_woken = status.serve_port.is_some() || status.focus.is_some();
    let state = match status.state {
        state if status.worktree_missing && state != State::Removing => "no worktree".to_owned(),
        _ if status.parked && can_be_woken => "parked".to_owned(),
        state => state.to_string(),
    };
    if status.focus.is_some() { format!("{state} (focus)") } else { state }
}

/// How many of the services are healthy or running, out of all.
fn health(status: &Status) -> String {
    if !matches!(status.state, State::Running | State::Degraded) {
        return "-".to_owned();
    }
    let is_well = |state| state <= ServiceState::Running && state != ServiceState::Stopped;
    let well = status.services.iter().filter(|service| is_well(service.state));
    format!("{}/{}", well.count(), status.services.len())
}

/// The step that most needs attention, if any does.
fn worst_step(status: &Status) -> Option<&SetupStatus> {
    let lacking = status.steps.iter().filter(|step| step.state > SetupState::Skipped);
    lacking.rev().max_by_key(|step| step.state)
}

fn setup(status: &Status) -> String {
    worst_step(status).map_or("-".to_owned(), |step| format!("{} {}", step.name, step.state))
}

/// As many URLs as fit in `room`, but at least one, and a count of the rest.
fn urls(status: &Status, room: usize) -> String {
    let urls = ranked_urls(status);
    let first = |count: usize| match urls.len() - count {
        0 => urls.join(" "),
        more => format!("{} +{more}", urls[..count].join(" ")),
    };
    let fitting = (2..=urls.len()).map(first).take_while(|text| text.len() <= room);
    fitting.last().unwrap_or_else(|| first(urls.len().min(1)))
}

/// The URLs of the sandbox's services, with those that are likeliest to be opened first.
fn ranked_urls(status: &Status) -> Vec<String> {
    let is_listed =
        |port: &&PublishedPort| status.services.iter().any(|service| service.name == port.service);
    let mut ranked = Vec::new();
    for port in status.ports.iter().filter(is_listed) {
        let Some(url) = status.named_url(port).or_else(|| port.url()) else { continue };
        let is_not_http = !url.starts_with("http");
        ranked.push((is_not_http, port.web_rank(), url));
    }
    ranked.sort();

    let mut urls: Vec<_> = ranked.into_iter().map(|(.., url)| url).collect();
    urls.dedup();
    urls
}
