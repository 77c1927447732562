//! Services that reach beyond their stack, and mounts that reach beyond their worktree.

use std::fs;

use crate::world::{World, read, write};

#[test]
fn no_way_of_running_compose_starts_what_up_refuses() {
    let compose = "services:
  seed:
    image: berth-example/base
    network_mode: host
    pid: host
    userns_mode: host
    command: touch /out/seeded
    volumes: ['./out:/out']";
    let world =
        World::new(&[("compose.yaml", compose), (".gitignore", ".env\nout/"), (".env", "")]);
    world.berth(&world.main, "new a").exits(1).says(r#"networks = ["host"]"#);
    let sandbox = world.sandbox("--no-start a");
    world.berth(&sandbox.dir, "compose up").exits(1).says(r#"namespaces = ["pid"]"#);
    for words in ["compose up", "compose run -T seed"] {
        world.command(&sandbox.dir, "docker", words).exits(1).says("berth refuses seed");
    }
    assert_eq!(world.objects(), [""; 0]);

    write(world.main.join("infra.toml"), "sandbox.share = {networks=['host'], namespaces=['pid']}");
    world.berth(&sandbox.dir, "up").ok().prints("the host's network");
    fs::remove_file(sandbox.dir.join("out/seeded")).unwrap();
    world.berth(&sandbox.dir, "compose run -T seed").ok();
    assert!(sandbox.dir.join("out/seeded").exists());
}

#[test]
fn the_audit_refuses_what_the_plan_did_not_see() {
    let compose = "services: {app: {image: berth-example/base, command: 'true'}}";
    let world = World::new(&[("compose.yaml", compose)]);
    // A Compose that reads one more file than berth does.
    let (wrapper, extra) = (world.root.join("compose.sh"), world.root.join("extra.yaml"));
    write(
        &extra,
        "services: {app: {pid: host, ipc: host, userns_mode: host, network_mode: bridge}}",
    );
    let script = r#"for word; do shift; [ "$word" = create ] && set -- "$@" -f "$EXTRA"
        set -- "$@" "$word"; done; exec docker compose "$@""#;
    write(&wrapper, script);
    let program = format!("sh '{}'", wrapper.display());
    let new = world.berth(&world.main, "new a").env("BERTH_COMPOSE", program).env("EXTRA", extra);
    new.exits(1).says("`pid: host`").says("`ipc: host`").says("the network bridge");
}

#[test]
fn a_dev_container_and_a_relative_worktree_run_the_worktrees_code_and_git() {
    let compose = "x-base: &base
  {image: berth-example/base, command: sleep 600, init: true, stop_grace_period: 0s}
services:
  dev: {<<: *base, volumes: ['..:/workspaces:cached']}
  api: {<<: *base, volumes: ['.:/app']}";
    let world = World::new(&[
        ("compose.yaml", compose),
        ("infra.toml", "sandbox.share.paths = ['..']"),
        ("code", "main"),
    ]);
    world.git(&world.main, "worktree add -q -b a ../app-a").ok();
    let dir = world.root.join("app-a");
    // What `git worktree add --relative-paths` writes.
    write(dir.join(".git"), "gitdir: ../app/.git/worktrees/app-a\n");
    write(dir.join("code"), "branch");
    world.berth(&dir, "up").ok();

    for (service, path) in [("dev", "/workspaces/app"), ("api", "/app")] {
        let script =
            format!("cd {path}; cat code; git -c safe.directory='*' status -sb; touch new");
        let seen = world.berth(&dir, &format!("exec {service} -- sh -c")).arg(script).ok().stdout;
        assert!(seen.starts_with("branch## a\n M code\n"), "{seen}");
    }
    assert!(dir.join("new").exists() && !world.main.join("new").exists());
    assert_eq!(read(dir.join(".git")), "gitdir: ../app/.git/worktrees/app-a\n");
}
