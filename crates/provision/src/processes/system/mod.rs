//! What the system says of this machine's processes: through `/proc` on Linux, and through `ps` and
//! `lsof` elsewhere.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
mod socket_id;

use rustix::process::Pid;

#[cfg(target_os = "linux")]
pub(super) use self::linux::{
    all, become_root_of_tree, command_of, environment_of, find, is_hidden, listeners, signal,
};
#[cfg(not(target_os = "linux"))]
pub(super) use self::portable::{
    all, become_root_of_tree, command_of, environment_of, find, is_hidden, listeners, signal,
};
pub(crate) use self::socket_id::SocketId;
use super::tag::Tag;

/// A process that has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) identity: Identity,
    pub(super) parent: u32,
    pub(super) tag: Option<Tag>,
}

/// A process's id, with the start time that tells it from a later one with that id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub(super) pid: u32,
    started: String,
}

#[cfg(test)]
impl Identity {
    pub(super) fn for_test(pid: u32) -> Self {
        Self { pid, started: String::new() }
    }
}

/// A port on which a process takes connections or datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Listener {
    pub(super) pid: u32,
    pub(crate) port: u16,
    /// Its socket, where the system tells.
    pub(crate) socket: Option<SocketId>,
}

/// The id to signal. `None` for process 1, and for a number that would mean a group of processes.
fn as_pid(number: u32) -> Option<Pid> {
    Pid::from_raw(number.try_into().ok().filter(|number| *number > 1)?)
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::TcpListener;
    use std::os::fd::OwnedFd;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    use rustix::process::Signal;

    use super::*;
    use crate::processes::tag::TAG_VARIABLE;

    #[test]
    fn no_number_stands_for_a_group_or_for_process_1() {
        assert_eq!([0, 1, u32::MAX, 1 << 31].map(as_pid), [None; 4]);
    }

    #[test]
    fn ps_finds_a_tagged_process_and_spares_another_with_its_id() {
        let tag = Tag::of("/test".as_ref());
        let mut command = Command::new("sh");
        command.args(["-c", "echo; read line"]).env(TAG_VARIABLE, tag.number().to_string());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let _input = child.stdin.take();

        let entry = portable::find(child.id()).unwrap();
        assert_eq!((entry.parent, entry.tag), (std::process::id(), Some(tag)));
        assert!(portable::all().unwrap().iter().any(|each| each.tag == Some(tag)));
        assert!(portable::command_of(child.id()).ends_with("read line"));
        assert!(portable::environment_of(child.id()).contains(TAG_VARIABLE));

        let earlier = Identity { started: "0".into(), ..entry.identity.clone() };
        portable::signal(&earlier, Signal::KILL);
        signal(&earlier, Signal::KILL);
        portable::signal(&entry.identity, Signal::TERM);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }

    #[test]
    fn a_port_is_found_with_the_process_that_holds_it() {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = socket.local_addr().unwrap().port();
        let mut child =
            Command::new("sleep").arg("600").stdin(OwnedFd::from(socket)).spawn().unwrap();
        let found = listeners(&[child.id()]);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(found.iter().any(|each| (each.pid, each.port) == (child.id(), port)), "{found:?}");
    }
}
