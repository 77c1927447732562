//! Nothing starts on folders that the engine does not see.

use std::fs;

use super::far_engine::FarEngine;
use super::ssh::Sshd;
use super::{get, selecting};
use crate::fleet::proxy::Proxy;
use crate::serve::server::{Serve, name_of, park};
use crate::world::{Sandbox, World, read, write};

const COMPOSE: &str = "\
services:
  web:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: httpd -f -p 80 -h /site
    ports: ['8080:80']
    volumes:
      - ./site:/site
      - ./uploads:/uploads
      - ../models:/models:ro
      - ./note.txt:/site/more/note.txt:ro
      - /etc/passwd:/engines-own:ro
";

fn world() -> World {
    let world = World::new(&[
        ("compose.yaml", COMPOSE),
        (".gitignore", "uploads\nmore\n"),
        ("note.txt", "a note"),
        ("site/index.html", "from the worktree"),
    ]);
    write(world.root.join("models/large"), "weights");
    world
}

/// Behind a proxy, the engine's process cannot be found, as on a Mac.
#[test]
fn an_engine_that_shares_the_files_passes_the_probe_and_keeps_nothing_of_it() {
    let world = world();
    let proxy = Proxy::start(&world);
    let new = world.berth(&world.main, "new a --no-start --json --verbose");
    let ran = new.env("DOCKER_HOST", proxy.address()).ok().says("look for this machine's files");
    assert!(!ran.stderr.contains("does not see"), "{}", ran.stderr);
    assert_eq!(world.all_objects(), [""; 0]);

    // Docker Desktop cannot make the mount point of a file inside another mount.
    let sandbox = Sandbox::from(ran.json());
    assert_eq!(read(sandbox.dir.join("site/more/note.txt")), "");
    let mut names = fs::read_dir(&sandbox.dir).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| !name.to_string_lossy().contains("probe")));
}

#[test]
#[ignore = "slow: starts a second engine, and installs OpenSSH"]
fn what_the_engine_does_not_see_is_refused_before_anything_is_created() {
    let world = world();
    let far = FarEngine::start(&world);
    let sshd = Sshd::start(&world, &far);
    let over_ssh = sshd.variables();
    let by_socket = [("DOCKER_HOST", far.address())];

    for (name, variables, way_out) in
        [("vm", &by_socket[..], "File sharing"), ("far", &over_ssh[..], "run berth there")]
    {
        let dir = world.root.join(name);
        world.git(&world.main, "worktree add -q").arg(&dir).ok();
        let berth = |words: &str| selecting(world.berth(&dir, words), variables);
        let unseen = format!("does not see {}, so web would start on empty", dir.display());

        far.hide(&dir);
        berth("up").exits(1).says(&unseen).says("compose.yaml:9").says(way_out);
        // A copy will not do, as nothing that is written later would be in it.
        far.inside("cp -a").arg(world.main.join(".")).arg(&dir).ok();
        berth("up").exits(1).says(&unseen);
        assert_ne!(berth("compose up -d").output().says(&unseen).code, Some(0));
        let agent = "run --network none --image berth-example/base -- cat site/index.html";
        berth(agent).exits(125).says("does not see this machine's");
        far.share(&dir);

        far.hide(&world.root.join("models"));
        berth("up").exits(1).says("models, so web would").says("compose.yaml:11");
        far.share(&world.root.join("models"));
        assert_eq!(far.objects(), "");

        let sandbox = Sandbox::from(berth("up --json").ok().json());
        berth("exec web cat /site/more/note.txt /models/large").ok().prints("a noteweights");
        berth(agent).ok().prints("from the worktree");
        if name == "far" {
            assert_eq!(get(sandbox.port("web", 80), "/").unwrap(), "from the worktree");
        }
        write(dir.join("uploads/file"), "saved");
        berth("snapshot save one").ok();
        write(dir.join("uploads/file"), "changed");
        berth("snapshot restore one").ok();
        assert_eq!(read(dir.join("uploads/file")), "saved");
        berth("snapshot rm one").ok();
        berth("done --force").ok();
        assert_eq!(far.objects(), "");
    }
}

#[test]
#[ignore = "slow: starts a second engine"]
fn a_parked_sandbox_is_not_woken_on_an_engine_that_has_lost_its_files() {
    let world = world();
    let far = FarEngine::start(&world);
    let sandbox = Sandbox::from(far.select(world.berth(&world.main, "new a --json")).ok().json());
    park(&world, &sandbox);

    far.hide(&sandbox.dir);
    let serve = Serve::start(&world, "");
    serve.get(name_of(&sandbox, "web")).is(503, "its engine no longer sees");
    assert_eq!(far.docker("ps -q").ok().stdout, "");
    far.share(&sandbox.dir);
    world.berth(&world.main, "done a --force").ok();
}
