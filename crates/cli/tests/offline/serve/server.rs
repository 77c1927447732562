//! A running `berth serve`, and a client for it. The tests with and without an engine share this.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Child;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::world::{Ran, Run, Sandbox, World};

pub(crate) const APP: (&str, &str) = ("app.pl", include_str!("app.pl"));
/// The header by which a browser asks for a page.
pub(crate) const AS_BROWSER: &str = "Sec-Fetch-Mode: navigate\r\n";

/// Dropping it kills the process.
pub(crate) struct Serve {
    child: Option<Child>,
    pub(crate) port: u16,
    pub(crate) token: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Serve {
    pub(crate) fn start(world: &World, flags: &str) -> Self {
        Self::of(world.berth(&world.root, &format!("serve --port 0 {flags}")))
    }

    /// Starts `run`, and waits for its link.
    pub(crate) fn of(run: Run) -> Self {
        let mut child = run.spawn();
        let mut link = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut link).unwrap();
        let parts = link
            .trim()
            .strip_prefix("http://localhost:")
            .and_then(|rest| rest.split_once("/#token="));
        let Some((port, token)) = parts else { panic!("{link}: {:?}", Ran::from(child)) };
        Self { port: port.parse().unwrap(), token: token.to_owned(), child: Some(child) }
    }

    /// Kills it, and returns what it has said.
    pub(crate) fn kill(mut self) -> String {
        let mut child = self.child.take().unwrap();
        assert!(child.try_wait().unwrap().is_none(), "{:?}", Ran::from(child));
        child.kill().unwrap();
        Ran::from(child).stderr
    }

    /// Sends the head of a request. `line` is its method and path, and each header ends its own line.
    pub(crate) fn send(&self, host: &str, line: &str, headers: &str) -> TcpStream {
        send_to(self.port, host, line, headers)
    }

    pub(crate) fn request(&self, host: &str, line: &str, headers: &str) -> Reply {
        Reply::read(&mut self.send(host, line, headers))
    }

    pub(crate) fn get(&self, host: &str) -> Reply {
        self.request(host, "GET /", "")
    }

    /// Sends 100 requests before it reads the first reply.
    pub(crate) fn get_100_at_once(&self, host: &str) -> Vec<Reply> {
        let sent: Vec<_> = (0..100).map(|_| self.send(host, "GET /", "")).collect();
        sent.into_iter().map(|mut stream| Reply::read(&mut stream)).collect()
    }

    /// Calls the page's API with the token.
    pub(crate) fn call(&self, line: &str, headers: &str) -> Reply {
        self.request(
            "localhost",
            line,
            &format!("Authorization: Bearer {}\r\n{headers}", self.token),
        )
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Sends the head of a request to a port of loopback.
pub(crate) fn send_to(port: u16, host: &str, line: &str, headers: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let head = format!("{line} HTTP/1.1\r\nHost: {host}:{port}\r\n{headers}\r\n");
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

impl Reply {
    /// Reads a head, and a body if that has a length.
    pub(crate) fn read(stream: &mut TcpStream) -> Self {
        let head = read_through(stream, "\r\n\r\n");
        let mut reply = Self { status: head[9..12].parse().unwrap(), head, body: String::new() };
        let length = reply.header("content-length").map_or(0, |length| length.parse().unwrap());
        stream.take(length).read_to_string(&mut reply.body).unwrap();
        reply
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Expects this status, and `text` in the body.
    #[track_caller]
    pub(crate) fn is(self, status: u16, text: &str) -> Self {
        assert!(
            self.status == status && self.body.contains(text),
            "not {status} with {text:?}: {self:?}"
        );
        self
    }
}

/// Reads up to and including `end`, and no further.
pub(crate) fn read_through(stream: &mut TcpStream, end: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(end.as_bytes()) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        read.extend(byte);
    }
    String::from_utf8(read).unwrap()
}

pub(crate) fn name_of<'a>(sandbox: &'a Sandbox, service: &str) -> &'a str {
    sandbox.status["names"][service].as_str().unwrap()
}

pub(crate) fn status_of(world: &World, sandbox: &Sandbox) -> Value {
    world.berth(&sandbox.dir, "status --json").ok().json()
}

/// Another program, which has taken a port of a sandbox.
pub(crate) struct Stranger(TcpListener);

impl Stranger {
    /// Takes the port of `service` as soon as it is free.
    pub(crate) fn at(sandbox: &Sandbox, service: &str) -> Self {
        let mut ports = sandbox.status["ports"].as_array().unwrap().iter();
        let port = &ports.find(|port| port["service"] == service).unwrap()["published"];
        let mut tries = (0..6000).filter_map(|_| {
            thread::sleep(Duration::from_millis(10));
            TcpListener::bind(format!("127.0.0.1:{port}")).ok()
        });
        Self(tries.next().unwrap())
    }

    #[track_caller]
    pub(crate) fn has_had_no_connection(self) {
        self.0.set_nonblocking(true).unwrap();
        assert!(self.0.accept().is_err());
    }
}

/// Parks `sandbox`, and the others with it, once the proxy has let go of its connections.
pub(crate) fn park(world: &World, sandbox: &Sandbox) {
    let is_parked = |_| {
        world.berth(&world.main, "stop --idle 1ms").ok();
        thread::sleep(Duration::from_millis(100));
        status_of(world, sandbox)["parked"] == true
    };
    assert!((0..300).any(is_parked), "it never became idle");
}
