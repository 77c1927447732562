//! `berth focus` with sandboxes that have only processes, on a machine that has no engine.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::processes::Project;
use crate::processes::project::{get, unused_port, wait_until};
use crate::serve::server::{APP, park, read_through, send_to, status_of};
use crate::world::{Sandbox, read, write};

const WEB: &str = "web = { run = 'perl app.pl $PORT', port = 'PORT' }\n";

/// The sandbox that answers at `address`.
fn who_is_at(address: (&str, u16)) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    read_through(&mut stream, "\r\n\r\n");
    read_through(&mut stream, " ").trim().to_owned()
}

fn who_has(port: u16) -> String {
    who_is_at(("127.0.0.1", port))
}

fn is_free(port: u16) -> bool {
    TcpStream::connect(("localhost", port)).is_err()
}

fn focus_of(project: &Project, sandbox: &Sandbox) -> Value {
    status_of(project, sandbox)["focus"].take()
}

/// Gives the worktree's project a second process, at the original `port`.
fn add_process(sandbox: &Sandbox, port: u16) {
    let settings = sandbox.dir.join("infra.toml");
    let text = read(&settings).replace("[processes]", &format!("API = {port}\n[processes]"));
    write(&settings, &format!("{text}api = {{ run = 'perl app.pl $API', port = 'API' }}\n"));
}

#[test]
fn a_switch_moves_the_port_and_resets_what_was_open() {
    let project = Project::new(WEB, &[APP]);
    let [a, b] = ["a", "b"].map(|branch| project.start(branch));
    let port = project.port;

    project.berth(&a.dir, "focus").ok().prints(&format!("localhost:{port}")).says("--off");
    assert_eq!(who_has(port), "a");
    if TcpListener::bind(("::1", 0)).is_ok() {
        assert_eq!(who_is_at(("::1", port)), "a");
    }
    assert_eq!(focus_of(&project, &a), json!({ "ports": [port], "left": [] }));
    project.berth(&a.dir, "status").ok().prints(&format!("It has the focus, on port {port}"));

    let mut open = send_to(port, "localhost", "GET /", "Upgrade: echo\r\n");
    read_through(&mut open, "\r\n\r\n");
    project.berth(&project.main, "focus a").ok();
    open.write_all(b"still there").unwrap();
    read_through(&mut open, "still there");

    let focused = project.berth(&project.main, "focus b --json").ok().json();
    assert_eq!(focused["unfocused"][0]["name"], "a");
    assert_eq!(who_has(port), "b");
    assert_eq!(open.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    let listing = project.berth(&project.main, "ls").ok().stdout;
    let marked: Vec<_> = listing.lines().filter(|line| line.contains("(focus)")).collect();
    assert!(matches!(marked[..], [line] if line.starts_with("b ")), "{listing}");

    project.berth(&project.main, "focus --off a").ok().says("no focus").says(&b.project);
    project.berth(&project.main, "focus --off").ok().says(&format!("freed port {port}"));
    assert!(is_free(port));
    assert_eq!(focus_of(&project, &b), Value::Null);
}

#[test]
fn a_port_in_use_changes_nothing_until_it_is_skipped() {
    let project = Project::new(WEB, &[APP]);
    let [a, b, c] = ["a", "b", "c"].map(|branch| project.start(branch));
    let api = unused_port();
    for each in [&b, &c] {
        add_process(each, api);
        project.berth(&each.dir, "up").ok();
    }
    project.berth(&a.dir, "focus").ok();

    // A server that has only one address of `localhost` is in the way too.
    let server = TcpListener::bind(("::1", api)).or(TcpListener::bind(("127.0.0.1", api))).unwrap();
    let refused = project.berth(&b.dir, "focus").exits(1).says(&format!("port {api} is in use by"));
    refused.says(&format!("(process {})", std::process::id())).says(&format!("b --skip {api}"));
    assert_eq!(who_has(project.port), "a");

    project.berth(&b.dir, "focus --skip 1").exits(2).says("names no port 1");
    project.berth(&b.dir, &format!("focus --skip {api}")).ok().prints("(skipped)");
    project.berth(&c.dir, "focus").ok();
    let left = json!([{ "port": api, "reason": "skipped" }]);
    assert_eq!(focus_of(&project, &c), json!({ "ports": [project.port], "left": left }));

    drop(server);
    wait_until(|| is_free(api));
    project.berth(&c.dir, "focus").ok();
    assert_eq!(who_has(api), "c");
}

#[test]
fn the_focus_follows_its_sandbox_and_leads_to_no_stranger() {
    let project = Project::new(WEB, &[APP]);
    let a = project.start("a");
    let port = project.port;
    park(&project, &a);
    project.berth(&a.dir, "focus").ok();
    assert_eq!(status_of(&project, &a)["state"], "running");
    park(&project, &a);
    assert_eq!(who_has(port), "a");

    project.berth(&a.dir, "stop").ok().says("berth focus --off");
    project.berth(&a.dir, "focus").ok().says("is not running");
    let stranger = TcpListener::bind(("127.0.0.1", a.port("web", port))).unwrap();
    stranger.set_nonblocking(true).unwrap();
    assert_eq!(get(port, "/"), "");
    assert_eq!(stranger.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(status_of(&project, &a)["state"], "stopped");

    let api = unused_port();
    add_process(&a, api);
    project.berth(&a.dir, "up").ok().says("was taken by something else");
    assert_eq!((who_has(port), who_has(api)), ("a".into(), "a".into()));
    project.git(&a.dir, "checkout infra.toml").ok();
    project.berth(&a.dir, "up").ok();
    wait_until(|| is_free(api));

    project.berth(&project.main, "done a").ok();
    assert!(is_free(port));
}

#[test]
fn a_killed_forwarder_leaves_no_mark_and_its_id_is_not_believed() {
    let project = Project::new(WEB, &[APP]);
    let a = project.start("a");
    project.berth(&a.dir, "focus").ok();
    let file = a.slot_dir.join("focus.json");
    let mut record: Value = serde_json::from_str(&read(&file)).unwrap();
    project.command(&a.dir, "sh", &format!("-c 'kill -9 {}'", record["forwarder"])).ok();
    wait_until(|| focus_of(&project, &a).is_null());

    record["version"] = 2.into();
    write(&file, &record.to_string());
    project.berth(&a.dir, "focus").exits(1).says("version 2");
    assert_eq!(read(&file), record.to_string());

    // After a reboot, any process may have that id.
    let mut other = project.command(&a.dir, "cat", "").spawn();
    record["version"] = 1.into();
    record["forwarder"] = other.id().into();
    write(&file, &record.to_string());
    project.berth(&a.dir, "focus").ok();
    assert_eq!(who_has(project.port), "a");

    write(&file, &record.to_string());
    project.berth(&a.dir, "focus --off").ok();
    assert!(is_free(project.port));
    assert!(other.wait().unwrap().success());
}

#[test]
fn repositories_take_turns_only_where_their_ports_overlap() {
    let project = Project::new(WEB, &[APP]);
    let a = project.start("a");
    project.git(&project.root, "clone -q app blog").ok();
    let blog = project.root.join("blog");
    let post: Sandbox = project.berth(&blog, "new --json post").ok().json().into();
    let set_port = |port: u16| {
        let settings = format!("[sandbox.ports]\nPORT = {port}\n[processes]\n{WEB}");
        write(post.dir.join("infra.toml"), &settings);
        project.berth(&post.dir, "up").ok();
    };

    project.berth(&a.dir, "focus").ok();
    project.berth(&post.dir, "focus").ok().prints(&format!("`a` ({}) has lost it", a.project));
    assert_eq!(who_has(project.port), "post");
    project.berth(&project.main, "focus --off").ok().says(&format!("--off {}", post.project));

    let other = unused_port();
    set_port(other);
    wait_until(|| is_free(project.port));
    project.berth(&a.dir, "focus").ok();
    assert_eq!((who_has(project.port), who_has(other)), ("a".into(), "post".into()));

    // The clients of a stopped sandbox still come to its own port.
    project.berth(&a.dir, "stop").ok();
    let own = a.port("web", project.port);
    set_port(own);
    wait_until(|| {
        focus_of(&project, &post)["left"] == json!([{ "port": own, "reason": "in_use" }])
    });
    project.berth(&post.dir, "focus").exits(1).says("kept for the sandbox `a`");
    assert!(is_free(own));
}

#[test]
#[cfg(target_os = "linux")]
fn a_shell_keeps_its_own_sandbox_and_can_give_the_focus_to_another() {
    let client = "use IO::Socket::INET; $s = IO::Socket::INET->new(\"127.0.0.1:$ARGV[0]\") or die; \
        print $s \"GET / HTTP/1.1\\r\\n\\r\\n\"; 1 while <$s> =~ /\\S/; print 'at ', scalar <$s>";
    let project = Project::new(WEB, &[APP, ("client.pl", client)]);
    let [a, _] = ["a", "b"].map(|branch| project.start(branch));
    let in_shell = || project.berth(&a.dir, "shell --");

    in_shell().arg(env!("CARGO_BIN_EXE_berth")).arg("focus").arg("b").ok();
    assert_eq!(who_has(project.port), "b");
    in_shell().arg("perl").arg("client.pl").arg(project.port.to_string()).ok().prints("at a ");
}
