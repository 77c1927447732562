//! `berth exec`: bytes, exit codes, signals and a terminal.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::world::World;

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// Reads up to and including the line that holds `text`.
fn await_line(output: &mut impl BufRead, text: &str) {
    assert!(output.lines().map_while(Result::ok).any(|line| line.contains(text)), "no {text:?}");
}

#[test]
fn a_command_gets_its_bytes_signals_and_terminal() {
    let compose = "services:
      app: {image: berth-example/base, command: sleep 600, init: true}
      off: {image: berth-example/base, profiles: [off]}";
    let world = World::new(&[("compose.yaml", compose)]);
    let dir = world.sandbox("a").dir;
    let sh = |line: &str| world.berth(&dir, "exec app -- sh -c").arg(line);

    let bytes: Vec<u8> = (0..=255).cycle().take(3_000_000).collect();
    let mut cat = sh("cat").spawn();
    let (mut input, sent) = (cat.stdin.take().unwrap(), bytes.clone());
    std::thread::spawn(move || input.write_all(&sent));
    assert!(cat.wait_with_output().unwrap().stdout == bytes);

    let ran = sh("echo out; echo err >&2; exit 7").exits(7);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("out\n", "err\n"));
    world.berth(&dir, "exec off -- true").exits(125).says("berth up off");
    world.berth(&dir, "exec ap -- true").exits(125).says("did you mean `app`?");

    // Without a terminal, Ctrl-C is passed on, and a harder end takes the command along.
    for (sent, code) in [(Signal::INT, 9), (Signal::TERM, 143)] {
        let mut child = sh("trap 'exit 9' INT; echo ready; while sleep 0.1; do :; done").spawn();
        await_line(&mut BufReader::new(child.stdout.as_mut().unwrap()), "ready");
        signal(&child, sent);
        assert_eq!(child.wait().unwrap().code(), Some(code));
        assert!(!sh("ps").ok().stdout.contains("trap"));
    }

    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap();
    let slave = File::options()
        .read(true)
        .write(true)
        .open(std::ffi::OsStr::from_bytes(name.as_bytes()))
        .unwrap();
    let resize = |ws_row, ws_col| {
        tcsetwinsize(&master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap()
    };
    resize(24, 81);
    let mut run = sh("trap 'exit 9' INT; for i in $(seq 300); do stty size; sleep 0.1; done");
    let mut child = run.command.stdin(slave.try_clone().unwrap()).stdout(slave).spawn().unwrap();
    drop(run);
    let mut screen = BufReader::new(File::from(master.try_clone().unwrap()));
    await_line(&mut screen, "24 81");
    resize(30, 100);
    signal(&child, Signal::WINCH);
    await_line(&mut screen, "30 100");
    screen.get_mut().write_all(b"\x03").unwrap();
    // Linux ends the output of a terminal with an error.
    let _ = screen.read_to_end(&mut Vec::new());
    assert_eq!(child.wait().unwrap().code(), Some(9));
}
