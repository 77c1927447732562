//! `berth open`: which browser gets which address, and an app in real Chromium.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::world::{Ran, Run, Sandbox, World, write};

const COMPOSE: &str = "name: NAME
x-base: &base
  {image: berth-example/python, command: python3 /app.py, init: true, stop_grace_period: 0s,
   volumes: ['./app.py:/app.py:ro']}
services:
  api: {<<: *base, ports: ['127.0.0.1:API_PORT:8000'], environment: API_VARIABLES}
  web: {<<: *base, ports: ['127.0.0.1:WEB_PORT:8000'], environment: WEB_VARIABLES}
";

/// A front end and an API on two ports. Dropping it removes the main stack.
struct App {
    world: World,
    web_port: u16,
}

impl App {
    /// The variables are YAML, in which `API_PORT` and `WEB_PORT` stand for the original ports.
    fn new(api_variables: &str, web_variables: &str) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [api_port, web_port] = listeners.map(|each| each.local_addr().unwrap().port());
        let fill = |text: &str| {
            text.replace("NAME", &format!("berth-test-{web_port}"))
                .replace("API_VARIABLES", api_variables)
                .replace("WEB_VARIABLES", web_variables)
                .replace("API_PORT", &api_port.to_string())
                .replace("WEB_PORT", &web_port.to_string())
        };
        let app = fill(include_str!("open/app.py"));
        let world = World::new(&[("compose.yaml", &fill(COMPOSE)), ("app.py", &app)]);
        Self { world, web_port }
    }

    fn with_hard_coded_addresses() -> Self {
        // A variable that the app does not use must not decide where it is opened.
        Self::new("{DOCS_LINK: 'http://localhost:WEB_PORT/docs'}", "{}")
    }

    fn with_variables() -> Self {
        Self::new("{FRONT_END: 'http://localhost:WEB_PORT'}", "{API: 'http://localhost:API_PORT'}")
    }

    /// Headless Chromium on `sandbox`. Whatever is not for loopback goes to `proxy`, and no further.
    fn chromium(&self, sandbox: &Sandbox, proxy: &TcpListener, flags: &str) -> Run {
        let proxy = proxy.local_addr().unwrap();
        let words = format!("open --browser chromium -- --headless --no-sandbox {flags}");
        self.world.berth(&sandbox.dir, &words).arg(format!("--proxy-server={proxy}"))
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.world.docker("compose down").output();
    }
}

#[test]
fn each_kind_of_browser_gets_its_address() {
    let app = App::with_hard_coded_addresses();
    let world = &app.world;
    let sandbox = world.sandbox("feat/search");
    let script = "#!/bin/sh\n[ \"$1\" != --fail ] || exit 3\necho \"$VERSION [$LC_ALL]\" \"$@\"\n";
    for name in ["my-browser", "firefox"] {
        write(sandbox.dir.join(name), script);
        fs::set_permissions(sandbox.dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let open = |words: &str| world.berth(&sandbox.dir, &format!("open {words}"));
    let own = |service: &str| format!("http://localhost:{}\n", sandbox.port(service, 8000));

    let rule = format!("MAP localhost:{} 127.0.0.1:{}", app.web_port, sandbox.port("web", 8000));
    let ran = open("--browser ./my-browser -- --kiosk").env("VERSION", "Chromium 140").ok();
    let ran = ran.prints(&rule).prints("--window-name=feat/search");
    ran.prints(&format!("--kiosk http://localhost:{}\n", app.web_port));

    // The path of the profile has an accent.
    for (language, forced) in [("C", "C.UTF-8"), ("xx_XX.UTF-8", "C.UTF-8"), ("C.UTF-8", "")] {
        let ran = open("--browser ./my-browser -- a").env("VERSION", "Chromium");
        let forced = if cfg!(target_os = "linux") { forced } else { "" };
        ran.env("LANG", language).ok().prints(&format!("Chromium [{forced}]"));
    }

    let ran = open("api --browser ./firefox").ok().says("still leads to the main stack");
    assert_eq!(ran.stdout, own("api"));
    open("--browser ./firefox -- --fail").exits(3);
    open("--browser false").exits(1).says("false failed");
    let missing = open("--browser /nope").exits(1).says("no such program");
    assert!(!missing.stderr.contains("cookies"), "{}", missing.stderr);
    open("db --browser ./firefox").exits(2).says("these can be opened: api, web");
    world.berth(&sandbox.dir, "stop web").ok();
    open("web --browser ./firefox").ok().says("berth up web").prints(&own("web"));
}

#[test]
#[ignore = "slow: needs `chromium`, as from `apt-get install chromium`"]
fn in_chromium_two_sandboxes_each_have_their_api_and_their_login() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    for app in [App::with_hard_coded_addresses(), App::with_variables()] {
        let world = &app.world;
        world.docker("compose up -d").ok();
        let sandboxes = ["a", "b"].map(|name| world.sandbox(name));

        for visit in ["logs in at", "is logged in at"] {
            let flags = "--dump-dom --timeout=60000";
            let browsers =
                sandboxes.each_ref().map(|each| app.chromium(each, &proxy, flags).spawn());
            for (sandbox, browser) in sandboxes.iter().zip(browsers) {
                let [api, web] = ["api", "web"].map(|service| {
                    let words = format!("exec {service} -- cat /etc/hostname");
                    world.berth(&sandbox.dir, &words).ok().stdout.trim().to_owned()
                });
                Ran::from(browser).prints(&format!("{web} {visit} {api}"));
                assert!(sandbox.slot_dir.join("browser/Default/Local Storage/leveldb").exists());
            }
        }

        // `done` closes a browser that is still open, and takes its profile.
        let [a, _] = &sandboxes;
        let mut browser = app.chromium(a, &proxy, "--remote-debugging-port=0").spawn();
        let mut log = BufReader::new(browser.stderr.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("DevTools listening")));
        std::thread::spawn(move || log.count());
        let done = world.berth(&a.dir, "done").spawn();
        assert!(browser.wait().unwrap().success());
        assert_eq!(Ran::from(done).code, Some(0));
        assert!(!a.slot_dir.exists());
    }
}
