//! `cargo xtask bench`: times berth and plain Docker Compose alternately, in one run.
//!
//! Each file under `rows` measures in a [`Fixture`] of its own, and returns [`Line`]s of the table.

mod chromium;
mod engine;
mod engine_api;
mod fixture;
mod lower_bound;
mod measure;
mod pgbench;
mod plain_compose;
mod rows;
mod table;
mod wtenv;

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use signal_hook::consts::{SIGINT, SIGTERM};

use self::fixture::Fixture;
pub(crate) use self::rows::shell::connect;
use self::table::Line;
use crate::berth::Berth;
use crate::engines::{Engine, TestHost};
use crate::interrupt;
use crate::process::Run;

/// A job of milliseconds is run this many times for each run of a slow one.
const QUICK_RUNS_PER_SLOW_RUN: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo xtask bench new done --runs 7")]
pub(crate) struct Options {
    /// The rows to measure [default: all but copy-large, fleet, burst and parked]
    #[arg(value_name = "ROW")]
    rows: Vec<Row>,
    /// How often each slow job is timed; a quick one is timed five times as often
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZeroUsize,
    /// Measure this program instead of building a release
    #[arg(long, value_name = "PATH")]
    berth: Option<PathBuf>,
    /// Measure on an engine of its own, which is removed afterwards. This needs root
    #[arg(long, value_name = "NAME")]
    engine: Option<Engine>,
    /// How many sandboxes there are [default: 50 for ls, 100 for fleet, 20 for burst, 200 for parked]
    #[arg(long, value_name = "N")]
    sandboxes: Option<NonZeroUsize>,
    /// How much data copy copies; copy-large copies ten times as much
    #[arg(long, value_name = "N", default_value_t = 500)]
    megabytes: u32,
    /// How many cases smoke runs; it then runs ten times as many
    #[arg(long, value_name = "N", default_value = "1000")]
    cases: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Row {
    /// `berth new`, against `git worktree add` and `compose up --wait`
    New,
    /// The same, against Compose with its best health interval, and the floor of both
    Tuned,
    /// `berth new` with the example's set-up steps: the first, and the next from its template
    Template,
    /// A project's second `berth new`, with no configuration
    Second,
    /// `berth up` with nothing to do, where a step has 1,000 input files
    Inputs,
    /// `berth up` after `stop`
    Restart,
    /// `berth done`
    Done,
    /// `berth up` with nothing to do
    Idle,
    /// `berth exec`, `berth run` on a warm container, and the floor of both
    Exec,
    /// `berth ls` with many sandboxes
    Ls,
    /// berth's own share of `new`, and its peak memory
    Share,
    /// `berth detect` on 100 services, and on 1,000
    Detect,
    /// `berth new` and `done` with 1,000 addresses in `.env`, and with 10,000
    Env,
    /// The search for addresses in 100,000 tracked files
    Tracked,
    /// 1 GB of output through `berth run`
    Stream,
    /// What `berth shell` adds to a command, to a connection and to pgbench
    Shell,
    /// pgbench through the relay, against the service itself, and the relay's idle memory
    Relay,
    /// A tunnel, a download and 200 at once through an agent's proxy
    Egress,
    /// Requests through `berth serve`, against Traefik, which it installs with micromamba
    Serve,
    /// A request that wakes a parked sandbox, against `berth up`
    Wake,
    /// `berth snapshot save`, against `cp -a` in a container
    Copy,
    /// `berth smoke check` on 1,000 entries, and on 10,000
    SmokeCheck,
    /// `berth smoke run` against a shell loop of its calls, and then with ten times the cases
    Smoke,
    /// As copy, and then with ten times the data
    CopyLarge,
    /// Many small sandboxes: the start of the last, against that of the one a tenth of the way
    Fleet,
    /// Many `berth new` at the same moment
    Burst,
    /// `berth serve` with many parked sandboxes: its memory, its processor time, and its page in `chromium`
    Parked,
}

type Measure = fn(&Fixture, &Options) -> Result<Vec<Line>>;

/// Rows that need the same stacks are measured together.
const GROUPS: [(&[Row], Measure); 23] = [
    (&[Row::New, Row::Restart, Row::Done], rows::life_cycle::measure),
    (&[Row::Tuned], rows::tuned::measure),
    (&[Row::Template], rows::templates::with_steps),
    (&[Row::Second], rows::templates::unconfigured),
    (&[Row::Inputs], rows::templates::idle),
    (&[Row::Idle, Row::Exec], rows::running_stack::measure),
    (&[Row::Ls], rows::fleet::list),
    (&[Row::Share], rows::overhead::measure),
    (&[Row::Detect], rows::large_inputs::detect),
    (&[Row::Env], rows::large_inputs::env_file),
    (&[Row::Tracked], rows::large_inputs::tracked_files),
    (&[Row::Stream], rows::stream::measure),
    (&[Row::Shell], rows::shell::measure),
    (&[Row::Relay], rows::relay::measure),
    (&[Row::Egress], rows::egress::measure),
    (&[Row::Serve], rows::serve::proxy),
    (&[Row::Wake], rows::serve::wake),
    (&[Row::Copy, Row::CopyLarge], rows::copy::measure),
    (&[Row::SmokeCheck], rows::large_inputs::smoke_check),
    (&[Row::Smoke], rows::smoke::measure),
    (&[Row::Fleet], rows::fleet::grow),
    (&[Row::Burst], rows::fleet::burst),
    (&[Row::Parked], rows::serve::parked),
];

impl Options {
    fn wants(&self, row: Row) -> bool {
        if self.rows.is_empty() {
            ![Row::CopyLarge, Row::Fleet, Row::Burst, Row::Parked].contains(&row)
        } else {
            self.rows.contains(&row)
        }
    }

    fn runs(&self) -> usize {
        self.runs.get()
    }

    fn quick_runs(&self) -> usize {
        self.runs().saturating_mul(QUICK_RUNS_PER_SLOW_RUN)
    }

    fn sandboxes_or(&self, default: usize) -> usize {
        self.sandboxes.map_or(default, NonZeroUsize::get)
    }
}

/// Measures the rows, and prints the table. A missed target is a result: only a row that cannot be
/// measured is a failure.
pub(crate) fn run(options: &Options) -> Result<()> {
    let berth = match &options.berth {
        Some(path) => Berth::at(path)?,
        None => Berth::build_release()?,
    };
    if let Some(engine) = options.engine.filter(|_| !TestHost::is_here()) {
        // The same command again, on the engine's host and with the program that is built by now.
        let host = TestHost::start(engine)?;
        let mut again = host.command(env::current_exe()?);
        again.args(env::args_os().skip(1));
        if options.berth.is_none() {
            again.arg("--berth").arg(berth.path());
        }
        return again.run();
    }
    let machine = engine::describe()?;
    interrupt::catch(&[SIGINT, SIGTERM])?;

    let mut lines = Vec::new();
    let mut failed = Vec::new();
    for (rows, measure) in GROUPS {
        let wanted = rows.iter().filter(|row| options.wants(**row));
        let names = wanted.filter_map(|row| Some(row.to_possible_value()?.get_name().to_owned()));
        let names = names.collect::<Vec<_>>().join(", ");
        if names.is_empty() || interrupt::has_come() {
            continue;
        }

        eprintln!("Measuring {names}");
        let started = Instant::now();
        match Fixture::run(&berth, |fixture| measure(fixture, options)) {
            Ok(measured) => lines.extend(measured),
            Err(error) => {
                eprintln!("  {error:#}");
                failed.push(names);
            }
        }
        eprintln!("  took {:.0?}", started.elapsed());
    }

    println!("{}\n{machine} Each figure is a median, with its range.", table::markdown(&lines));
    ensure!(!interrupt::has_come(), "interrupted");
    ensure!(failed.is_empty(), "could not measure {}", failed.join(", "));
    Ok(())
}
