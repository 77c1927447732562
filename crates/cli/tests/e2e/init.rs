//! `berth init`, held against running stacks.

use crate::world::World;

const COMPOSE: &str = "\
services:
  app:
    image: berth-example/base
    command: sleep 600
    init: true
    stop_grace_period: 0s
    environment:
      SEEN: ${TOKEN:?}|${FROM_DOTENV}|${LEFT_UNSET}|${ONLY_IN_SAMPLE}|${LEVEL:-info}
      PASSED:
    env_file: [{path: local.env, required: false}]
    volumes: ['./app.conf:/app.conf:ro', './data:/data']
";

#[test]
fn a_project_that_started_before_init_starts_the_same_after_it() {
    let world = World::new(&[
        ("compose.yaml", COMPOSE),
        (".gitignore", ".env\napp.conf\ndata/\nlocal.env\n"),
        (".env", "FROM_DOTENV=dotenv\n"),
        (".env.example", "FROM_DOTENV=x\nONLY_IN_SAMPLE=y\nLEFT_UNSET=\n"),
        ("app.conf", "conf\n"),
        ("data/rows", "the main stack's\n"),
    ]);
    let seen_in = |name: &str| {
        world.berth(&world.main, "new").arg(name).env("TOKEN", "shell").ok();
        let look = "echo $SEEN ${PASSED-unset}; cat /app.conf; ls /data";
        let exec = world.berth(&world.main, &format!("--sandbox {name} exec app -- sh -c"));
        exec.arg(look).ok().stdout
    };
    let before = seen_in("before");
    assert_eq!(before, "shell|dotenv|||info unset\nconf\n");

    world.berth(&world.main, "init --auto").ok().says("with 5 new entries");
    world.commit(&world.main);
    assert_eq!(seen_in("after"), before);
}
