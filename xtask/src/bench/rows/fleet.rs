//! Many small sandboxes on one engine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::bench::engine::{self, SMALL_IMAGE, docker};
use crate::bench::measure::{time, time_alternately, time_command};
use crate::bench::{Fixture, Line, Options};
use crate::parallel::in_parallel;
use crate::process::Run;

const REPOSITORIES: usize = 4;
/// How many sandboxes are made at a time where that is not what is measured.
pub(super) const AT_ONCE: usize = 4;

/// `berth ls` with many sandboxes running.
pub(in crate::bench) fn list(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let count = options.sandboxes_or(50);
    let main = fixture.small_project("small")?;
    for batch in names(count).chunks(AT_ONCE) {
        create_at_once(fixture, &main, batch)?;
    }
    running_projects(fixture, count)?;

    let [ours, theirs] = time_alternately(
        options.quick_runs(),
        [&|| time_command(fixture.berth(&main, "ls")), &|| time_command(docker("compose ls"))],
    )?;
    let line = Line::time(format!("`berth ls`, {count} sandboxes"), &ours);
    Ok(vec![line.against("`compose ls`", &theirs).at_most(1.0)])
}

/// Makes one sandbox after another in several repositories, and times an early start and the last.
/// A bare container is timed at the same two points, to tell the engine's slowing from berth's.
pub(in crate::bench) fn grow(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let count = options.sandboxes_or(100);
    let before = engine::objects(None)?;
    let mains = (0..REPOSITORIES).map(|n| fixture.small_project(&format!("small{n}")));
    let mains: Vec<PathBuf> = mains.collect::<Result<_>>()?;
    let early = count.div_ceil(10);

    let mut first = Starts::default();
    let mut last = Starts::default();
    for (index, name) in names(count).into_iter().enumerate() {
        let main = &mains[index % REPOSITORIES];
        if index + 1 == early {
            first = Starts::sample(fixture, main, options.runs())?;
        }
        if index + 1 == count {
            last = Starts::sample(fixture, main, options.runs())?;
        }
        time(|| fixture.sandbox(main, &name))?;
    }

    let line = |what: &str, late: &[f64], soon: &[f64]| {
        Line::time(format!("{what}, number {count}"), late).against(format!("number {early}"), soon)
    };
    Ok(vec![
        line("`berth new`, small project", &last.sandbox, &first.sandbox).about(1.0),
        line("A bare container", &last.bare, &first.bare),
        remove_all(fixture, count, &before)?,
    ])
}

/// Many `berth new` at the same moment in one repository.
pub(in crate::bench) fn burst(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let count = options.sandboxes_or(20);
    let before = engine::objects(None)?;
    let main = fixture.small_project("small")?;
    let taken = time(|| create_at_once(fixture, &main, &names(count)))?;
    let line = Line::time(format!("{count} `berth new` at once, until all are ready"), &[taken]);
    Ok(vec![line, remove_all(fixture, count, &before)?])
}

/// The seconds that one more sandbox, and one more bare container, take to start.
#[derive(Default)]
struct Starts {
    sandbox: Vec<f64>,
    bare: Vec<f64>,
}

impl Starts {
    fn sample(fixture: &Fixture, main: &Path, runs: usize) -> Result<Self> {
        let label = fixture.label();
        let name = fixture.unique_name("bare");
        let bare = format!("run -d --init --name {name} --label {label} {SMALL_IMAGE} sleep 600");

        let mut starts = Self::default();
        for _ in 0..runs {
            starts.sandbox.push(time(|| fixture.sandbox(main, "sample"))?);
            fixture.berth(main, "done sample").read()?;
            starts.bare.push(time_command(docker(&bare))?);
            docker("rm --force").arg(&name).read()?;
        }
        Ok(starts)
    }
}

pub(super) fn names(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("s{number}")).collect()
}

pub(super) fn create_at_once(fixture: &Fixture, main: &Path, names: &[String]) -> Result<()> {
    in_parallel(names, |name| time(|| fixture.sandbox(main, name)).map(drop))
}

/// The Compose projects of the fixture's sandboxes. Fails unless `count` run on ports of their own.
fn running_projects(fixture: &Fixture, count: usize) -> Result<Vec<String>> {
    let listed = fixture.berth(&fixture.path("."), "ls --all --json").read()?;
    let listed: Vec<Value> = serde_json::from_str(&listed)?;
    let up = listed.iter().filter(|sandbox| sandbox["state"] == "running");
    let ports: BTreeSet<_> = up.filter_map(|one| one["ports"][0]["published"].as_u64()).collect();
    ensure!(ports.len() == count, "{} of {count} run on a port of their own", ports.len());
    Ok(listed.iter().filter_map(|one| one["project"].as_str().map(str::to_owned)).collect())
}

/// Removes every sandbox with `berth done`, and compares the engine's objects with `before`.
fn remove_all(fixture: &Fixture, count: usize, before: &BTreeSet<String>) -> Result<Line> {
    for project in running_projects(fixture, count)? {
        time_command(fixture.berth(&fixture.path("."), &format!("done {project}")))?;
    }
    for label in fixture.labels() {
        let left = engine::objects(Some(&label))?;
        ensure!(left.is_empty(), "`berth done` left these on the engine: {left:?}");
    }

    let state = match engine::objects(None)?.symmetric_difference(before).count() {
        0 => "as it was".to_owned(),
        changed => format!("nothing of theirs is left, but {changed} other objects came or went"),
    };
    Ok(Line::text(format!("The engine after those {count} are done"), state))
}
