//! The names, waking and the fleet's page in real Chromium, by keyboard.

use std::fs;
use std::net::TcpListener;

use super::chromium::Tab;
use super::server::{APP, Serve, name_of, park, read_through, send_to, status_of};
use crate::processes::project::unused_port;
use crate::world::{World, write};

const COMPOSE: &str = "services:
  db:
    image: berth-example/base
    command: sh -c 'echo \"<img src=x>\"; exec sleep infinity'
    init: true
    stop_grace_period: 0s
    volumes: [data:/data]
volumes: {data: {}}
";
const PROCESSES: &str = "[processes]\nweb = { run = 'perl app.pl $PORT', port = 'PORT' }\n";

#[test]
#[ignore = "slow: needs Chromium"]
fn logins_stay_apart_and_only_the_user_presses_the_buttons() {
    let original = unused_port();
    let settings = format!("[sandbox.ports]\nPORT = {original}\n{PROCESSES}");
    let world = World::new(&[("compose.yaml", COMPOSE), ("infra.toml", &settings), APP]);
    let [a, b] = ["<i>a", "b"].map(|branch| world.sandbox(branch));
    let serve = Serve::start(&world, "");
    let [at_a, at_b] =
        [&a, &b].map(|each| format!("http://{}:{}", name_of(each, "web"), serve.port));
    let page = format!("http://localhost:{}", serve.port);
    let mut tab = Tab::open(&world);

    tab.go(&page);
    tab.sees("body", "lacks the token");
    tab.go(&format!("{page}/#token={}", serve.token));
    tab.sees("table", "<i>a");

    tab.go(&format!("{at_a}/?Set-Cookie:login=a;Domain=localhost"));
    tab.sees("body", "<i>a");
    tab.run("document.cookie = 'script=a; domain=localhost'");
    tab.go(&at_a);
    tab.sees("body", "cookie: login=a");
    tab.go(&at_b);
    tab.sees("body", name_of(&b, "web"));
    assert_eq!(tab.run("document.body.innerText.includes('cookie')"), false);

    // A sandbox's page can press nothing, at its name or at an original port, even with the token.
    world.berth(&a.dir, "snapshot save before").ok();
    world.berth(&a.dir, "stop").ok();
    world.berth(&b.dir, "focus").ok();
    let state = || {
        let snapshots = world.berth(&a.dir, "snapshot ls --json").ok().json();
        (status_of(&world, &a), status_of(&world, &b), snapshots)
    };
    let before = state();
    let calls = [(&a, "start"), (&a, "focus"), (&a, "done"), (&a, "restore?name=before")];
    let calls = [&calls[..], &[(&b, "stop"), (&b, "unfocus"), (&b, "save?name=new")]].concat();
    let with_token = format!("headers: {{Authorization: 'Bearer {}'}}", serve.token);
    for origin in [&at_b, &format!("http://localhost:{original}")] {
        tab.go(&format!("{origin}/pressing"));
        tab.wait_for(&format!("location.href == '{origin}/pressing'"));
        tab.sees("body", "GET /pressing");
        for (sandbox, action) in &calls {
            let url = format!("{page}/api/sandboxes/{}/{action}", sandbox.project);
            for options in ["mode: 'no-cors'", &with_token] {
                let fetch = format!("fetch('{url}', {{method: 'POST', {options}}})");
                assert_eq!(tab.run(&format!("{fetch}.then(it => it.ok, () => false)")), false);
            }
        }
        assert_eq!(tab.run("localStorage.length"), 0);
    }
    assert_eq!(state(), before);
    world.berth(&a.dir, "snapshot rm before").ok();

    tab.go(&page);
    let row = format!("[data-project={}]", a.project);
    let button = |action: &str| format!("{row} [data-action={action}]");
    tab.enter(&button("start"), "");
    tab.sees(&row, "2 services up");

    tab.enter(&button("focus"), "");
    tab.sees(&row, &format!("localhost:{original} leads here"));
    assert_eq!(tab.run("document.querySelectorAll('tbody [aria-pressed=true]').length"), 1);
    read_through(&mut send_to(original, "localhost", "GET /", ""), "<i>a");
    tab.enter(&button("focus"), "");
    tab.wait_for("!document.querySelector('.focused')");
    let in_the_way = TcpListener::bind(("127.0.0.1", original)).unwrap();
    tab.enter(&button("focus"), "");
    tab.sees(&row, &format!("port {original} is in use by"));
    drop(in_the_way);

    let is_on = |selector: &str| format!("document.activeElement.matches('{selector}')");
    // What was running when the page loaded comes first.
    tab.press("ArrowUp");
    tab.wait_for(&is_on(&format!("[data-project={}] [data-action=focus]", b.project)));
    tab.press("/");
    tab.enter("#filter:focus", "<i>");
    tab.wait_for(&is_on(&format!("{row} a")));
    assert_eq!(tab.run("document.querySelectorAll('tbody:not([hidden])').length"), 1);

    tab.enter(&button("logs"), "");
    tab.sees("#logs", "<img src=x>");
    tab.enter("#logs .close", "");

    let in_db = |command: &str| world.berth(&a.dir, &format!("exec db -- {command}")).ok();
    in_db("touch /data/saved");
    tab.enter(&button("snapshots"), "");
    tab.enter("#snapshots input", "first");
    tab.sees(&row, "Saved");
    in_db("rm /data/saved");
    tab.enter(&button("snapshots"), "");
    tab.enter("#snapshots li button", "");
    tab.enter("#confirm [value=yes]", "");
    tab.sees(&row, "Restored");
    in_db("ls /data/saved");

    tab.enter(&button("stop"), "");
    tab.sees(&row, "stopped");
    tab.enter("#summary [data-state=running]", "");
    tab.sees("#empty", "No sandbox fits");
    tab.enter("#summary [data-state=running]", "");

    world.commit(&a.dir);
    write(a.dir.join("draft.txt"), "");
    tab.sees(&row, "1 commit");
    tab.enter(&button("unsaved"), "");
    tab.sees("#list", "draft.txt");
    tab.enter("#list .close", "");
    tab.enter(&button("done"), "");
    tab.enter("#confirm [value=yes]", "");
    tab.sees(&row, "untracked: draft.txt");
    fs::remove_file(a.dir.join("draft.txt")).unwrap();
    tab.enter(&button("done"), "");
    tab.enter("#confirm [value=yes]", "");
    tab.wait_for(&format!("!document.querySelector('{row}')"));
    assert!(!a.dir.exists());

    park(&world, &b);
    tab.go(&format!("{at_b}/woken#fragment"));
    tab.sees("body", "GET /woken");
    world.berth(&b.dir, "stop").ok();
    tab.go(&format!("{at_b}/started"));
    tab.enter("button", "");
    tab.sees("body", "GET /started");
}
