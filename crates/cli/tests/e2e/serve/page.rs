//! The names, waking and the fleet's page in real Chromium, by keyboard.

use std::fs;

use super::chromium::Tab;
use super::server::{APP, Serve, name_of, park, status_of};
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
const SETTINGS: &str = "[sandbox.ports]\nPORT = 3000\n[processes]\nweb = { run = 'perl app.pl $PORT', port = 'PORT' }\n";

#[test]
#[ignore = "slow: needs Chromium"]
fn logins_stay_apart_and_only_the_user_presses_the_buttons() {
    let world = World::new(&[("compose.yaml", COMPOSE), ("infra.toml", SETTINGS), APP]);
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

    // Not even with the token.
    let stop = format!("{page}/api/sandboxes/{}/stop", b.project);
    for options in [
        "mode: 'no-cors'".to_owned(),
        format!("headers: {{Authorization: 'Bearer {}'}}", serve.token),
    ] {
        let ended = tab.run(&format!(
            "fetch('{stop}', {{method: 'POST', {options}}}).then(() => true, () => true)"
        ));
        assert_eq!(ended, true);
    }
    assert_eq!(tab.run("localStorage.length"), 0);
    assert_eq!(status_of(&world, &b)["state"], "running");

    tab.go(&page);
    let row = format!("[data-project={}]", a.project);
    let button = |action: &str| format!("{row} [data-action={action}]");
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
    tab.enter(&button("start"), "");
    tab.sees(&row, "running");

    world.commit(&a.dir);
    write(a.dir.join("draft.txt"), "");
    tab.sees(&row, "1 commit");
    tab.sees(&row, "1 unsaved");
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
