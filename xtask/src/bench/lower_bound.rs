//! The example's jobs through the Engine API alone. They take only the engine's and the services'
//! own time, so no tool can be faster. The table calls this the floor.

use std::io::{BufRead, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use super::engine_api::EngineApi;
use super::plain_compose::PlainStack;
use crate::process::Run;

const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(60);

/// Runs `true` in the stack's `api` service, and reads its exit code.
pub(super) fn exec(api: &EngineApi, plain: &PlainStack) -> Result<()> {
    let create = format!("POST /containers/{}/exec", plain.container("api"));
    let created = api.call(&create, r#"{"Cmd": ["true"], "AttachStdout": true}"#)?;
    let id = created["Id"].as_str().context("the engine made no exec")?;
    api.call(&format!("POST /exec/{id}/start"), "{}")?;
    ensure!(api.call(&format!("GET /exec/{id}/json"), "")?["ExitCode"] == 0, "`true` failed");
    Ok(())
}

/// What an earlier stack has made, and a later one copies.
pub(super) struct Template {
    /// The volume of a database that has been shut down.
    pub(super) volume: String,
    /// The folder of packages, if the steps have run.
    pub(super) packages: Option<PathBuf>,
}

/// Adds the worktree, has Compose create the stack, and starts it.
pub(super) fn start(api: &EngineApi, plain: &PlainStack) -> Result<()> {
    plain.add_worktree()?;
    plain.compose("create").read()?;
    start_services(api, plain)
}

/// Does what [`start`] does while the packages are installed, and then seeds. It saves nothing.
pub(super) fn start_and_set_up(api: &EngineApi, plain: &PlainStack) -> Result<()> {
    plain.add_worktree()?;
    let stack = || plain.compose("create").read().and_then(|_| start_services(api, plain));
    side_by_side(|| plain.install(), stack)?;
    plain.seed()
}

/// Does what [`start`] does on a copy of `template`. The data is copied from the first moment, as
/// the image has no files there, and the packages until the last. It returns the helper's id.
pub(super) fn start_from(
    api: &EngineApi,
    plain: &PlainStack,
    template: &Template,
    label: &str,
) -> Result<String> {
    let (key, value) = label.split_once('=').context("the label has no value")?;
    let labels = json!({ key: value });
    let volume = json!({ "Name": plain.volume(), "Labels": labels });
    api.call("POST /volumes/create", &volume.to_string())?;
    let helper = json!({
        "Image": "berth-example/base",
        "Cmd": ["cp", "-a", "/from/.", "/to"],
        "Labels": labels,
        "HostConfig": {
            "Binds": [format!("{}:/from:ro", template.volume), format!("{}:/to", plain.volume())],
            "NetworkMode": "none",
        },
    });
    let mut helper_id = String::new();
    let copy_data = || {
        let created = api.call("POST /containers/create", &helper.to_string())?;
        let id = created["Id"].as_str().context("the engine made no container")?;
        api.call(&format!("POST /containers/{id}/start"), "")?;
        let ended = api.call(&format!("POST /containers/{id}/wait"), "")?;
        ensure!(ended["StatusCode"] == 0, "the copy failed");
        id.clone_into(&mut helper_id);
        Ok(())
    };
    let create = || plain.add_worktree().and_then(|()| plain.compose("create").read().map(drop));
    side_by_side(copy_data, create)?;

    let copy_packages = || match &template.packages {
        Some(folder) => {
            Command::new("cp").arg("-a").arg(folder).arg(plain.worktree()).read().map(drop)
        }
        None => Ok(()),
    };
    side_by_side(copy_packages, || start_services(api, plain))?;
    Ok(helper_id)
}

fn side_by_side(
    one: impl FnOnce() -> Result<()> + Send,
    other: impl FnOnce() -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let one = scope.spawn(one);
        other().and(one.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}

/// Starts the containers with knowledge that no general tool has: it runs no health check, and
/// reads from the database's log when that is ready.
fn start_services(api: &EngineApi, plain: &PlainStack) -> Result<()> {
    let url =
        |service: &str, action: &str| format!("/containers/{}/{action}", plain.container(service));
    let start = |service: &str| api.call(&format!("POST {}", url(service, "start")), "");
    side_by_side(|| start("cache").map(drop), || start("db").map(drop))?;

    let log = api.open(&format!("GET {}", url("db", "logs?follow=1&stderr=1")), "")?;
    let lines = log.split(b'\n').map_while(Result::ok);
    let mut lines = lines.map(|line| String::from_utf8_lossy(&line).into_owned());
    for expected in ["listening on IPv4", "ready to accept connections"] {
        ensure!(lines.any(|line| line.contains(expected)), "the database never said `{expected}`");
    }

    start("migrate")?;
    let ended = api.call(&format!("POST {}", url("migrate", "wait")), "")?;
    ensure!(ended["StatusCode"] == 0, "the migration failed");
    start("api")?;
    start("web")?;

    for (service, port, path) in [("api", "8000/tcp", "/health"), ("web", "8080/tcp", "/")] {
        let container = api.call(&format!("GET {}", url(service, "json")), "")?;
        let published = container["NetworkSettings"]["Ports"][port][0]["HostPort"].as_str();
        wait_for_http(published.context("a port is not published")?.parse()?, path)?;
    }
    Ok(())
}

/// Waits until a request for `path` at this port of the host gives status 200.
fn wait_for_http(port: u16, path: &str) -> Result<()> {
    let get = || {
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        io::read_to_string(stream)
    };
    let started = Instant::now();
    while started.elapsed() < TIMEOUT {
        if get().is_ok_and(|answer| answer.split(' ').nth(1) == Some("200")) {
            return Ok(());
        }
        thread::sleep(RETRY_INTERVAL);
    }
    bail!("port {port} never answered {path}")
}
