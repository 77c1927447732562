//! `new` with the example's set-up steps, with and without a template, and with no configuration.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::bench::engine_api::EngineApi;
use crate::bench::lower_bound::{self, Template};
use crate::bench::measure::{time, time_alternately, time_command};
use crate::bench::plain_compose::{self, PlainStack};
use crate::bench::wtenv::Wtenv;
use crate::bench::{Fixture, Line, Options};
use crate::example::{self, Steps, git};
use crate::process::Run;

const PLAIN_WAY: &str = "`git worktree add`, `compose up --wait`, the same steps";
const PLAIN_START: &str = "`git worktree add`, `compose up --wait`";
const FLOOR: &str = "The floor of that";
const INPUT_FILES: usize = 1000;
/// A step whose inputs are the files that [`add_inputs`] writes.
const MIGRATE_STEP: &str = r#"
[[setup]]
name = "migrate"
service = "api"
run = "true"
inputs = ["**/migrations/"]
"#;

/// The first `new` of a repository and the next, against the same work by hand and by wtenv.
pub(in crate::bench) fn with_steps(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let cached = plain_compose::check_out_shop(fixture)?;
    let wtenv = Wtenv::find(fixture)?;
    let (mut first, mut second) = (Vec::new(), Vec::new());
    let (mut by_hand, mut by_wtenv) = (Vec::new(), Vec::new());
    let (mut first_floor, mut second_floor) = (Vec::new(), Vec::new());
    let api = EngineApi::find()?;
    for run in 0..options.runs() {
        // Templates belong to a repository, so each run has one of its own.
        let main = fixture.path(&format!("steps{run}"));
        example::check_out(&main, Steps::Kept)?;
        for (name, times) in [("first", &mut first), ("second", &mut second)] {
            times.push(time(|| fixture.sandbox(&main, name))?);
            require_set_up(fixture, &main, name)?;
            fixture.berth(&main, &format!("done {name}")).read()?;
        }
        let template = stopped_sandbox(fixture, &main)?;
        second_floor.push(time_floor(fixture, &cached, &template, run)?);
        fixture.berth(&main, "done source").read()?;

        let bare = PlainStack::new(fixture, &cached, &format!("bare{run}"), None)?;
        first_floor.push(time(|| lower_bound::start_and_set_up(&api, &bare))?);
        bare.remove()?;

        let plain = PlainStack::new(fixture, &cached, &format!("steps{run}"), None)?;
        by_hand.push(time(|| plain.create().and_then(|()| plain.run_steps()))?);
        plain.remove()?;
        if let Some(wtenv) = &wtenv {
            by_wtenv.push(wtenv.time_new_worktree(&format!("wtenv{run}"))?);
        }
    }

    let from_template = || Line::time("`berth new`, from a template", &second);
    let against_wtenv = if wtenv.is_some() {
        from_template().against("wtenv, with the same steps", &by_wtenv).at_most(0.15)
    } else {
        Line::text("`berth new`, against wtenv", "wtenv is not installed".to_owned())
    };
    let making = Line::time("The first `berth new`, which makes the template", &first);
    Ok(vec![
        from_template().against(PLAIN_WAY, &by_hand).at_most(0.15),
        Line::time(FLOOR, &second_floor).against(PLAIN_WAY, &by_hand),
        against_wtenv,
        making.against(PLAIN_WAY, &by_hand).at_most(0.85),
        Line::time("The floor of that, saving nothing", &first_floor).against(PLAIN_WAY, &by_hand),
    ])
}

/// A project's second `new`, with no `infra.toml`.
pub(in crate::bench) fn unconfigured(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let main = plain_compose::check_out_shop(fixture)?;
    git(&main).args(["rm", "infra.toml"]).read()?;
    git(&main).args(["commit", "--message=Do without settings"]).read()?;
    fixture.sandbox(&main, "first")?;
    fixture.berth(&main, "done first").read()?;
    let template = stopped_sandbox(fixture, &main)?;

    let (mut ours, mut theirs, mut floor) = (Vec::new(), Vec::new(), Vec::new());
    for run in 0..options.runs() {
        let name = format!("run{run}");
        ours.push(time(|| fixture.sandbox(&main, &name))?);
        fixture.berth(&main, &format!("done {name}")).read()?;

        let plain = PlainStack::new(fixture, &main, &name, None)?;
        theirs.push(time(|| plain.create())?);
        plain.remove()?;
        floor.push(time_floor(fixture, &main, &template, run)?);
    }
    let line = Line::time("A project's second `berth new`, with no configuration", &ours);
    Ok(vec![
        line.against(PLAIN_START, &theirs).at_most(0.30),
        Line::time(FLOOR, &floor).against(PLAIN_START, &theirs),
    ])
}

/// Makes the sandbox `source` from berth's template and stops it, so that the floor copies the same.
fn stopped_sandbox(fixture: &Fixture, main: &Path) -> Result<Template> {
    let worktree = fixture.sandbox(main, "source")?;
    let status: Value = serde_json::from_str(&fixture.berth(&worktree, "status --json").read()?)?;
    let project = status["project"].as_str().context("the status names no project")?;
    fixture.berth(&worktree, "stop").read()?;
    let packages = Some(worktree.join("packages")).filter(|folder| folder.exists());
    Ok(Template { volume: format!("{project}_db-data"), packages })
}

/// The seconds in which a bare script starts a stack of `main` from `template`.
fn time_floor(fixture: &Fixture, main: &Path, template: &Template, run: usize) -> Result<f64> {
    let api = EngineApi::find()?;
    let bare = PlainStack::new(fixture, main, &format!("floor{run}"), None)?;
    let mut helper = String::new();
    let seconds = time(|| {
        helper = lower_bound::start_from(&api, &bare, template, &fixture.label())?;
        Ok(())
    })?;
    api.call(&format!("DELETE /containers/{helper}"), "")?;
    bare.remove()?;
    Ok(seconds)
}

/// `up` when every step is up to date, and one of them has many inputs.
pub(in crate::bench) fn idle(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let main = add_inputs(fixture)?;
    let worktree = fixture.sandbox(&main, "warm")?;
    let plain = PlainStack::new(fixture, &main, "warm", None)?;
    plain.create()?;

    let [ours, theirs] = time_alternately(
        options.runs(),
        [&|| time_command(fixture.berth(&worktree, "up")), &|| {
            time_command(plain.compose("up --wait"))
        }],
    )?;
    let line = Line::time("`berth up` with nothing to do, with 1,000 input files", &ours);
    Ok(vec![line.against("`compose up --wait`", &theirs).at_most(0.08)])
}

/// Checks the example out with its steps, and one more that has [`INPUT_FILES`] migrations.
fn add_inputs(fixture: &Fixture) -> Result<PathBuf> {
    let main = fixture.path("inputs");
    example::check_out(&main, Steps::Kept)?;
    for number in 0..INPUT_FILES {
        let folder = main.join(format!("apps/app{}/migrations", number / 50));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{number:04}.sql")), format!("-- {number}\n").repeat(200))?;
    }
    let settings = main.join("infra.toml");
    fs::write(&settings, fs::read_to_string(&settings)? + MIGRATE_STEP)?;
    git(&main).args(["add", "--all"]).read()?;
    git(&main).args(["commit", "--message=Add migrations"]).read()?;
    Ok(main)
}

/// Fails unless the sandbox has what the steps make, as a quick wrong result would be no result.
fn require_set_up(fixture: &Fixture, main: &Path, name: &str) -> Result<()> {
    let worktree = PathBuf::from(fixture.berth(main, &format!("path {name}")).read()?);
    let mut count = fixture.berth(&worktree, "exec db -- psql -U shop -Atc");
    let rows = count.arg("select count(*) from page_views").read()?;
    let mut find = std::process::Command::new("find");
    let files = find.arg(worktree.join("packages")).args(["-type", "f"]).read()?.lines().count();
    ensure!(
        (rows.as_str(), files) == ("600000", 20_000),
        "{name} has {rows} rows and {files} files"
    );
    Ok(())
}
