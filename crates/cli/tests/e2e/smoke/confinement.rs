//! A run on the host reaches its sandbox and nothing else.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::troubles;
use crate::world::{Ran, World, write};

/// A CLI over the API of `notes/server.sh`, with its address written into it.
const CLIENT: &str = r#"
import socket, sys, urllib.request
word, argument = sys.argv[1], "".join(sys.argv[2:])
if word == "dial":
    is_path = "/" in argument
    client = socket.socket(socket.AF_UNIX if is_path else socket.AF_INET)
    client.connect_ex(argument if is_path else ("127.0.0.1", int(argument)))
else:
    url = f"http://localhost:PORT/cgi-bin/notes?{word}={argument}"
    print(urllib.request.urlopen(url, b"text").read().decode())
"#;

/// A server that stands for another stack, and its port.
fn bystander() -> (TcpListener, u16) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let port = server.local_addr().unwrap().port();
    (server, port)
}

#[test]
fn a_run_reaches_only_its_sandbox_and_a_killed_reset_is_finished() {
    let (main_stack, port) = bystander();
    let (other, other_port) = bystander();
    let (listed, listed_port) = bystander();
    let compose = format!(
        r#"services:
  app:
    image: berth-example/base
    command:
      - sh
      - -c
      - |
        install -D /srv/server.sh /www/cgi-bin/notes
        httpd -f -p 8000 -h /www &
        trap exit TERM
        wait
    ports: ["{port}:8000"]
    volumes: [".:/srv", "data:/data"]
volumes: {{ data: }}"#
    );
    let world = World::new(&[
        ("compose.yaml", &compose),
        ("server.sh", include_str!("notes/server.sh")),
        ("notes.py", &CLIENT.replace("PORT", &port.to_string())),
    ]);
    let sandbox = world.sandbox("a");
    let dir = &sandbox.dir;
    let matrix = |rest: &str| {
        let program = "[program]\ncommand = ['python3', 'notes.py']\n";
        write(dir.join("smoke.toml"), &format!("{program}{rest}"));
    };
    let notes = || world.berth(dir, "exec app -- ls /data").ok().stdout;
    let add =
        "[write_sandbox]\nadd = { args = ['it'], then = { run = ['list'], contains = 'it' } }";

    // The program ignores the variable. Unconfined, that is found out before it writes.
    let ignored = "env.URL = 'localhost:{env.BERTH_PORT_APP}'\n[target]\nvariable = 'URL'\n";
    matrix(&format!(
        "{ignored}[safe]\ndial = [{}]\n[write_sandbox]\nadd = ['it']",
        sandbox.port("app", 8000)
    ));
    world.berth(dir, "smoke run --no-redirect").exits(1).says("with that aimed at a dead port");
    matrix(&format!("{ignored}[safe]\nlist = []\n{add}"));
    let proxy = format!("http://127.0.0.1:{other_port}");
    world.berth(dir, "smoke run --no-reset").env("http_proxy", proxy).ok();
    assert_eq!(notes(), "it\n");

    // With no [target], reads see the sandbox, and what the user writes meanwhile stays.
    let meanwhile = "{ exec = ['python3', 'notes.py', 'add', 'mine'] }";
    matrix(&format!("[safe]\nlist = {{ contains = 'it', then = {meanwhile} }}"));
    world.berth(dir, "smoke run --no-redirect").exits(1).says("refusing to run");
    assert!(!world.berth(dir, "smoke run").ok().stderr.contains("resetting"));
    assert_eq!(notes(), "it\nmine\n");

    // `dial` exits 0 whatever happens.
    let _sockets = ["listed", "other"].map(|name| UnixListener::bind(dir.join(name)).unwrap());
    matrix(&format!(
        "env.URL = 'localhost:{port}'\n\
         [target]\nvariable = 'URL'\nallow = ['localhost:{listed_port}', './listed']\n\
         [safe]\nlist = {{ contains = 'mine' }}\ndial = [{{ args = [{listed_port}] }}, \
         {{ args = [{other_port}] }}, {{ args = ['./listed'] }}, {{ args = ['./other'] }}]\n\
         [write_sandbox]\nadd = ['it']"
    ));
    let refused = |address: &str| {
        format!(
            "dial was refused a connection to {address} (not this sandbox's, nor in `allow` under [target])"
        )
    };
    let other_address = format!("127.0.0.1:{other_port}");
    let in_shell = format!("shell -- '{}' ", env!("CARGO_BIN_EXE_berth"));
    for launcher in ["", &in_shell] {
        let words = format!("{launcher}smoke run --no-reset --jobs 4 --json");
        let report = world.berth(dir, &words).exits(1).json();
        assert_eq!(troubles(&report), [refused(&other_address), refused("./other")]);
        assert_eq!(report["results"][2]["call"]["refused"][0], *other_address);
        assert!(listed.accept().is_ok());
    }

    matrix("[write_sandbox]\nadd = ['undone']");
    let mut stopped = world.docker(&format!("wait {}-app-1", sandbox.project)).spawn();
    let mut run = world.berth(dir, "smoke run").spawn();
    assert!(stopped.wait().unwrap().success());
    run.kill().unwrap();
    assert_eq!(Ran::from(run).code, None, "the reset had ended");
    world.berth(dir, "smoke run --cleanup").ok();
    assert_eq!(notes(), "it\nmine\n");
    assert!(main_stack.accept().is_err() && other.accept().is_err());
}
