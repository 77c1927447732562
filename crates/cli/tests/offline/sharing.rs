//! What joins a service to something outside its stack, and the lines that allow it.

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;

use crate::world::{World, read, write};

const COMPOSE: &str = "services:
  on-host: {image: x, network_mode: host}
  on-bridge: {image: x, network_mode: bridge}
  by-default: {image: x, network_mode: default}
  by-name: {image: x, network_mode: office}
  via-external: {image: x, networks: [outer]}
  on-lan: {image: x, networks: [lan]}
  tunnelled: {image: x, network_mode: 'container:vpn', pid: 'container:agent'}
  borrower: {image: x, volumes_from: ['container:store:ro'], external_links: ['legacy:db']}
  monitor: {image: x, pid: host, ipc: host, uts: host, cgroup: host}
  client: {image: x, volumes: ['../sockets:/run/db:ro']}
  builder: {build: {context: ., network: office}}
  alone: {image: x, network_mode: none, privileged: true}
  follower: {image: x, network_mode: app_default, ipc: 'container:app-alone-1'}
  off: {image: x, profiles: [debug], pid: 'container:debugger'}
networks:
  outer: {external: true, name: host}
  lan: {driver: macvlan}
";

#[test]
fn each_way_out_of_the_stack_is_refused_until_the_hinted_lines_are_pasted() {
    let world = World::offline(&[
        ("compose.yaml", COMPOSE),
        ("infra.toml", "[sandbox.share]\nnetworks = ['kept']"),
    ]);
    std::fs::create_dir(world.root.join("sockets")).unwrap();
    let _server = UnixListener::bind(world.root.join("sockets/db")).unwrap();
    let sandbox = world.sandbox("a");
    let refused = || {
        let text = read(sandbox.slot_dir.join("override.yml"));
        let names = text.lines().filter_map(|line| line.split_once("berth refuses "));
        names.filter_map(|(_, rest)| Some(rest.split_once(',')?.0.to_owned())).collect::<Vec<_>>()
    };
    assert_eq!(
        refused().join(" "),
        "borrower builder by-default by-name client monitor off on-bridge on-host on-lan tunnelled \
         via-external"
    );
    let network = format!("network_mode: \"{}_default\"", sandbox.project);
    assert!(read(sandbox.slot_dir.join("override.yml")).contains(&network));

    let told = world.berth(&sandbox.dir, "compose --profile x up -d").exits(1).stderr;
    let hints = told.lines().filter_map(|line| line.split_once("[sandbox.share]: "));
    let lines = Vec::from_iter(BTreeSet::from_iter(hints.map(|(_, line)| line))).join("\n");
    assert_eq!(
        world.tidy(&lines),
        r#"containers = ["store", "legacy", "vpn", "agent"]
namespaces = ["cgroup", "ipc", "pid", "uts"]
networks = ["kept", "office", "bridge", "host", "lan"]
paths = ["ROOT/sockets"]"#
    );

    write(world.main.join("infra.toml"), &format!("[sandbox.share]\n{lines}"));
    write(sandbox.dir.join("infra.toml"), &format!("[sandbox.share]\n{lines}"));
    world.berth(&sandbox.dir, "up --no-start").ok();
    assert_eq!(refused(), ["off"]);
    world.berth(&sandbox.dir, "compose run off").exits(1).says("debugger");
}

#[test]
fn a_path_into_the_main_checkout_leads_to_the_worktrees_code() {
    let compose = "services:
  built: {build: ../app/src}
  mounted: {image: x, volumes: ['../app/src:/src', '../app/models:/models:ro']}
  above: {build: {context: .., dockerfile: app/src/Dockerfile}}
";
    let world = World::offline(&[
        ("compose.yaml", compose),
        (".gitignore", "models/*\n!.gitkeep"),
        ("models/.gitkeep", ""),
        ("src/Dockerfile", "FROM x"),
    ]);
    let sandbox = world.sandbox("a");
    let text = world.tidy(&read(sandbox.slot_dir.join("override.yml")));
    for line in [r#"context: "ROOT/app-a/src""#, r#"source: "ROOT/app-a/src""#, "refuses above"] {
        assert!(text.contains(line), "{line}:\n{text}");
    }
    assert!(!text.contains("models") && !text.contains("refuses mounted"), "{text}");
    world.berth(&sandbox.dir, "compose up").exits(1).says("holds the main checkout's code");
}
