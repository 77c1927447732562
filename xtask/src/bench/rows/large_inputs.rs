//! The commands that only read files, and how their time grows with their input.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::bench::engine::docker;
use crate::bench::measure::{time_alternately, time_command};
use crate::bench::{Fixture, Line, Options};
use crate::process::Run;
use crate::{example, workspace};

const SHARED_SETTINGS: &str = "\
x-usual: &usual
  restart: unless-stopped
  env_file: .env
  healthcheck: {test: [CMD, 'true'], interval: 5s}
";

pub(in crate::bench) fn detect(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let small = project(fixture, 100)?;
    let large = project(fixture, 1000)?;
    let config = || {
        let mut command = docker("compose config");
        command.current_dir(&small);
        command
    };
    let detect = |project: &Path| time_command(fixture.berth(project, "detect"));
    let [ours, theirs, larger] = time_alternately(
        options.quick_runs(),
        [&|| detect(&small), &|| time_command(config()), &|| detect(&large)],
    )?;
    Ok(vec![
        Line::time("`berth detect`, 100 services", &ours)
            .against("`compose config`", &theirs)
            .at_most(0.2),
        Line::time("`berth detect`, 1,000 services", &larger)
            .against("100 services", &ours)
            .about(10.0),
    ])
}

pub(in crate::bench) fn env_file(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let project = |addresses: usize| {
        let line = |n| format!("URL_{n}=http://localhost:8080/{n}\n");
        let env: String = (0..addresses).map(line).collect();
        let compose = "services: {web: {image: example/web, ports: ['8080:80'], env_file: .env}}";
        let files = [("compose.yaml", compose), (".env", &env), (".gitignore", ".env\n")];
        fixture.repository(&format!("addresses-{addresses}"), &files)
    };
    let time = |dir: &Path| {
        Ok(time_command(fixture.berth(dir, "new a --no-start"))?
            + time_command(fixture.berth(dir, "done a"))?)
    };

    let small = project(1000)?;
    let large = project(10_000)?;
    let [small, large] = time_alternately(options.runs(), [&|| time(&small), &|| time(&large)])?;
    let line = Line::time("`berth new` and `done`, 10,000 addresses in `.env`", &large);
    Ok(vec![line.against("1,000 addresses", &small).about(10.0)])
}

pub(in crate::bench) fn tracked_files(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let main = fixture.path("tracked");
    let code = "def handle(request):\n    return respond(request)\n".repeat(40);
    for n in 0..100_000 {
        let folder = main.join(format!("src/{}", n / 100));
        let address = if n % 1000 == 0 { "URL = 'http://localhost:8080'\n" } else { "" };
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{n}.py")), format!("{code}{address}"))?;
    }
    let compose = "services: {web: {image: example/web, ports: ['8080:80']}}";
    fixture.repository("tracked", &[("compose.yaml", compose)])?;
    let worktree = fixture.sandbox(&main, "a --no-start")?;

    let git = |words: &str| {
        let mut command = Command::new("git");
        command.args(words.split(' ')).current_dir(&worktree);
        time_command(command)
    };
    let berth = |words| time_command(fixture.berth(&worktree, words));
    let [status, git_status, init, grep] = time_alternately(
        options.runs(),
        [&|| berth("status"), &|| git("status"), &|| berth("init --check"), &|| {
            git("grep localhost")
        }],
    )?;
    Ok(vec![
        Line::time("`berth status`, 100,000 files", &status).against("`git status`", &git_status),
        Line::time("`berth init --check`, which reads them all", &init)
            .against("`git grep`", &grep),
    ])
}

/// Makes a project in which each service has an anchor, variables, a port, mounts and a dependency.
fn project(fixture: &Fixture, services: usize) -> Result<PathBuf> {
    let service = |n: usize| {
        let port = 10_000 + n;
        let needs = if n == 0 { String::new() } else { format!("s{}", (n - 1) / 2) };
        format!(
            "  s{n}:\n    <<: *usual\n    image: example/s{n}:${{TAG:-latest}}\n    \
             ports: ['${{PORT_{n}:-{port}}}:80']\n    \
             environment: {{TOKEN: '${{TOKEN:?}}', URL: 'http://localhost:{port}'}}\n    \
             volumes: ['./conf/s{n}.yaml:/etc/app.yaml:ro', './data/s{n}:/data']\n    \
             depends_on: [{needs}]\n"
        )
    };
    let compose =
        format!("{SHARED_SETTINGS}services:\n{}", (0..services).map(service).collect::<String>());
    let files =
        [("compose.yaml", &*compose), (".env", "TOKEN=x\n"), (".gitignore", ".env\ndata/\n")];
    fixture.repository(&format!("services-{services}"), &files)
}

pub(in crate::bench) fn smoke_check(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let small = matrix(fixture, 1000)?;
    let large = matrix(fixture, 10_000)?;
    let check = |folder: &Path| time_command(fixture.berth(folder, "smoke check"));
    let [small, large] =
        time_alternately(options.quick_runs(), [&|| check(&small), &|| check(&large)])?;
    let line = Line::time("`berth smoke check`, 10,000 entries", &large);
    Ok(vec![line.against("1,000 entries", &small).about(10.0)])
}

/// Makes a repository whose `smoke.toml` has this many entries.
fn matrix(fixture: &Fixture, entries: usize) -> Result<PathBuf> {
    let folder = fixture.path(&format!("matrix-{entries}"));
    let mut generate = workspace::cargo();
    generate.args(["run", "--locked", "--package=smoke", "--example=large_matrix", "--"]);
    generate.arg(entries.to_string()).arg(&folder).read()?;
    example::init_repository(&folder)?;
    Ok(folder)
}
