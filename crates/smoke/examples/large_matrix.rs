//! Writes a sound matrix with a given number of commands, and times a check of it.
//!
//! `cargo run -p smoke --example large_matrix -- COMMANDS DIR`. The files stay in `DIR`, where
//! `berth smoke check` can be timed on them too. No call is made for each command, so the time is
//! the check's own and not a program's.
#![allow(clippy::print_stdout, reason = "a program, not the library")]

use std::fs;
use std::path::Path;
use std::time::Instant;

use smoke::{FILE_NAME, Host, Matrix, Smoke};

const HEAD: &str = r#"[program]
command = ["true"]
runs_in = "remote"
list = { exec = ["cat", "commands.txt"] }

[target]
guard = { exec = ["true"] }
"#;
const VERBS: [&str; 5] = ["add", "rm", "show", "edit", "purge"];

/// Five commands a group. Each group's resource needs the last one's, the worst case for cycles.
fn generate(groups: usize, dir: &Path) -> std::io::Result<()> {
    let lines = |line: &dyn Fn(usize) -> String| (0..groups).map(line).collect::<String>();
    let resources = lines(&|n| {
        let parent = n.checked_sub(1).map(|parent| format!("{{r{parent}}}")).unwrap_or_default();
        format!(
            "[resources.r{n}]\ncreate = ['g{n}.add', '{{name}}', '{parent}']\nid = '/id'\n\
             remove = ['g{n}.rm', '{{id}}']\n"
        )
    });
    let safe = lines(&|n| format!("'g{n}.show' = ['{{r{n}}}']\n"));
    let writes = lines(&|n| format!("'g{n}.edit' = {{ args = ['{{r{n}}}'], contains = 'ok' }}\n"));
    let dangerous = lines(&|n| format!("'g{n}.purge' = 'Erases all of them'\n"));
    let tables = format!("[safe]\n{safe}[write_sandbox]\n{writes}[dangerous]\n{dangerous}");
    let commands = lines(&|n| VERBS.map(|verb| format!("g{n}.{verb}\n")).concat());
    fs::create_dir_all(dir)?;
    fs::write(dir.join("commands.txt"), commands)?;
    fs::write(dir.join(FILE_NAME), [HEAD, &resources, &tables].concat())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [commands, dir] = args.as_slice() else {
        return Err("usage: large_matrix COMMANDS DIR".into());
    };
    generate(commands.parse::<usize>()? / VERBS.len(), dir.as_ref())?;

    let started = Instant::now();
    let matrix = Matrix::load(Path::new(dir).join(FILE_NAME))?;
    let report = Smoke::new(&matrix, &Host::new(dir)).check()?;
    println!("{:.1?}: {} findings, {:?}", started.elapsed(), report.findings.len(), report.counts);
    Ok(())
}
