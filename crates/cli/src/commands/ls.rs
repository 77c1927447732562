use std::time::{Duration, UNIX_EPOCH};

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use indicatif::DecimalBytes;
use provision::upkeep::{Measures, Surveyed};
use provision::{PublishedPort, Scope, ServiceState, State, Status};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

const PLAIN_WIDTH: usize = 80;
const GAP: &str = "  ";
/// Enough for `http://localhost:12345 +2`.
const ONE_URL: usize = 25;
/// A branch is never cut shorter than this to make room.
const SHORTEST_BRANCH: usize = 20;
/// The container ports that a browser is most likely meant for, likeliest first.
const FRONT_PORTS: [u16; 7] = [443, 80, 3000, 5173, 4200, 8080, 8000];

/// List this repository's sandboxes
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  berth ls --all --memory")]
pub(crate) struct Args {
    /// List those of every repository
    #[arg(long)]
    all: bool,
    /// Count the files and commits that `berth done` would refuse to lose
    #[arg(long)]
    unsaved: bool,
    /// Show the memory that the containers use
    #[arg(long)]
    memory: bool,
    /// Measure the volumes, the data folders and what the containers have written
    #[arg(long)]
    disk: bool,
}

/// A heading, and a cell for each sandbox.
struct Column(Vec<String>);

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let scope = if self.all { Scope::All } else { Scope::Around(&context.dir) };
        let measures =
            Measures::default().unsaved(self.unsaved).memory(self.memory).disk(self.disk);
        context.report(&context.berth.survey(scope, measures).await?, |all| {
            if all.is_empty() {
                ui::say("no sandboxes; make one with `berth new BRANCH`");
                return Ok(());
            }
            ui::print(table(all, Term::stdout().size_checked().map(|(_, width)| width.into())))
        })
    }
}

impl Column {
    /// `None` if no sandbox has anything for it.
    fn of(
        all: &[Surveyed],
        name: &str,
        cell: impl Fn(&Surveyed) -> Option<String>,
    ) -> Option<Self> {
        let cells: Option<Vec<_>> = all.iter().map(cell).collect();
        Some(Self([name.to_owned()].into_iter().chain(cells?).collect()))
    }

    fn width(&self) -> usize {
        self.0.iter().map(|cell| measure_text_width(cell)).max().unwrap_or_default()
    }
}

/// One line a sandbox. The URLs get the room that is left. A terminal's width may shorten long
/// branches, but what goes to a pipe has them whole.
fn table(all: &[Surveyed], terminal: Option<usize>) -> String {
    let is_mixed = all.windows(2).any(|two| two[0].status.repository != two[1].status.repository);
    let columns = [
        Column::of(all, "BRANCH", |each| Some(branch(&each.status))),
        Column::of(all, "REPO", |each| is_mixed.then(|| repository(&each.status))),
        Column::of(all, "STATE", |each| Some(state(&each.status))),
        Column::of(all, "HEALTH", |each| Some(health(&each.status))),
        Column::of(all, "AGE", |each| Some(age(each.status.created))),
        Column::of(all, "UNSAVED", |each| Some(each.unsaved.as_ref()?.len().to_string())),
        Column::of(all, "MEMORY", |each| each.memory_bytes.map(size)),
        Column::of(all, "DISK", |each| each.disk_bytes.map(size)),
    ];
    let mut columns: Vec<_> = columns.into_iter().flatten().collect();
    let taken = |columns: &[Column]| columns.iter().map(|c| c.width() + GAP.len()).sum::<usize>();
    if let Some(width) = terminal {
        let excess = (taken(&columns) + ONE_URL).saturating_sub(width);
        let limit = columns[0].width().saturating_sub(excess).max(SHORTEST_BRANCH);
        for cell in columns[0].0.iter_mut().filter(|cell| measure_text_width(cell) > limit) {
            *cell = truncate_str(cell, limit, "…").into_owned();
        }
    }
    let room = terminal.unwrap_or(PLAIN_WIDTH).saturating_sub(taken(&columns));
    let is_measured = all.iter().any(|each| {
        each.unsaved.is_some() || each.memory_bytes.is_some() || each.disk_bytes.is_some()
    });
    if room >= ONE_URL || !is_measured {
        columns.extend(Column::of(all, "URL", |each| Some(urls(&each.status, room))));
    }

    let widths: Vec<_> = columns.iter().map(Column::width).collect();
    let line = |row: usize| {
        let pad = |(c, width): (&Column, &usize)| {
            pad_str(&c.0[row], *width, Alignment::Left, None).into_owned()
        };
        columns.iter().zip(&widths).map(pad).collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    (0..=all.len()).map(line).collect::<Vec<_>>().join("\n")
}

/// The name comes first, since commands go by it.
fn branch(status: &Status) -> String {
    match &status.branch {
        Some(branch) if branch != status.name.as_str() => format!("{} (on {branch})", status.name),
        _ => status.name.to_string(),
    }
}

fn repository(status: &Status) -> String {
    let names = status.repository.iter().rev().map(|name| name.to_string_lossy());
    let name = names.into_iter().find(|name| !name.starts_with('.')).unwrap_or_default();
    name.trim_end_matches(".git").to_owned()
}

fn state(status: &Status) -> String {
    let is_orphan = status.worktree_missing && status.state != State::Removing;
    if is_orphan { "no worktree".to_owned() } else { status.state.to_string() }
}

/// How many of the services are well.
fn health(status: &Status) -> String {
    if !matches!(status.state, State::Running | State::Degraded) {
        return "-".to_owned();
    }
    let well = status.services.iter().filter(|service| service.state <= ServiceState::Running);
    format!("{}/{}", well.count(), status.services.len())
}

/// The likeliest to be opened, as many as fit in `room` and at least one, and a count of the rest.
fn urls(status: &Status, room: usize) -> String {
    let is_wanted = |port: &&PublishedPort| status.services.iter().any(|s| s.name == port.service);
    let ranked = status.ports.iter().filter(is_wanted).filter_map(|port| {
        let (url, front) = (port.url()?, FRONT_PORTS.iter().position(|p| *p == port.target));
        Some((!url.starts_with("http"), front.unwrap_or(FRONT_PORTS.len()), url))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort();
    let mut urls: Vec<_> = ranked.into_iter().map(|(.., url)| url).collect();
    urls.dedup();
    let first = |count: usize| match urls.len() - count {
        0 => urls.join(" "),
        more => format!("{} +{more}", urls[..count].join(" ")),
    };
    let fitting = (2..=urls.len()).map(first).take_while(|text| text.len() <= room);
    fitting.last().unwrap_or_else(|| first(urls.len().min(1)))
}

fn size(bytes: u64) -> String {
    DecimalBytes(bytes).to_string()
}

/// How long ago a time in seconds since 1970 was.
pub(super) fn age(created: u64) -> String {
    let created = UNIX_EPOCH.checked_add(Duration::from_secs(created));
    roughly(created.and_then(|time| time.elapsed().ok()).unwrap_or_default())
}

/// In its largest unit alone.
pub(super) fn roughly(time: Duration) -> String {
    let units = [(24 * 60 * 60, 'd'), (60 * 60, 'h'), (60, 'm')];
    let (size, unit) =
        units.into_iter().find(|(size, _)| time.as_secs() >= *size).unwrap_or((1, 's'));
    format!("{}{unit}", time.as_secs() / size)
}
