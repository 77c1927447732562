//! A real terminal of 80 columns to run a program in.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::world::Run;

/// A program that is silent for this long is waiting for something that will not come.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    screen: Vec<u8>,
}

impl Terminal {
    pub(crate) fn start(mut run: Run) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let name = OsStr::from_bytes(name.as_bytes());
        let slave = || File::options().read(true).write(true).open(name).unwrap();
        run.command.env("TERM", "xterm").stdin(slave()).stdout(slave()).stderr(slave());
        let size = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&master, size).unwrap();

        let (child, keyboard) = (run.command.spawn().unwrap(), File::from(master));
        let (mut display, (sender, output)) = (keyboard.try_clone().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self { child, keyboard, output, screen: Vec::new() }
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) {
        while !self.text().contains(text) {
            let Ok(more) = self.output.recv_timeout(PATIENCE) else {
                panic!("no {text:?} in:\n{}", self.text());
            };
            self.screen.extend(more);
        }
    }

    /// Everything that the program wrote, once it has ended.
    pub(crate) fn finish(mut self) -> String {
        while let Ok(more) = self.output.recv_timeout(PATIENCE) {
            self.screen.extend(more);
        }
        self.text()
    }

    /// What it has written so far.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen).replace('\r', "")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
