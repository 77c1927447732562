//! `berth serve` with sandboxes that have only processes, on a machine that has no engine.

mod proxy;
pub(crate) mod server;
mod waking;

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use self::server::{APP, Serve, name_of, status_of};
use crate::processes::Project;
use crate::world::write;

const WEB: &str = "web = { run = 'perl app.pl $PORT', port = 'PORT' }\n";

#[test]
fn names_are_shown_while_it_runs() {
    let config = format!(
        "{WEB}job = {{ run = 'sleep 600' }}\n[sandbox.env]\nAT = '{{url.web}} {{host.web}}'\n"
    );
    let project = Project::new(&config, &[APP]);
    let serve = Serve::start(&project, "");
    let sandbox = project.start("feat/Ü.x");
    let name = format!("web.{}.localhost", sandbox.project);
    let url = format!("http://{name}:{}", serve.port);
    assert_eq!(sandbox.status["names"], serde_json::json!({ "web": name }));
    assert!(name.starts_with("web.app-feat-u-x-"), "{name}");

    let berth = |words| project.berth(&sandbox.dir, words);
    for words in ["ls", "status", "open --browser true"] {
        berth(words).ok().prints(&url);
    }
    berth("env").ok().prints(&format!("{url} {name}"));
    berth("serve").exits(1).says("running already");

    let (port, token) = (serve.port, serve.token.clone());
    serve.kill();
    assert!(!berth("ls").ok().stdout.contains(&name));
    assert_eq!(status_of(&project, &sandbox)["names"]["web"], name);

    let in_the_way = TcpListener::bind(("127.0.0.1", port)).unwrap();
    berth("serve").exits(1).says(&format!("cannot listen on port {port}"));
    drop(in_the_way);
    let again = Serve::of(berth("serve"));
    assert_eq!((again.port, &again.token), (port, &token));
    again.get(&name).is(200, "feat/Ü.x");
}

#[test]
fn only_the_page_with_the_token_sees_or_starts_anything() {
    let project = Project::new(WEB, &[APP]);
    let sandbox = project.start("<b>a");
    let name = name_of(&sandbox, "web");
    project.berth(&sandbox.dir, "stop").ok();
    let serve = Serve::start(&project, "");
    project
        .berth(&project.root, "serve --link --port 9")
        .ok()
        .prints(&format!(":9/#token={}", serve.token));
    let file = project.home.join("serve.json").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);

    let start = format!("POST /api/sandboxes/{}/start", sandbox.project);
    let token = format!("Authorization: Bearer {}\r\n", serve.token);
    serve.request("localhost", "GET /api/sandboxes", "").is(401, "berth serve --link");
    serve.request("localhost", &start, "").is(401, "");
    serve.request("rebound.test", &start, &token).is(403, "");
    serve.request(name, &start, &token).is(503, "is not running (stopped)");
    serve.call(&start, &format!("Origin: http://{name}:{}\r\n", serve.port)).is(403, "");
    serve.call(&start.replace("POST", "GET"), "").is(404, "");

    let stopped = serve.request(name, "GET /a?b", server::AS_BROWSER).is(503, "`&lt;b&gt;a`");
    let start_page = format!("http://localhost:{0}/start#http://{name}:{0}/a?b", serve.port);
    assert!(stopped.body.contains(&format!(r#"href="{start_page}">Start"#)), "{stopped:?}");
    let page = serve.request("localhost", "GET /start", "").is(200, "<button");
    assert!(page.head.contains("frame-ancestors 'none'"));
    assert!(!format!("{stopped:?}{page:?}").contains(&serve.token));
    assert_eq!(status_of(&project, &sandbox)["state"], "stopped");

    serve.call("GET /api/sandboxes", "").is(200, name);
    serve.call(&start, &format!("Origin: http://localhost:{}\r\n", serve.port)).is(200, "running");
    serve.get(name).is(200, "<b>a");

    let call = |method: &str, action: &str| {
        serve.call(&format!("{method} /api/sandboxes/{}/{action}", sandbox.project), "")
    };
    project.commit(&sandbox.dir);
    write(sandbox.dir.join("draft.txt"), "");
    let refusal = r#"{"decision":"refused","host":"a.test:443"}"#;
    write(sandbox.slot_dir.join("network.log"), &format!("{refusal}\n{refusal}\n"));
    insta::assert_snapshot!(call("GET", "details").body, @r#"{"ahead":1,"unsaved":["untracked: draft.txt"],"memory_bytes":0,"agent_running":false,"refused_hosts":["a.test:443"]}"#);
    call("POST", "done").is(409, "untracked: draft.txt");
    call("POST", "stop").is(200, "stopped");
}
