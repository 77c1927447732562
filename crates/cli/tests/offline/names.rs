//! Which sandbox a name or a folder means.

use crate::world::{Sandbox, World, write};

const STACK: &str = "services: {web: {image: x, ports: ['8080:80']}}";

#[test]
fn a_branch_means_the_worktree_that_has_it_now() {
    let world = World::offline(&[("compose.yaml", STACK)]);
    let first = world.sandbox("b");
    world.git(&first.dir, "checkout -qb other").ok();
    for name in ["b", "other"] {
        world.berth(&world.main, "env --sandbox").arg(name).ok().prints(&first.project);
    }

    world.git(&world.main, "worktree add -q ../plain b").ok();
    world.berth(&world.main, "done b --force").exits(2).says("could mean two worktrees");
    let second = world.sandbox("b");
    world.berth(&world.main, "env --sandbox b").ok().prints(&second.project);
    let refusal = world.berth(&world.main, "done b --force").exits(2);
    refusal.says("berth done b-2").says(&format!("berth done {}", first.project));

    write(first.dir.join("work"), "");
    let hint = format!("berth done {} --force", first.project);
    world.berth(&world.main, "done other").exits(1).says(&hint);
}

#[test]
fn each_compose_project_of_a_worktree_has_its_own_sandbox() {
    let files = [("a/compose.yaml", STACK), ("b/compose.yaml", STACK), ("b/src/x", "")];
    let world = World::offline(&files);
    let a =
        Sandbox::from(world.berth(&world.main.join("a"), "new x --no-start --json").ok().json());
    world.berth(&a.dir.join("b"), "env").exits(1).says("no sandbox");
    let b = Sandbox::from(world.berth(&a.dir.join("b/src"), "up --no-start --json").ok().json());
    assert_eq!(b.status["name"], "x:b");
    assert_ne!(a.port("web", 80), b.port("web", 80));

    for (folder, words, meant) in [
        ("a", "env", &a),
        ("b", "env", &b),
        ("b", "env --sandbox x", &a),
        ("a", "up --no-start --json --sandbox x:b", &b),
    ] {
        world.berth(&a.dir.join(folder), words).ok().prints(&meant.project);
    }
    world.berth(&a.dir.join("b"), "env").ok().prints("b/compose.yaml");
    world.berth(&a.dir, "env").exits(2).says("x, x:b");
}

#[test]
fn a_folder_belongs_to_the_project_that_includes_it_or_that_moved_there() {
    let files = [
        ("compose.yaml", "include: [db/compose.yaml]"),
        ("db/compose.yaml", STACK),
        ("docs/compose.yaml", STACK),
    ];
    let world = World::offline(&files);
    let sandbox = world.sandbox("x");
    let project_in = |folder: &str| {
        world.berth(&sandbox.dir.join(folder), "up --no-start --json").ok().json()["project"]
            .clone()
    };
    assert_eq!(project_in("db"), *sandbox.project);
    assert_ne!(project_in("docs"), *sandbox.project);
    world.git(&sandbox.dir, "rm -q compose.yaml").ok();
    assert_eq!(project_in("db"), *sandbox.project);
}
