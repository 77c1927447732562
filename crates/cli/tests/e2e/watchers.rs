//! Services that mount the Docker socket, and the labels that such services read.

mod builds;
mod routes;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use serde_json::Value;

use crate::world::{MainStack, Run, TestEngine, World, conda_forge, eventually, write};

const STACK: &str = "name: NAME
x-idle: &idle {command: sleep 600, init: true, stop_grace_period: 0s}
services:
  watcher:
    <<: *idle
    image: berth-example/python
    tmpfs: [/run]
    userns_mode: host
    volumes: ['/var/run/docker.sock:/var/run/docker.sock:ro', './watcher.py:/watcher.py:ro']
  web:
    <<: *idle
    build: .
    volumes: [rows:/rows]
    labels:
      - traefik.docker.network=NAME_default
      - team=$$shop ${TEAM}
volumes: {rows: {}}
";

/// Traefik picks the back end's address by the network that its own config file names.
const TRAEFIK_STACK: &str = "name: NAME
services:
  traefik:
    image: berth-example/base
    command: /traefik --configFile=/traefik.yml
    stop_grace_period: 0s
    ports: ['127.0.0.1::80']
    networks: [front]
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock:ro
      - PROGRAM:/traefik:ro
      - ./traefik.yml:/traefik.yml:ro
  web:
    image: berth-example/base
    command: httpd -f -p 8000 -h /site
    stop_grace_period: 0s
    networks: [back, front, rear]
    volumes: ['./site:/site:ro']
    labels:
      traefik.enable: true
      traefik.http.routers.NAME.rule: Host(`NAME.localhost`)
      traefik.http.services.NAME.loadbalancer.server.port: 8000
networks: {back: {}, front: {}, rear: {}}
";
const TRAEFIK_CONFIG: &str = "entryPoints: {web: {address: ':80'}}
providers: {docker: {exposedByDefault: false, network: NAME_front}}
";

/// A name for a main stack that no other run of a test has.
fn unique(name: &str) -> String {
    format!("berth-test-{name}-{}", std::process::id())
}

fn compose(world: &World, dir: &Path, words: &str) -> Run {
    world.command(dir, "docker", &format!("compose {words}"))
}

fn inspect(world: &World, container: &str) -> Value {
    world.docker("inspect").arg(container).ok().json()[0].take()
}

#[test]
fn a_watcher_has_its_sandbox_to_itself() {
    let name = unique("watcher");
    let world = World::new(&[
        ("compose.yaml", &STACK.replace("NAME", &name)),
        ("Dockerfile", "FROM berth-example/base\nLABEL traefik.enable=true\n"),
        ("watcher.py", include_str!("watchers/watcher.py")),
        (".gitignore", ".env"),
        (".env", "TEAM=from-dotenv\n"),
    ]);
    let _main = MainStack::up(&world, "");
    let main_web = inspect(&world, &format!("{name}-web-1"))["Id"].as_str().unwrap().to_owned();
    let sandbox = world.sandbox("a");
    let (dir, project) = (&sandbox.dir, &sandbox.project);
    let watch = |words: &str| {
        world.docker(&format!("exec {project}-watcher-1 python /watcher.py {words}")).ok();
    };
    let sees = format!("sees {main_web} {name}_default {name}_rows");

    watch(&sees);
    assert_eq!(inspect(&world, &main_web)["State"]["Running"], true);
    let labels = &inspect(&world, &format!("{project}-web-1"))["Config"]["Labels"];
    assert_eq!((&labels["traefik.enable"], &labels["team"]), (&"false".into(), &Value::Null));
    let services = sandbox.status["services"].as_array().unwrap();
    assert_eq!(Vec::from_iter(services.iter().map(|each| &each["name"])), ["watcher", "web"]);

    // The watcher goes on running, with the mount that it had.
    world.docker(&format!("restart {project}-berth-socket-watcher-1")).ok();
    watch(&sees);
    world.docker(&format!("exec {project}-watcher-1 rm /var/run/docker.sock")).ok();
    watch(&format!("makes {main_web} {name}_rows"));

    let image_id = |tag: &str| world.docker(&format!("images --quiet {tag}-web")).ok().stdout;
    let main_image = image_id(&name);
    let lock = format!("exec {project}-watcher-1 mkdir /run/app.lock");
    world.docker(&lock).ok();

    let running = format!("ps --quiet --filter label=berth.sandbox={project}");
    world.berth(dir, "snapshot save first").ok();
    // The job has a volume of the stack mounted.
    world.berth(dir, "snapshot restore first").ok();
    world.docker(&lock).ok();
    world.docker(&format!("start {project}.job")).ok();
    world.berth(dir, "stop --idle 1ms").ok();
    assert_eq!(world.docker(&running).ok().stdout, "");
    world.berth(dir, "up").ok();
    world.docker(&lock).ok();
    watch(&sees);
    watch(&format!("retags {name}-web"));
    assert_eq!(image_id(&name), main_image);

    // A snapshot and an undo copy are held by containers that never run.
    let before = world.objects();
    let unused = format!("{name}-unused");
    world.docker("volume create").arg(&unused).ok();
    watch("prunes");
    world.docker("volume rm").arg(&unused).ok();
    assert_eq!(world.objects(), before);

    world.berth(dir, "snapshot rm first").ok();
    world.berth(dir, "gc --yes").ok();
    for made in ["job", "jobs", "cache"] {
        assert!(world.objects().contains(&format!("{project}.{made}")), "{made}");
    }
    world.berth(&world.main, "done a").ok();
    assert_eq!(world.objects(), [""; 0]);
    assert_eq!(image_id(project), "");
}

#[test]
fn plain_compose_filters_the_socket_until_the_main_checkout_shares_it() {
    let stack = "services:
  tool:
    image: berth-example/base
    profiles: [tools]
    userns_mode: host
    command: sh -c 'stat -c %a /tmp; mkdir /tmp/lock && timeout 60 sh -c \"until test -S /tmp/docker.sock; do sleep 0.1; done\" && grep -c berth-socket /proc/1/mountinfo'
    volumes: ['/var/run/docker.sock:/tmp/docker.sock']
  app: {image: berth-example/base, command: 'true'}";
    let world = World::new(&[("compose.yaml", stack)]);
    let sandbox = world.sandbox("--no-start a");
    // The folder is as the image has it, though the filter was started first.
    // And a new container does not find the last one's lock.
    // Podman fills a volume only at the start, when the socket may be in it already.
    let expected = if TestEngine::current().is_podman() { "\n1\n" } else { "1777\n1\n" };
    for _ in 0..2 {
        compose(&world, &sandbox.dir, "run --rm -T tool").ok().prints(expected);
    }

    let setting = "sandbox.share.engine = ['tool']";
    write(sandbox.dir.join("infra.toml"), setting);
    world.berth(&sandbox.dir, "up").exits(1).says("gives the real Docker socket to: tool");
    write(world.main.join("infra.toml"), setting);
    world.berth(&sandbox.dir, "compose run --rm -T tool").exits(1).prints("1777\n0\n");
}

#[test]
fn a_filter_that_comes_late_tells_the_images_files_from_the_watchers() {
    let stack = "services:
  tool:
    build: .
    userns_mode: host
    command: mkdir /run/lock/pid /run/own
    volumes: ['/var/run/docker.sock:/run/docker.sock']";
    let dockerfile = "FROM berth-example/base\nRUN mkdir /run/lock";
    let world = World::new(&[("compose.yaml", stack), ("Dockerfile", dockerfile)]);
    let sandbox = world.sandbox("--no-start a");
    compose(&world, &sandbox.dir, "up --no-deps tool").ok();
    compose(&world, &sandbox.dir, "up --detach berth-socket-tool").ok();

    let has = |path: &str| {
        let copy = format!("cp berth-socket-tool:/berth-socket-0-tool/{path} -");
        compose(&world, &sandbox.dir, &copy).output().code == Some(0)
    };
    eventually(|| has(".berth-image-files"));
    assert!(has("own"));
    compose(&world, &sandbox.dir, "rm --force tool").ok();
    eventually(|| !has("own") && !has("lock/pid"));
    // Podman fills a volume only at the start, so a folder that is then written to looks new.
    assert!(has("lock") || TestEngine::current().is_podman());
}

#[test]
fn the_audit_refuses_a_real_socket_and_a_visible_route() {
    let stack = "services:
  app: {image: berth-example/base, command: 'true', labels: {caddy: app.localhost}}";
    let world = World::new(&[("compose.yaml", stack)]);
    // A Compose that reads one more file than berth does.
    let (wrapper, extra) = (world.root.join("compose.sh"), world.root.join("extra.yaml"));
    let added = "{labels: {caddy: app.localhost}, volumes: ['/var/run/docker.sock:/s']}";
    write(&extra, &format!("services: {{app: {added}}}"));
    let script = r#"for word; do shift; [ "$word" = create ] && set -- "$@" -f "$EXTRA"
        set -- "$@" "$word"; done; exec docker compose "$@""#;
    write(&wrapper, script);
    let program = format!("sh '{}'", wrapper.display());
    let new = world.berth(&world.main, "new a").env("BERTH_COMPOSE", program).env("EXTRA", extra);
    new.exits(1).says("has the real Docker socket").says("shows the label caddy");
}

#[test]
fn open_goes_to_the_host_name_that_traefik_routes() {
    let stack = "x-base: &base {image: berth-example/base, command: 'true'}
services:
  traefik:
    <<: *base
    ports: ['18080:80']
    labels: {traefik.http.routers.board.rule: Host(`board.localhost`)}
  api: {<<: *base, labels: {traefik.http.routers.api.rule: Host(`api.localhost`)}}
  web:
    <<: *base
    labels: {traefik.http.routers.web.rule: Host(`shop.example`) || Host(`shop.localhost`)}";
    let world = World::new(&[("compose.yaml", stack)]);
    let sandbox = world.sandbox("--no-start a");
    compose(&world, &sandbox.dir, "create").ok();
    let url = format!("http://shop.localhost:{}\n", sandbox.port("traefik", 80));
    world.berth(&sandbox.dir, "open --browser true").ok().prints(&url);
}

/// The body of the answer to a request for `host`.
fn get(address: &str, host: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    write!(stream, "GET / HTTP/1.0\r\nHost: {host}\r\n\r\n")?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer.split("\r\n\r\n").nth(1).unwrap_or_default().to_owned())
}

#[test]
#[ignore = "slow: installs Traefik"]
fn each_of_three_traefiks_routes_to_its_own_back_end() {
    let name = unique("traefik");
    let program = conda_forge("traefik").join("traefik");
    let stack = TRAEFIK_STACK.replace("NAME", &name).replace("PROGRAM", program.to_str().unwrap());
    let world = World::new(&[
        ("compose.yaml", &stack),
        ("traefik.yml", &TRAEFIK_CONFIG.replace("NAME", &name)),
        ("site/index.html", "main"),
    ]);
    let _main = MainStack::up(&world, "");
    let [a, b] = ["a", "b"].map(|branch| {
        let sandbox = world.sandbox(branch);
        write(sandbox.dir.join("site/index.html"), branch);
        sandbox
    });

    let host = format!("{name}.localhost");
    let check_all = || {
        for (dir, own) in [(&world.main, "main"), (&a.dir, "a"), (&b.dir, "b")] {
            let address = compose(&world, dir, "port traefik 80").ok().stdout;
            let is_own = || get(address.trim(), &host).is_ok_and(|body| body == own);
            // Traefik takes a moment to learn of a container.
            for _ in (0..300).take_while(|_| !is_own()) {
                thread::sleep(Duration::from_millis(100));
            }
            assert_eq!((0..200).filter(|_| is_own()).count(), 200, "answers of {own}");
        }
    };
    check_all();

    // As after a restart of the engine, which keeps no order. And berth is not running.
    let services = ["traefik", "web", "berth-socket-traefik"];
    let containers = services.map(|service| format!("{}-{service}-1", a.project)).join(" ");
    world.docker(&format!("stop {containers}")).ok();
    world.docker(&format!("start {containers}")).ok();
    // This Traefik keeps running. It finds the new back end only through the new socket.
    compose(&world, &b.dir, "restart berth-socket-traefik").ok();
    compose(&world, &b.dir, "rm --stop --force web").ok();
    compose(&world, &b.dir, "up --detach web").ok();
    check_all();
}
