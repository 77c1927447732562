//! `network = "allow"`: an agent reaches the listed hosts, with keys that it never sees.

mod clients;
mod exposure;
mod mock_host;
mod whole_job;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Child;

use ::egress::Authority;

use self::mock_host::MockHost;
use crate::world::{Run, Sandbox, World, read, write};

const KEY: &str = "sk-made-up-0123456789";
const IMAGE: &str = "berth-example/python";
const WEB: &str = "services:
  web:
    image: berth-example/base
    command: sh -c 'echo from-web >/tmp/index.html; exec busybox httpd -f -p 80 -h /tmp'
    init: true
    stop_grace_period: 0s
";
/// Prints the body at `url`, or the error.
const GET: &str = "
import os, sys, urllib.request
def get(url: str, data: bytes | None = None) -> str:
    request = urllib.request.Request(url, data, {'key': os.environ.get('API_KEY', '')})
    try: return urllib.request.urlopen(request).read().decode()
    except Exception as error: return str(error)
API, FILES = os.environ['API'], os.environ['FILES']
";

/// A project whose agent may reach two hosts, of which `api` has a credential.
struct Setting {
    world: World,
    sandbox: Sandbox,
    api: MockHost,
    files: MockHost,
    /// What both hosts serve.
    served: PathBuf,
}

impl Setting {
    /// `agent` is more for `[agent]`.
    fn new(files: &[(&str, &str)], agent: &str) -> Self {
        let world = World::new(files);
        let authority = Authority::generate().unwrap();
        write(world.root.join("roots.pem"), &authority.certificate());
        let served = world.root.join("served");
        write(served.join("page"), "from-outside");
        let [api, files] = ["api.test", "files.test"]
            .map(|name| MockHost::start(&authority, name, served.clone()));

        let (api_address, files_address) = (&api.address, &files.address);
        let settings = format!(
            "[sandbox.secrets]\nMODEL_KEY = 'file://../key'\n\
             [agent]\nimage = '{IMAGE}'\nallow = ['{files_address}']\n{agent}\n\
             env = {{API = 'https://{api_address}', FILES = 'https://{files_address}'}}\n\
             hosts = {{'api.test' = '127.0.0.1', 'files.test' = '127.0.0.1', 'other.test' = '127.0.0.1'}}\n\
             credentials.API_KEY = {{secret = 'MODEL_KEY', hosts = ['{api_address}']}}\n"
        );
        write(world.root.join("key"), KEY);
        write(world.main.join("infra.toml"), &settings);
        world.commit(&world.main);
        let sandbox = world.sandbox("a");
        Self { world, sandbox, api, files, served }
    }

    fn run(&self, words: &str) -> Run {
        let run = self.world.berth(&self.sandbox.dir, &format!("run {words}"));
        run.env("SSL_CERT_FILE", self.world.root.join("roots.pem"))
    }

    fn python(&self, flags: &str, script: &str) -> Run {
        self.run(&format!("{flags} -- python3 -uc")).arg(format!("{GET}{script}"))
    }
}

fn next_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line.trim().to_owned()
}

#[test]
fn an_agent_reaches_its_stack_and_the_listed_hosts_and_never_sees_the_key() {
    let setting = Setting::new(&[("compose.yaml", WEB)], "");
    let Setting { world, sandbox, api, files, .. } = &setting;
    if world.refuses_closed_networks(&sandbox.dir) {
        return;
    }
    let script = "
for url in ['http://web/', FILES + '/page', FILES + '/echo', API + '/echo']: print(get(url))
print(get(API + '/echo', b'x' * 3_000_000).count('x' * 1000))
os.system('env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rsah -e made-up -e PRIVATE /tmp /berth .')";
    let ran = setting.python("--verbose", script).ok().prints("from-web").prints("from-outside");
    let ran = ran.prints("\n3000\n").prints("API_KEY=sk-berthstandin");
    assert!(api.requests().contains(&format!("key: {KEY}\r\n")));
    assert!(files.requests().contains("key: sk-berthstandin") && !files.requests().contains(KEY));

    let ids = world.docker(&format!("ps -q --filter name={}", sandbox.project)).ok().stdout;
    let inspected = world.docker(&format!("inspect {ids}")).ok().stdout;
    let log = read(sandbox.slot_dir.join("network.log"));
    for text in [&ran.stdout, &ran.stderr, &inspected, &log] {
        assert!(!text.contains(KEY) && !text.contains("PRIVATE KEY"), "{text}");
    }
    assert!(log.contains(r#""decision":"credential""#) && log.contains(&files.address), "{log}");

    let refused = setting.python("", "print(get('https://other.test/'))").ok();
    let refused = refused.prints("403 berth: other.test is not among the allowed hosts");
    refused.says(r#"allow = ["other.test"]"#);
    let script = "print(get(API + '/echo'))\nfor _ in 'ab': get('http://other.test:81/')";
    let events = setting.python("--events", script).ok().prints("Key: ***");
    assert!(!events.stdout.contains(KEY), "{events:?}");
    let refusal = r#"{"type":"refused","message":"other.test:81 is not among"#;
    assert_eq!(events.stdout.matches(refusal).count(), 1, "{events:?}");

    // Without the proxy there is no way out, and another network has no proxy.
    let routes = setting.run("-- cat /proc/net/route").ok().stdout;
    assert_eq!(routes.lines().count(), 2, "only the stack's subnet:\n{routes}");
    let plain = setting.run("--network stack -- sh -c").arg("echo [$HTTPS_PROXY$API_KEY]");
    plain.ok().prints("[]").says("no credentials");
}

#[test]
fn each_run_has_a_way_out_of_its_own_that_ends_with_it() {
    let setting = Setting::new(&[("compose.yaml", WEB)], "");
    if setting.world.refuses_closed_networks(&setting.sandbox.dir) {
        return;
    }
    let script = "
import socket
print(socket.gethostbyname(socket.gethostname()), os.environ['HTTPS_PROXY'].split(':')[2])
for _ in sys.stdin: print(get(API + '/page'))";
    let [mut first, mut second] = [(); 2].map(|()| setting.python("", script).spawn());
    next_line(&mut first);
    let address = next_line(&mut second);

    let from_service = |address: &str| {
        setting
            .world
            .berth(&setting.sandbox.dir, &format!("exec web -- nc -w 2 {address}"))
            .output()
            .code
    };
    assert_eq!(from_service("web 80"), Some(0));
    assert_eq!(from_service(&address), Some(1));

    drop(first.stdin.take());
    assert!(first.wait().unwrap().success());
    writeln!(second.stdin.as_mut().unwrap()).unwrap();
    assert_eq!(next_line(&mut second), "from-outside");

    let port = address.split(' ').nth(1).unwrap();
    let is_open = format!("nc 127.0.0.1 {port} </dev/null");
    setting.run("-- sh -c").arg(&is_open).ok();
    second.kill().unwrap();
    second.wait().unwrap();
    setting.run("--timeout 60s -- sh -c").arg(format!("while {is_open}; do sleep 0.1; done")).ok();
}

#[test]
fn many_connections_pass_at_once_without_a_stack_and_one_that_stalls_holds_up_none() {
    let setting = Setting::new(&[("README", "")], "");
    write(setting.served.join("large"), &"x".repeat(20_000_000));
    let script = "
from concurrent.futures import ThreadPoolExecutor
import socket
socket.setdefaulttimeout(60)
idle = [socket.create_connection(('127.0.0.1', os.environ['HTTPS_PROXY'].split(':')[2])) for _ in range(100)]
stalled = urllib.request.urlopen(FILES + '/large')
print(list(ThreadPoolExecutor(40).map(get, [FILES + '/page', API + '/page'] * 20)).count('from-outside'))
print(len(stalled.read()))";
    assert_eq!(setting.python("", script).ok().stdout, "40\n20000000\n");

    let Setting { world, files, .. } = &setting;
    let shared =
        format!("[agent]\nallow = ['{}']\nhosts = {{'files.test' = '127.0.0.1'}}", files.address);
    write(world.home.join("infra.toml"), &shared);
    let flags = format!("--default --image {IMAGE} -e API= -e FILES=https://{}", files.address);
    let ran = setting.python(&flags, "print(get(FILES + '/page'))").output();
    world.berth(&world.main, "run --default --remove").ok();
    ran.prints("from-outside");

    world.berth(&world.main, "done a").ok();
    assert_eq!(world.objects(), [""; 0]);
}
