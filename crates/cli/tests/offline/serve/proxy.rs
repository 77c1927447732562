//! What passes through the proxy, and how.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;

use super::WEB;
use super::server::{APP, Reply, Serve, Stranger, name_of, read_through};
use crate::processes::Project;

#[test]
fn each_name_leads_to_its_sandbox_with_the_right_headers() {
    let project = Project::new(WEB, &[APP]);
    let serve = Serve::start(&project, "");
    let [a, b] = ["feat/a", "feat-a"].map(|branch| project.start(branch));
    let name = name_of(&a, "web");
    let origin = format!("http://{name}:{}", serve.port);
    let tidy = |text: &str| text.replace(&a.project, "A").replace(&serve.port.to_string(), "PORT");
    serve.get(name_of(&b, "web")).is(200, "feat-a ");

    let sent = "Connection: keep-alive, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 1\r\nX-Kept: 1\r\n\
        X-Forwarded-For: 10.0.0.1\r\nX-Forwarded-Proto: https\r\nForwarded: for=10.0.0.1\r\n";
    let reply = serve.request(name, "GET /a%20b?Keep-Alive:1", sent).is(200, "feat/a ");
    assert_eq!(reply.header("keep-alive"), None);
    let mut seen: Vec<_> = reply.body.trim().lines().skip(1).map(tidy).collect();
    seen.sort();
    insta::assert_snapshot!(seen.join("\n"), @r"
    GET /a%20b?Keep-Alive:1 HTTP/1.1
    host: web.A.localhost:PORT
    x-forwarded-for: 127.0.0.1
    x-forwarded-host: web.A.localhost:PORT
    x-forwarded-port: PORT
    x-forwarded-proto: http
    x-kept: 1
    x-real-ip: 127.0.0.1
    ");

    // The first line of each has the id of the app's connection.
    let mut connections: Vec<_> =
        (0..20).map(|_| serve.get(name).body.lines().next().unwrap().to_owned()).collect();
    connections.dedup();
    assert!(connections.len() < 5, "{connections:?}");

    let header = |header: &str, value: &str| {
        serve
            .request(name, &format!("GET /?{header}:{value}"), "")
            .header(header)
            .unwrap()
            .to_owned()
    };
    let own_port = &a.status["ports"][0]["published"];
    for local in [
        format!("127.0.0.1:{own_port}"),
        format!("localhost:{}", project.port),
        format!("{name}:{}", project.port),
    ] {
        assert_eq!(header("location", &format!("http://{local}/in?a")), format!("{origin}/in?a"));
    }
    for other in ["/in", "http://localhost:1/", "https://a.test/?to=http://localhost"] {
        assert_eq!(header("location", other), other);
    }
    assert_eq!(tidy(&header("set-cookie", "id=1;Domain=localhost")), "id=1; Domain=A.localhost");

    serve.get("web.nothing.localhost").is(404, "No sandbox");
    serve.get(&name.replace("web.", "db.")).is(404, &origin);
    // Two sandboxes begin like this, until one is gone.
    serve.get("web.app-feat-a.localhost").is(404, "No sandbox");
    project.berth(&project.main, "done feat-a").ok();
    serve.get(name_of(&b, "web")).is(404, "No sandbox");
    for short in ["web.app-feat-a.localhost", "app-feat-a.localhost"] {
        let moved = serve.request(short, "GET /a", "").is(307, "");
        assert_eq!(moved.header("location").unwrap(), format!("{origin}/a"));
    }
}

#[test]
fn a_program_that_takes_the_port_of_a_process_gets_nothing() {
    // It stays without its server, as a watcher does while the code does not compile.
    let run = "perl app.pl $PORT; exec sleep 600";
    let project = Project::new(&format!("web = {{ run = '{run}', port = 'PORT' }}"), &[APP]);
    let sandbox = project.start("a");
    let name = name_of(&sandbox, "web");
    let serve = Serve::start(&project, "");
    let reply = serve.request(name, "GET /?Connection:close", "").is(200, "a ");
    project.command(&sandbox.dir, "kill", reply.body.split(' ').nth(1).unwrap()).ok();

    let stranger = Stranger::at(&sandbox, "web");
    serve.get(name).is(502, "nothing of the sandbox has port");
    stranger.has_had_no_connection();
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_on_ipv6_is_not_mistaken_for_a_program_on_ipv4() {
    use crate::world::write;

    let project = Project::new(WEB, &[APP]);
    let on_ipv6 = APP.1.replace("::INET", "::IP").replace("127.0.0.1", "[::1]");
    write(project.main.join(APP.0), &on_ipv6);
    project.git(&project.main, "commit -qam IPv6").ok();
    let sandbox = project.start("a");

    let stranger = Stranger::at(&sandbox, "web");
    Serve::start(&project, "").get(name_of(&sandbox, "web")).is(200, "a ");
    stranger.has_had_no_connection();
}

#[test]
fn bodies_and_upgrades_stream_both_ways_until_the_sandbox_goes() {
    let project = Project::new(WEB, &[APP]);
    let sandbox = project.start("a");
    let name = name_of(&sandbox, "web");
    let serve = Serve::start(&project, "");
    // Each word comes back before the next is sent.
    let talk = |stream: &mut TcpStream, wrap: fn(&str) -> String| {
        for word in ["one", "two"] {
            stream.write_all(wrap(word).as_bytes()).unwrap();
            read_through(stream, &wrap(word));
        }
    };

    let mut upload = serve.send(name, "POST /", "Transfer-Encoding: chunked\r\n");
    Reply::read(&mut upload).is(200, "");
    talk(&mut upload, |word| format!("3\r\n{word}\r\n"));

    let mut socket =
        serve.send(name, "GET /", "Connection: keep-alive, Upgrade\r\nUpgrade: echo\r\n");
    assert_eq!(Reply::read(&mut socket).is(101, "").header("upgrade"), Some("echo"));
    talk(&mut socket, str::to_owned);

    // Far more than the buffers on the way hold.
    let size = 50_000_000;
    thread::scope(|scope| {
        scope.spawn(|| {
            write!(&upload, "{size:x}\r\n").unwrap();
            io::copy(&mut io::repeat(b'x').take(size), &mut &upload).unwrap();
        });
        assert_eq!(io::copy(&mut (&upload).take(size), &mut io::sink()).unwrap(), size);
    });

    project.berth(&project.main, "done a").ok();
    let mut rest = Vec::new();
    let _ = upload.read_to_end(&mut rest);
    assert!(!rest.ends_with(b"\r\n0\r\n\r\n"), "a response that was cut off looks whole");
    assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    serve.get(name).is(404, "No sandbox");
    assert_eq!(serve.kill(), "");
}
