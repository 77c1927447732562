//! Routes that were written since the last `up`.

use super::{compose, inspect};
use crate::world::{World, write};

const STACK: &str =
    "x-idle: &idle {image: berth-example/base, command: sleep 600, stop_signal: SIGKILL}
networks: {back: {internal: true, labels: {tier: back}}}
services:
  web:
    <<: *idle
    networks: {default: {priority: 5}, back: {aliases: [www]}}
    labels: {traefik.http.routers.web.rule: Host(`web.localhost`)}
  db: {<<: *idle, networks: [back]}
";

#[test]
fn plain_compose_shows_no_route_that_berth_has_not_hidden() {
    let world = World::new(&[("compose.yaml", STACK)]);
    let sandbox = world.sandbox("a");
    let (dir, project) = (&sandbox.dir, &sandbox.project);
    let route = "traefik.http.routers.new.rule";
    let with_route = || {
        let filters = format!("-f label={route} -f label=com.docker.compose.project={project}");
        world.docker(&format!("ps --all --quiet {filters}")).ok().stdout
    };
    let back = inspect(&world, &format!("{project}_back"));
    assert_eq!((&back["Internal"], &back["Labels"]["tier"]), (&true.into(), &"back".into()));

    let labels = format!("labels: {{{route}: x}}");
    write(dir.join("compose.yaml"), &STACK.replace("[back]", &format!("[back], {labels}")));
    compose(&world, dir, "up --detach").ok();
    assert_eq!(with_route(), "");

    for networks in ["", "networks: [back]"] {
        let added = format!("{STACK}  new: {{<<: *idle, {labels}, {networks}}}\n");
        write(dir.join("compose.yaml"), &added);
        compose(&world, dir, "up --detach").exits(1).says("run `berth up` first");
        assert_eq!(with_route(), "");
    }

    world.berth(dir, "up").ok();
    compose(&world, dir, "exec -T new getent hosts www").ok();
    assert_eq!(with_route(), "");
    compose(&world, dir, "down").ok();
    assert_eq!(world.objects(), [""; 0]);
}
