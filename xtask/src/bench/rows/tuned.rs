//! `berth new` and `berth up` on the example as it is, against Compose with the health checks that
//! suit it best.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::bench::engine_api::EngineApi;
use crate::bench::measure::{time, time_command};
use crate::bench::plain_compose::{self, PlainStack, QuickChecks};
use crate::bench::{Fixture, Line, Options, engine, lower_bound};
use crate::interrupt;
use crate::process::Run;

const INTERVALS: [&str; 4] = ["250ms", "500ms", "1s", "2s"];
const START_INTERVALS: [&str; 4] = ["100ms", "250ms", "500ms", "1s"];

/// The seconds that one stack took for its first start, and for one after `stop`.
struct Starts {
    first: f64,
    again: f64,
}

pub(in crate::bench) fn measure(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let main = plain_compose::check_out_shop(fixture)?;
    let api = EngineApi::find()?;
    let candidates = if engine::has_start_interval()? {
        START_INTERVALS.map(QuickChecks::StartInterval)
    } else {
        INTERVALS.map(QuickChecks::Interval)
    };

    let mut ranked = Vec::new();
    for checks in candidates {
        if let Some(starts) = time_compose(fixture, &main, checks, "trial")? {
            ranked.push((starts.first, checks));
        }
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));

    // The fastest checks count, unless a start with them fails.
    'candidates: for (_, checks) in ranked {
        let (key, every) = checks.setting();
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        let mut floor = Vec::new();
        for run in 0..options.runs() {
            let name = format!("run{run}");
            let Some(starts) = time_compose(fixture, &main, checks, &name)? else {
                continue 'candidates;
            };
            theirs.push(starts);
            ours.push(time_berth(fixture, &main, &name)?);

            let bare = PlainStack::new(fixture, &main, &format!("floor-{name}-{every}"), None)?;
            floor.push(time(|| lower_bound::start(&api, &bare))?);
            bare.remove()?;
        }

        let other = format!("the same with `{key}: {every}`, its best");
        let first = |all: &[Starts]| Vec::from_iter(all.iter().map(|starts| starts.first));
        let again = |all: &[Starts]| Vec::from_iter(all.iter().map(|starts| starts.again));
        return Ok(vec![
            Line::time("`berth new`", &first(&ours)).against(&other, &first(&theirs)).at_most(0.80),
            Line::time("The floor of that", &floor).against(&other, &first(&theirs)),
            Line::time("`berth up` after `stop`", &again(&ours))
                .against(format!("`compose up --wait` with `{key}: {every}`"), &again(&theirs)),
        ]);
    }
    bail!("Compose did not start the example reliably with any quicker health checks")
}

fn time_berth(fixture: &Fixture, main: &Path, name: &str) -> Result<Starts> {
    let berth = |verb: &str| fixture.berth(main, &format!("{verb} --sandbox {name}"));
    let first = time(|| fixture.sandbox(main, &format!("{name} --no-template")))?;
    berth("stop").read()?;
    let again = time_command(berth("up"))?;
    berth("done").read()?;
    Ok(Starts { first, again })
}

/// What plain Compose takes with these health checks, or `None` if the stack failed.
///
/// A frequent check can pass on the temporary server that Postgres runs while it initialises. The
/// migration then finds no server, and those checks do not count.
fn time_compose(
    fixture: &Fixture,
    main: &Path,
    checks: QuickChecks,
    name: &str,
) -> Result<Option<Starts>> {
    let (key, every) = checks.setting();
    let plain = PlainStack::new(fixture, main, &format!("{name}-{every}"), Some(checks))?;
    let starts = time(|| plain.create()).and_then(|first| {
        plain.compose("stop").read()?;
        Ok(Starts { first, again: time_command(plain.compose("up --wait"))? })
    });
    ensure!(!interrupt::has_come(), "interrupted");
    let outcome = match &starts {
        Ok(starts) => format!("{:.2} s", starts.first),
        Err(error) => error.to_string().lines().last().unwrap_or_default().to_owned(),
    };
    eprintln!("  Compose with {key} {every}: {outcome}");
    plain.remove()?;
    Ok(starts.ok())
}
