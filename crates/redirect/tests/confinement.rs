//! Confined commands, against servers in this process.
#![cfg(target_os = "linux")]
#![allow(clippy::expect_used, clippy::unwrap_used, reason = "these are tests")]

use std::fs;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use redirect::{Call, Confinement, Policy, WriteLimit};

/// Allows one port, to which it also moves another, and one Unix socket.
#[derive(Default)]
struct Only {
    port: u16,
    moved_port: u16,
    socket: PathBuf,
}

impl Policy for Only {
    fn moved(&self, _: Call, address: SocketAddr) -> Option<SocketAddr> {
        (address.port() == self.moved_port).then(|| ([127, 0, 0, 1], self.port).into())
    }

    fn allows(&self, address: SocketAddr) -> bool {
        address == ([127, 0, 0, 1], self.port).into()
    }

    fn allows_socket(&self, path: &Path) -> bool {
        path == self.socket
    }
}

/// A port of 127.0.0.1 that takes TCP and UDP.
struct Server {
    tcp: TcpListener,
    udp: UdpSocket,
    port: u16,
}

impl Server {
    fn new() -> Self {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = tcp.local_addr().unwrap();
        let udp = UdpSocket::bind(address).unwrap();
        tcp.set_nonblocking(true).unwrap();
        udp.set_nonblocking(true).unwrap();
        Self { tcp, udp, port: address.port() }
    }

    /// Whether a client has come since this was last asked.
    fn was_reached(&self) -> bool {
        self.tcp.accept().is_ok() || self.udp.recv(&mut [0]).is_ok()
    }
}

fn client(words: &str, dir: &Path) -> Command {
    let mut command = Command::new("python3");
    command.args(["-S", "-c", include_str!("client.py")]).args(words.split(' '));
    command.current_dir(dir).stdout(Stdio::piped());
    command
}

/// What `client.py WORDS` prints in `dir`, followed by what it was refused.
fn outcome(confinement: &Confinement, words: &str, dir: &Path) -> String {
    let (child, supervision) = confinement.spawn(&mut client(words, dir)).unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    [vec![printed.trim().to_owned()], confinement.finish(supervision)].concat().join(" ")
}

#[test]
fn every_way_to_another_port_is_refused_and_named() {
    let [own, other] = [Server::new(), Server::new()];
    let confinement =
        Confinement::new(Arc::new(Only { port: own.port, ..Only::default() })).unwrap();
    let run = |way: &str, port| outcome(&confinement, &format!("{way} {port}"), Path::new("/"));
    let mut ways = ["tcp", "udp", "sendto", "sendmsg", "sendmmsg"]
        .map(|way| format!("{way} 127.0.0.1"))
        .to_vec();
    if TcpListener::bind("[::1]:0").is_ok() {
        ways.extend(["tcp", "sendto"].map(|way| format!("{way} ::ffff:127.0.0.1")));
        assert_eq!(run("tcp ::1", other.port), format!("ECONNREFUSED [::1]:{}", other.port));
    }
    for way in ways {
        assert_eq!(run(&way, own.port), "sent", "{way}");
        assert!(own.was_reached(), "{way}");
        let result = if way.starts_with("udp") { "sent" } else { "ECONNREFUSED" };
        assert_eq!(run(&way, other.port), format!("{result} 127.0.0.1:{}", other.port), "{way}");
    }
    assert_eq!(run("fastopen 127.0.0.1", other.port), "ENOTSUP");
    // A resolver does this to sort addresses, and sends nothing.
    assert_eq!(run("route 127.0.0.1", other.port), "sent");
    assert!(!other.was_reached());
}

#[test]
fn a_moved_port_is_never_reached() {
    let [own, main] = [Server::new(), Server::new()];
    let policy = Only { port: own.port, moved_port: main.port, ..Only::default() };
    let confinement = Confinement::new(Arc::new(policy)).unwrap();
    let run =
        |way| outcome(&confinement, &format!("{way} 127.0.0.1 {}", main.port), Path::new("/"));
    for way in ["tcp", "udp"] {
        assert_eq!(run(way), "sent");
        assert!(own.was_reached());
    }
    assert_eq!(run("sendto"), format!("ECONNREFUSED 127.0.0.1:{}", main.port));
    assert!(!main.was_reached());
}

#[test]
fn a_unix_socket_is_refused_unless_it_is_allowed() {
    let temp = tempfile::tempdir().unwrap();
    let dir = &temp.path().canonicalize().unwrap();
    fs::create_dir(dir.join("nscd")).unwrap();
    let [_listed, other, names] =
        ["listed", "other", "nscd/socket"].map(|name| UnixListener::bind(dir.join(name)).unwrap());
    std::os::unix::fs::symlink("listed", dir.join("link")).unwrap();
    let name = format!("confinement-{}", std::process::id());
    let nameless = UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(&name).unwrap());

    let policy = Only { socket: dir.join("listed"), ..Only::default() };
    let confinement = Confinement::new(Arc::new(policy)).unwrap();
    let run = |path: &str| outcome(&confinement, &format!("unix {path}"), dir);
    assert_eq!(run("link"), "sent");
    assert_eq!(run("other"), "ECONNREFUSED other");
    assert_eq!(run(&format!("@{name}")), format!("ECONNREFUSED @{name}"));
    assert_eq!(run("./nscd/socket"), "ECONNREFUSED");
    assert_eq!(run("absent"), "ENOENT");
    for server in [other, names, nameless.unwrap()] {
        server.set_nonblocking(true).unwrap();
        assert!(server.accept().is_err());
    }
}

#[test]
fn a_command_reaches_its_own_servers() {
    let dir = tempfile::tempdir().unwrap();
    let confinement =
        Confinement::new(Arc::new(Only { moved_port: 1, ..Only::default() })).unwrap();
    let nameless = format!("own-unix @own-{}", std::process::id());
    for words in
        ["own-tcp 127.0.0.1", "own-udp 127.0.0.1", "own-sendto 127.0.0.1", "own-unix s", &nameless]
    {
        assert_eq!(outcome(&confinement, words, dir.path()), "sent", "{words}");
    }
}

#[test]
fn commands_that_run_side_by_side_each_have_their_own_refusals() {
    let confinement = Confinement::new(Arc::new(Only::default())).unwrap();
    let servers = [(); 4].map(|()| Server::new());
    let started = servers.each_ref().map(|server| {
        let words = format!("tcp 127.0.0.1 {}", server.port);
        confinement.spawn(&mut client(&words, Path::new("/"))).unwrap()
    });
    let ended = started.map(|(child, supervision)| (child.wait_with_output(), supervision));
    for (server, (_, supervision)) in servers.iter().zip(ended) {
        assert_eq!(confinement.finish(supervision), [format!("127.0.0.1:{}", server.port)]);
    }
}

#[test]
fn what_is_left_running_can_be_cut_off_and_later_commands_are_not() {
    let own = Server::new();
    let confinement =
        Confinement::new(Arc::new(Only { port: own.port, ..Only::default() })).unwrap();
    let words = format!("tcp 127.0.0.1 {}", own.port);
    let mut waiting = Command::new("sh");
    waiting.args(["-c", r#"read -r line; exec python3 "$@""#, "sh"]);
    waiting.args(client(&words, Path::new("/")).get_args());
    let (daemon, supervision) =
        confinement.spawn(waiting.stdin(Stdio::piped()).stdout(Stdio::piped())).unwrap();
    confinement.finish(supervision);

    confinement.cut_off_daemons();
    assert_eq!(daemon.wait_with_output().unwrap().stdout, b"ECONNREFUSED\n");
    assert!(!own.was_reached());
    assert_eq!(outcome(&confinement, &words, Path::new("/")), "sent");
}

#[test]
fn a_write_limit_holds_for_the_command_and_not_for_its_caller() {
    let dir = tempfile::tempdir().unwrap();
    let [cache, kept] = ["cache", "kept"].map(|name| dir.path().join(name));
    fs::create_dir(&cache).unwrap();
    fs::write(&kept, "data").unwrap();
    let limit = WriteLimit::new(std::slice::from_ref(&cache)).expect("a kernel with Landlock");

    let mut shell = Command::new("sh");
    shell.args(["-c", "echo x >cache/made; (echo x >kept); rm kept; mv kept cache; mkdir new"]);
    limit.apply(|| shell.current_dir(dir.path()).output()).unwrap();
    assert!(cache.join("made").exists() && !dir.path().join("new").exists());
    assert_eq!(fs::read_to_string(&kept).unwrap(), "data");
    fs::remove_file(kept).unwrap();
}
