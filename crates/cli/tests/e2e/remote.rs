//! Several engines, and engines that are far away.

mod far_engine;
mod files;
mod own_engine;
mod ports;
mod ssh;
mod tls;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use crate::world::{Run, World};

/// A web server with a volume, and no mount of the worktree.
const COMPOSE: &str = "\
services:
  web:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sh -c 'echo hello >/data/index.html; exec httpd -f -p 80 -h /data'
    ports: ['8080:80']
    volumes: ['data:/data']
volumes: {data: {}}
";

fn world() -> World {
    World::new(&[("compose.yaml", COMPOSE)])
}

/// `run` with `variables` in place of those that select the tests' own engine.
fn selecting(mut run: Run, variables: &[(&str, String)]) -> Run {
    run.command.env_remove("DOCKER_HOST").env_remove("DOCKER_CONTEXT").envs(variables.to_vec());
    run
}

/// The answer to a request for `path` on this machine's `port`, if anything listens there.
fn get(port: u16, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect(("localhost", port)).ok()?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    stream.shutdown(Shutdown::Write).ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    Some(answer.split_once("\r\n\r\n")?.1.to_owned())
}
