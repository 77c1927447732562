//! What a command cannot do, each shown against a container that lacks the guard.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};

use runtime::ServicePlan;
use runtime::agent::{
    DefaultContainer, Limits, Mount, NetworkMode, Outcome, RunRequest, Settings, StackNetwork,
};
use tempfile::TempDir;

use super::{Kind, Owner, Transcript, first_output, sh};
use crate::stack::{BASE, Stack, docker, eventually};
use crate::test_engine::TestEngine;

/// Prints the name of each thing that it gets away with.
const ATTEMPTS: &str = r#"
try() { name=$1; shift; ("$@") >/dev/null 2>&1 && echo "$name"; }
try be-root test "$(id -u)" = 0
try hold-capabilities grep -E '^Cap(Eff|Prm|Bnd):.*[1-9a-f]' /proc/self/status
try gain-privileges grep -E '^NoNewPrivs:.0' /proc/self/status
try write-root grep -E '^[^ ]+ / [^ ]+ rw' /proc/mounts
try read-secret grep hunter2 conf/.env
try read-keys test -e keys/id
try write-hook touch .git/hooks/pre-commit
try write-plugin touch /plugins/1-tools/x
try move-hooks mv .git .git-moved
try start-many sh -c 'for n in $(seq 60); do sleep 600 & done'
exit 0
"#;

#[tokio::test]
async fn the_guards_hold_and_a_plain_container_lacks_each() {
    let dir = TempDir::new().unwrap();
    let worktree = dir.path().join("wörk tree");
    let tools = dir.path().join("tools");
    let folders =
        ["", ".git", ".git/hooks", "conf", "keys", "../tools"].map(|name| worktree.join(name));
    for folder in &folders {
        fs::create_dir(folder).unwrap();
        if rustix::process::geteuid().is_root() {
            chown(folder, Some(1234), Some(1234)).unwrap();
        }
    }
    fs::write(worktree.join("conf/.env"), "hunter2").unwrap();
    fs::write(worktree.join("keys/id"), "").unwrap();

    let owner = Owner::new().await;
    let hooks = worktree.join(".git/hooks");
    let workspace = owner.workspace(owner.settings().limits(Limits::default().processes(40)));
    let workspace = workspace.worktree(&worktree).mount(Mount::read_only(&hooks, &hooks));
    let kind = Kind::Persistent(workspace.hide("conf/.env").hide("keys").plugin_dir(&tools));
    // A rootless engine's root is the worktree's owner. `Transcript` checks that a lack of limits is told.
    let engine = TestEngine::current();
    let root = if engine.is_rootless() { "be-root\n" } else { "" };
    let many = if engine.has_limits() { "" } else { "start-many\n" };
    assert_eq!(owner.output(&kind, ATTEMPTS).await, format!("{root}{many}"));

    let allowed =
        "touch conf/made /tmp/made ~/made; ls /plugins; printenv CARGO_MANIFEST_DIR || pwd";
    assert_eq!(owner.output(&kind, allowed).await, format!("1-tools\n{}\n", worktree.display()));
    let named = "set -e; id -un >&2; id -gn >&2; test -w /etc/passwd && exit 1
        mkdir -p ~/.local/bin; echo echo own >~/.local/bin/tool; chmod +x ~/.local/bin/tool; tool";
    assert_eq!(owner.output(&kind, named).await, "own\n");
    let uid = |path: &str| fs::metadata(worktree.join(path)).unwrap().uid();
    assert_eq!(uid("conf/made"), uid(""));

    // An editor saves by renaming, which takes the cover off the old file.
    fs::write(worktree.join("conf/new"), "hunter2").unwrap();
    fs::rename(worktree.join("conf/new"), worktree.join("conf/.env")).unwrap();
    assert_eq!(owner.output(&kind, "cat conf/.env").await, "");

    let (work, plugin) =
        (format!("{}:/w", worktree.display()), format!("{}:/plugins/1-tools", tools.display()));
    let plain = [
        "run",
        "--rm",
        "--network=none",
        "--userns=host",
        "-v",
        &work,
        "-v",
        &plugin,
        "-w",
        "/w",
        BASE,
    ];
    let unguarded = docker(&[&plain[..], &["sh", "-c", ATTEMPTS]].concat()).unwrap();
    assert_eq!(unguarded.lines().count(), ATTEMPTS.matches("\ntry ").count(), "{unguarded}");
}

#[tokio::test]
async fn a_run_that_uses_every_process_can_still_be_ended() {
    // A shell would exit when it cannot fork, and so free a process.
    // Where the engine has no limit, the loop must end by itself.
    const FILL: &str = "
import os, time
try:
    if all(os.fork() for _ in range(40)):
        print('unlimited', flush=True)
except OSError:
    print('full', flush=True)
time.sleep(600)";
    let owner = Owner::new().await;
    let settings = Settings::new("berth-example/python", owner.labels.clone());
    let kind = Kind::Persistent(owner.workspace(settings.limits(Limits::default().processes(20))));
    let mut run = owner.start(&kind, RunRequest::new(["python3", "-c", FILL])).await;
    first_output(&mut run).await;
    run.control().cancel();
    assert_eq!(Transcript::read(run).await.ending.outcome, Outcome::Cancelled);
    assert_eq!(owner.run_processes().await, [""; 0]);
}

#[tokio::test]
async fn sessions_cannot_read_or_end_each_other() {
    let owner = Owner::new().await;
    let kind = Kind::Default(DefaultContainer::new(&owner.name, owner.settings()));
    let mut first = owner
        .start(&kind, sh("echo mine | tee note >/tmp/note; echo up; sleep 600").session("a"))
        .await;
    first_output(&mut first).await;

    let pry = "cat /berth/sessions/a/note /tmp/note; ls /berth/sessions /berth/users /berth/seats";
    assert_eq!(owner.run(&kind, sh(pry).session("a")).await.stdout, "mine\nmine\n");
    assert_eq!(owner.run(&kind, sh(&format!("{pry}; kill -9 -1")).session("b")).await.stdout, "");
    first.control().cancel();
    assert_eq!(Transcript::read(first).await.ending.outcome, Outcome::Cancelled);
}

#[tokio::test]
async fn the_stack_network_reaches_its_own_services_and_nothing_else() {
    if !TestEngine::current().has_closed_networks() {
        return Owner::new().await.refuses_closed_network().await;
    }
    let own = Stack::running(
        "services:
  db:
    image: berth-example/postgres
    environment: {POSTGRES_PASSWORD: secret, EDITION: '${EDITION:-1}'}
    networks: {default: {aliases: [database]}}
    healthcheck: {test: pg_isready -U postgres}
  sidecar: {<<: *idle, network_mode: 'service:db'}
  loner: {<<: *idle, network_mode: none}",
        &["db"],
    );
    let other = Stack::running(
        "services:
  web: {<<: *idle, command: [httpd, -f, -p, '5432'], ports: ['0.0.0.0::5432']}
  unguarded: *idle",
        &["web", "unguarded"],
    );
    let (own, other) = tokio::join!(own, other);
    let others = other.engine.inventory(&other.labels).await.unwrap();
    let published = others.containers[1].ports[0].live_port.unwrap();
    let web = other.sh("web", "hostname -i").await;
    let gateway = |network: &runtime::Network| network.subnets[0].hosts().next().unwrap();

    let owner = Owner::new().await;
    let with = |mode| Kind::Persistent(owner.workspace(owner.settings().network(mode)));
    let stack = StackNetwork::new(own.labels.clone());
    let closed = with(NetworkMode::Stack(stack.clone()));
    let reach = |to: &str| format!("nc -w 2 {to} </dev/null >/dev/null 2>&1 && echo {to};");
    let names = ["db 5432", "database 5432", "sidecar 5432"].map(reach).concat();
    assert_eq!(owner.output(&closed, &names).await, "db 5432\ndatabase 5432\nsidecar 5432\n");

    let agent_gateway = gateway(&owner.engine.networks(&owner.labels).await.unwrap()[0]);
    let ways_out = [
        format!("{} 5432", web.trim()),
        format!("{} {published}", gateway(&others.networks[0])),
        format!("{agent_gateway} {published}"),
    ];
    let ways_out = ways_out.map(|to| reach(&to)).concat() + "ip route | grep default; true";
    assert_eq!(owner.output(&closed, &ways_out).await, "");
    // A plain container gets out each way, but for the address that the host has on no network.
    let ways = match TestEngine::current() {
        // It has that one too, in a namespace of its own.
        TestEngine::RootlessPodman => 4,
        // It publishes ports outside the namespace that has the gateways.
        TestEngine::Rootless => 2,
        _ => 3,
    };
    let found = other.sh("unguarded", &ways_out).await;
    assert_eq!(found.lines().count(), ways, "{found}");

    // A run that is under way finds a recreated service again.
    let wait =
        "echo up; until [ -e ~/recreated ] && nc -w 1 db 5432 </dev/null; do sleep 0.2; done";
    let mut waiting = owner.start(&closed, sh(wait)).await;
    let container = first_output(&mut waiting).await.container;
    own.recreate(&[("EDITION", "2")]).await.unwrap();
    owner.engine.rejoin_agent_network(&owner.labels, &own.labels).await.unwrap();
    own.start([ServicePlan::new("db")]).await;
    docker(&["exec", "--user=1000", &container, "touch", "/berth/home/recreated"]).unwrap();
    assert!(Transcript::read(waiting).await.ending.success());

    let look = format!("{} ip route | grep -c default; true", reach("db 5432"));
    assert_eq!(owner.output(&with(NetworkMode::Open(Some(stack))), &look).await, "db 5432\n1\n");
    assert_eq!(
        owner.output(&with(NetworkMode::None), "ls /sys/class/net | grep -c eth; true").await,
        "0\n"
    );
    eventually("one container is left", async || owner.container_names().await.len() == 1).await;
}

#[tokio::test]
async fn the_host_cannot_be_reached_from_the_stack_network() {
    let listener = TcpListener::bind("0.0.0.0:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    // Knocks at the first addresses of its own network, where the host would be.
    let knock = format!(
        "own=$(ip -4 route | grep -v default | grep -o '[1-9][0-9]*\\.[0-9]*\\.[0-9]*\\.' | head -n 1)
        for last in 1 2 3; do timeout 2 nc $own$last {port} </dev/null & done; wait"
    );
    let yaml = "services: {plain: *idle}\nnetworks: {default: {internal: true}}";
    let stack = Stack::running(yaml, &["plain"]).await;

    // An internal network alone does not keep the host out, where the engine shares its network.
    stack.sh("plain", &knock).await;
    assert_eq!(listener.accept().is_ok(), TestEngine::current().has_reachable_containers());
    if !TestEngine::current().has_closed_networks() {
        return Owner::new().await.refuses_closed_network().await;
    }

    let owner = Owner::new().await;
    let network = NetworkMode::Stack(StackNetwork::new(stack.labels.clone()));
    let kind = Kind::Persistent(owner.workspace(owner.settings().network(network)));
    let script = format!("{knock}; ip -4 address | grep -c eth0$; ip -6 address show eth0");
    assert_eq!(owner.output(&kind, &script).await, "1\n", "it has only an IPv4 address");
    assert!(listener.accept().is_err());
}
