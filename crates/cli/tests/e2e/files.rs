//! What a worktree lacks, in a stack that really builds and runs.

use std::fs;

use crate::world::{World, read, write};

#[test]
fn a_stack_runs_on_an_ignored_context_and_env_file_and_survives_a_move() {
    let compose = "services:
  app:
    build: vendor/sail
    command: sleep 600
    init: true
    stop_grace_period: 0s
    environment: {GREETING: '${GREETING:?}'}
    volumes: [.:/app, ./conf:/conf:ro, data:/data]
volumes: {data: {}}";
    let world = World::new(&[
        ("compose.yaml", compose),
        ("infra.toml", "[sandbox]\nenv_file = 'src/.env'"),
        (".gitignore", "/vendor\n.env*"),
        ("vendor/sail/Dockerfile", "FROM berth-example/base\nCOPY mark /mark"),
        ("vendor/sail/mark", "built "),
        ("src/.env", "GREETING=hello\nCOMPOSE_PROJECT_NAME=of-the-main-checkout\n"),
        ("src/.env.local", "LOCAL=1 "),
        ("src/index", ""),
        ("conf/app.ini", "sparse "),
    ]);
    world.git(&world.main, "sparse-checkout set --cone src").ok();

    let sandbox = world.sandbox("a");
    let show = "cat /mark /app/src/.env.local /conf/app.ini; echo $GREETING | tee /data/row";
    let shown = world.berth(&sandbox.dir, "exec app -- sh -c").arg(show).ok().stdout;
    assert_eq!(shown, "built LOCAL=1 sparse hello\n");
    assert!(read(sandbox.dir.join("src/.env")).contains(&sandbox.project));

    let moved = world.root.join("moved");
    fs::rename(&sandbox.dir, &moved).unwrap();
    world.berth(&moved, "up").ok();
    world
        .berth(&moved, "exec app -- cat /data/row /app/src/.env.local")
        .ok()
        .prints("hello\nLOCAL");

    write(moved.join("vendor/sail/mark"), "as a package manager would");
    world.berth(&moved, "done").ok();
    assert!(!moved.exists());
    assert_eq!(world.objects(), Vec::<String>::new());
}
