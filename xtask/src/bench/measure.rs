//! Measures the time and memory that programs take.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use crate::interrupt;
use crate::process::{self, Run};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// How many seconds `job` takes.
pub(super) fn time<T>(job: impl FnOnce() -> Result<T>) -> Result<f64> {
    ensure!(!interrupt::has_come(), "interrupted");
    let started = Instant::now();
    job()?;
    Ok(started.elapsed().as_secs_f64())
}

/// How many seconds a command takes to succeed.
pub(super) fn time_command(mut command: Command) -> Result<f64> {
    time(|| command.read())
}

/// Runs the jobs one after another, `runs` times over, and returns each one's times in seconds.
/// An extra first round fills the caches and does not count.
pub(super) fn time_alternately<const N: usize>(
    runs: usize,
    jobs: [&dyn Fn() -> Result<f64>; N],
) -> Result<[Vec<f64>; N]> {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=runs {
        for (job, times) in jobs.iter().zip(&mut times) {
            let taken = job()?;
            if round > 0 {
                times.push(taken);
            }
        }
    }
    Ok(times)
}

/// The time, memory and output of one run of a program.
pub(super) struct Usage {
    pub(super) seconds: f64,
    /// The peak memory of its own process. `None` where there is no `/proc`.
    pub(super) megabytes: Option<f64>,
    /// How much it wrote to standard output.
    pub(super) bytes: u64,
}

/// Runs a command to success, and measures it. Its standard output goes to `output`.
///
/// The peak that the system reports at the end would be that of Compose, berth's child. So the
/// process's own high-water mark is read while it runs.
pub(super) fn measure_usage(mut command: Command, output: &mut impl Write) -> Result<Usage> {
    let errors = tempfile::NamedTempFile::new()?;
    command.stdout(Stdio::piped()).stderr(errors.reopen()?);
    ensure!(!interrupt::has_come(), "interrupted");

    let started = Instant::now();
    let mut child = command.spawn()?;
    let id = child.id();
    let ended = AtomicBool::new(false);
    let mut stdout = child.stdout.take().context("no pipe was made")?;

    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = None;
            while !ended.load(Ordering::Relaxed) {
                peak = peak_megabytes(id).or(peak);
                thread::sleep(POLL_INTERVAL);
            }
            peak
        });

        let bytes = io::copy(&mut stdout, output);
        let status = child.wait();
        let seconds = started.elapsed().as_secs_f64();
        ended.store(true, Ordering::Relaxed);

        let status = status?;
        let stderr = fs::read_to_string(&errors)?;
        ensure!(
            status.success(),
            "`{}` failed ({status}):\n{stderr}",
            process::command_line(&command)
        );
        Ok(Usage { seconds, megabytes: watcher.join().ok().flatten(), bytes: bytes? })
    })
}

pub(super) fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
