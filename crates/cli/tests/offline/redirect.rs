//! `berth shell` and `exec --host`: the original ports lead to the sandbox. Servers in the test's
//! own process stand where the stacks' published ports would be.
#![cfg(target_os = "linux")]

mod connections;
mod processes;
mod smoke_help;
mod unsupported;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command};
use std::sync::LazyLock;
use std::thread;

use crate::world::{Run, Sandbox, World};

/// The port of the project's dev server, on which nothing listens.
const DEV_PORT: u16 = 3917;

/// The program of `redirect/probe.c`.
static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/offline/redirect/probe.c");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let draft = folder.join(format!("probe-{}", std::process::id()));
    Run::new(Command::new("cc")).arg(source).arg("-o").arg(&draft).ok();
    std::fs::rename(draft, folder.join("probe")).unwrap();
    folder.join("probe")
});

/// A project whose service `db` publishes `port`, on which the main stack answers.
struct Project {
    world: World,
    port: u16,
}

impl Project {
    /// It also has a dev server on the host, on [`DEV_PORT`].
    fn new() -> Self {
        let port = greet(0, "main");
        let compose = format!("services: {{db: {{image: db, ports: ['{port}:5432']}}}}");
        let config = format!("[sandbox.ports]\nPORT = {DEV_PORT}\n");
        let files = [("compose.yaml", &*compose), ("infra.toml", &*config)];
        Self { world: World::offline(&files), port }
    }

    /// A sandbox whose `db` answers with the sandbox's name.
    fn running(&self, name: &'static str) -> Sandbox {
        let sandbox = self.world.sandbox(name);
        greet(sandbox.port("db", 5432), name);
        sandbox
    }

    /// `berth WORDS` in a sandbox, with `$PROBE`, `$BERTH` and the original ports as `$DB` and `$DEV`.
    fn berth(&self, sandbox: &Sandbox, words: &str) -> Run {
        self.with_variables(self.world.berth(&sandbox.dir, words))
    }

    fn with_variables(&self, run: Run) -> Run {
        run.env("PROBE", &*PROBE)
            .env("BERTH", env!("CARGO_BIN_EXE_berth"))
            .env("DEV", DEV_PORT.to_string())
            .env("DB", self.port.to_string())
    }

    /// A shell line in `berth shell`.
    fn shell(&self, sandbox: &Sandbox, line: &str) -> Run {
        self.berth(sandbox, "shell -- sh -c").arg(line)
    }
}

/// Answers TCP and UDP on a port of 127.0.0.1 with `name`, and returns the port. 0 takes any.
fn greet(port: u16, name: &'static str) -> u16 {
    let tcp = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let port = tcp.local_addr().unwrap().port();
    let udp = UdpSocket::bind(("127.0.0.1", port)).unwrap();
    let greeting = move || format!("{name}\n").into_bytes();
    thread::spawn(move || {
        for mut client in tcp.incoming().flatten() {
            let _ = client.write_all(&greeting());
        }
    });
    thread::spawn(move || {
        while let Ok((_, client)) = udp.recv_from(&mut [0; 10]) {
            let _ = udp.send_to(&greeting(), client);
        }
    });
    port
}

/// A running program that is spoken to line by line.
struct Dialogue {
    child: Child,
    input: std::process::ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Dialogue {
    fn start(run: Run) -> Self {
        let mut child = run.spawn();
        let input = child.stdin.take().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { child, input, output }
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    /// Sends an empty line, and reads the answer.
    fn ask(&mut self) -> String {
        self.input.write_all(b"\n").unwrap();
        self.next_line()
    }
}
