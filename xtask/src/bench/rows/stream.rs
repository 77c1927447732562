//! A flood of output through `berth run`.

use std::io;

use anyhow::{Result, ensure};

use crate::bench::engine::SMALL_IMAGE;
use crate::bench::measure::{seconds, watch};
use crate::bench::{Line, Options, Scene};

const BYTES: u64 = 1_000_000_000;
const JOB: &str = "1 GB through `berth run`";

pub(in crate::bench) fn measure(scene: &Scene, options: &Options) -> Result<Vec<Line>> {
    let worktree = scene.sandbox(&scene.small_project("small")?, "stream")?;
    let run =
        |words: &str| scene.berth(&worktree, &format!("run --image {SMALL_IMAGE} -- {words}"));
    seconds(run("true"))?;

    let mut runs = Vec::new();
    for _ in 0..options.runs() {
        let watched = watch(run(&format!("head -c {BYTES} /dev/zero")), &mut io::sink())?;
        ensure!(watched.bytes == BYTES, "{} of {BYTES} bytes came through", watched.bytes);
        runs.push(watched);
    }
    let times: Vec<_> = runs.iter().map(|run| run.seconds).collect();
    Ok(vec![Line::time(JOB, &times), Line::memory(JOB, &runs, 50.0)])
}
