//! The ports of an engine behind ssh are on this machine's `localhost`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use super::far_engine::FarEngine;
use super::ssh::Sshd;
use super::{COMPOSE, get, selecting};
use crate::serve::server::{Serve, Stranger, name_of};
use crate::world::{Sandbox, World, eventually};

/// `echo` has a port that the engine picks, and `hidden` publishes none.
const MORE_SERVICES: &str = "  echo:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: nc -ll -p 7 -e cat
    ports: ['7']
  hidden:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sh -c 'echo hidden >/tmp/index.html; exec httpd -f -p 81 -h /tmp'
    expose: ['81']
volumes: {";

/// Sends `bytes`, ends the sending half, and returns all that comes back.
fn echo(port: u16, bytes: &[u8]) -> Vec<u8> {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut answer = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| (&stream).write_all(bytes).and(stream.shutdown(Shutdown::Write)).unwrap());
        (&stream).read_to_end(&mut answer).unwrap();
    });
    answer
}

fn has_tunnel(sandbox: &Sandbox) -> bool {
    File::open(sandbox.slot_dir.join("tunnel.lock"))
        .is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Kills the process that the sandbox's start has left in the background.
fn kill_tunnel(world: &World, sandbox: &Sandbox) {
    let own = format!("__tunnel run .* {}$", sandbox.project);
    let pid = world.command(&world.root, "pgrep", "-f").arg(own).ok().stdout;
    kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    eventually(|| !has_tunnel(sandbox));
}

#[test]
#[ignore = "slow: starts a second engine, and installs OpenSSH"]
fn published_ports_come_back_for_as_long_as_their_containers_run() {
    let compose = COMPOSE.replace("volumes: {", MORE_SERVICES);
    let world = World::new(&[("compose.yaml", &compose)]);
    let far = FarEngine::start(&world);
    let sshd = Sshd::start(&world, &far);
    let new = selecting(world.berth(&world.main, "new a --no-start --json"), &sshd.variables());
    let planned = Sandbox::from(new.ok().json());
    // From here on another engine is selected, and only the way to `ssh` is needed.
    let berth = |words: &str| world.berth(&planned.dir, words).env("PATH", sshd.path().1);

    let holder = "import socket, sys\n\
                  held = socket.create_server(('127.0.0.1', int(sys.argv[1])))\n\
                  print(flush=True)\nsys.stdin.read()";
    let taken = planned.port("web", 80);
    let mut stranger = far.inside("python3 -c").arg(holder).arg(taken.to_string()).spawn();
    BufReader::new(stranger.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    berth("up").ok();
    stranger.wait().unwrap();

    let sandbox = Sandbox::from(berth("status --json").ok().json());
    let web = sandbox.port("web", 80);
    let is_served = || get(web, "/").as_deref() == Some("hello\n");
    assert!(web != taken && is_served());
    assert_eq!(world.objects(), [""; 0]);
    let bytes: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(3 << 20).collect();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(echo(sandbox.port("echo", 7), &bytes) == bytes));
        }
    });
    let hidden = berth("env --json").ok().json()["BERTH_PORT_HIDDEN"].clone();
    assert_eq!(get(hidden.as_str().unwrap().parse().unwrap(), "/").unwrap(), "hidden\n");
    berth("exec -T web cat").input("in and out").ok().prints("in and out");
    berth("shell -- docker compose stop web").ok();
    eventually(|| TcpListener::bind(("127.0.0.1", web)).is_ok());
    berth("compose start web").ok();
    eventually(is_served);

    sshd.cut();
    eventually(is_served);
    kill_tunnel(&world, &sandbox);
    let local_stranger = Stranger::at(&sandbox, "web");
    berth("env")
        .ok()
        .says(&format!("another program on this machine has the sandbox's port {web}"));
    let serve = Serve::of(berth("serve --port 0"));
    assert_ne!(serve.get(name_of(&sandbox, "web")).status, 200);
    local_stranger.has_had_no_connection();
    eventually(is_served);
    eventually(|| serve.get(name_of(&sandbox, "web")).body == "hello\n");
    drop(serve);

    // The tunnel is no sign of use.
    let idle = berth("stop --idle 1h").ok();
    assert!(!format!("{idle:?}").contains("a command is running"), "{idle:?}");
    berth("stop").ok();
    eventually(|| !has_tunnel(&sandbox));
    berth("up").ok();
    assert!(is_served());

    let lock = File::open(sandbox.slot_dir.join("tunnel.lock")).unwrap();
    berth("done").ok();
    eventually(|| lock.try_lock().is_ok());
    assert_eq!(far.objects(), "");
}
