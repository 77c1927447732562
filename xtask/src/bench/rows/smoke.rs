//! What `berth smoke run` adds to each case, and how its time grows with the matrix.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::bench::measure::{time_alternately, time_command};
use crate::bench::{Fixture, Line, Options};

/// The seconds that berth may add to a case.
const ADDED_PER_CASE: f64 = 0.005;
const LOOP: &str = r#"n=0; while [ $((n += 1)) -le "$1" ]; do /bin/echo "c$n" word; done"#;

pub(in crate::bench) fn measure(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let few = options.cases.get();
    let many = few.saturating_mul(10);
    let worktree = fixture.sandbox(&fixture.small_project("small")?, "smoke")?;
    for cases in [few, many] {
        fs::write(worktree.join(format!("{cases}.toml")), matrix(cases))?;
    }

    let run = |cases| time_command(fixture.berth(&worktree, &format!("smoke run -f {cases}.toml")));
    let shell_loop = || {
        let mut shell = Command::new("sh");
        shell.args(["-c", LOOP, "sh", &few.to_string()]);
        time_command(shell)
    };
    let [small, plain, large] =
        time_alternately(options.runs(), [&|| run(few), &shell_loop, &|| run(many)])?;
    Ok(vec![
        Line::time(format!("`berth smoke run`, {few} cases"), &small)
            .against("A shell loop of the same calls", &plain)
            .adds_at_most(ADDED_PER_CASE * few as f64),
        Line::time(format!("`berth smoke run`, {many} cases"), &large)
            .against(format!("{few} cases"), &small)
            .at_most(11.0),
    ])
}

/// A matrix whose cases each make one call on the host. Half are writes, so the run includes the
/// sandbox's checkpoint and reset.
fn matrix(cases: usize) -> String {
    let entry = |n| format!("c{n} = {{ args = ['word'], contains = 'c{n} word' }}\n");
    let reads: String = (1..=cases / 2).map(entry).collect();
    let writes: String = (cases / 2 + 1..=cases).map(entry).collect();
    format!("program.command = ['/bin/echo']\n[safe]\n{reads}[write_sandbox]\n{writes}")
}
