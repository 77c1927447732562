//! Templates of data: a sandbox that starts from one has what it would have made for itself.

mod first_start;
mod kills;
mod outputs;
mod outside_use;
mod steps;

use std::path::Path;

use serde_json::Value;

use crate::world::{Ran, Sandbox, TestEngine, World, write};

const COPIED: &str = "copied the data of a template";

/// The templates, as `berth template ls` has them.
fn templates(world: &World) -> Vec<Value> {
    serde_json::from_value(world.berth(&world.main, "template ls --json").ok().json()).unwrap()
}

/// Runs `berth new WORDS`, and returns the sandbox and whether it began from a template.
#[track_caller]
fn new(world: &World, words: &str) -> (Sandbox, bool) {
    made(world.berth(&world.main, &format!("new --json {words}")).output())
}

#[track_caller]
fn made(ran: Ran) -> (Sandbox, bool) {
    assert_eq!(ran.code, Some(0), "{ran:?}");
    (ran.json().into(), ran.stderr.contains(COPIED))
}

/// Whether the engine lacks templates of data. Each sandbox must then make its own.
fn lacks_templates(world: &World) -> bool {
    let is_lacking = !TestEngine::current().has_data_templates();
    if is_lacking {
        assert_eq!(["first", "second"].map(|name| new(world, name).1), [false; 2]);
        assert_eq!(templates(world), [Value::Null; 0]);
    }
    is_lacking
}

/// Makes a branch of `main` on which these files are committed.
fn branch_with(world: &World, name: &str, files: &[(&str, &str)]) {
    world.git(&world.main, &format!("switch -q -c {name}")).ok();
    for (path, text) in files {
        write(world.main.join(path), text);
    }
    world.commit(&world.main);
    world.git(&world.main, "switch -q main").ok();
}

/// What a shell line prints in a service.
#[track_caller]
fn sh(world: &World, dir: &Path, service: &str, line: &str) -> String {
    let run = world.berth(dir, &format!("exec {service} -- sh -ec")).arg(line);
    run.ok().stdout.trim().to_owned()
}

/// The answer of the service `db`, which is asked with the password that it is configured with.
#[track_caller]
fn sql(world: &World, sandbox: &Sandbox, query: &str) -> String {
    let psql = r#"PGPASSWORD="$POSTGRES_PASSWORD" psql -h db -U postgres -Atc"#;
    sh(world, &sandbox.dir, "db", &format!("{psql} \"{query}\""))
}
