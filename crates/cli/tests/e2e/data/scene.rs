//! A world that also removes its snapshots, and a small stack with one place of each kind.

use std::ops::Deref;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::world::{Ran, Run, World, write};

/// Has a named volume, an anonymous one and a git-ignored folder.
pub(super) const STACK: &str = "
services:
  app:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sleep infinity
    environment: {PASSWORD: '${PASSWORD:-}'}
    volumes: [named:/named, /anonymous, ./folder:/folder]
volumes:
  named:
";

pub(super) const FILES: [(&str, &str); 3] = [
    ("compose.yaml", STACK),
    (".gitignore", ".env\nfolder/*\n!folder/.gitkeep\n"),
    ("folder/.gitkeep", ""),
];

pub(super) struct Scene(World);

impl Scene {
    pub(super) fn new(files: &[(&str, &str)]) -> Self {
        Self(World::new(files))
    }

    /// [`FILES`], with `others` added or put in their place.
    pub(super) fn small(others: &[(&str, &str)]) -> Self {
        Self::new(&[&FILES, others].concat())
    }

    /// A shell script in a service.
    pub(super) fn sh(&self, dir: &Path, service: &str, script: &str) -> Run {
        self.berth(dir, &format!("exec {service} -- sh -ec")).arg(script)
    }

    /// Writes `text` to each place of [`STACK`], in place of what was there.
    pub(super) fn mark(&self, dir: &Path, text: &str) {
        self.sh(dir, "app", &mark_script(text)).ok();
    }

    #[track_caller]
    pub(super) fn expect_mark(&self, dir: &Path, text: &str) {
        assert_eq!(self.sh(dir, "app", READ_MARKS).ok().stdout, marks(text));
    }

    /// The names of this project's containers that are paused. It does not run berth.
    pub(super) fn paused(&self, project: &str) -> String {
        let filter = format!("--filter label=com.docker.compose.project={project}");
        self.docker(&format!("ps --filter status=paused --format {{{{.Names}}}} {filter}"))
            .ok()
            .stdout
    }

    /// `docker volume prune`, of this installation's volumes alone.
    pub(super) fn prune(&self) {
        // Since Engine 23, named volumes are pruned only with `--all`, which older ones refuse.
        let prune = format!("volume prune --force {}", self.own_objects());
        self.docker(&format!("{prune} --all")).output();
        self.docker(&prune).ok();
    }

    /// The ids of this installation's images that have no tag.
    pub(super) fn untagged_images(&self) -> String {
        self.docker(&format!("images --quiet --filter dangling=true {}", self.own_objects()))
            .ok()
            .stdout
    }

    fn own_objects(&self) -> String {
        let registry = std::fs::read(self.home.join("registry.json")).unwrap();
        let registry: serde_json::Value = serde_json::from_slice(&registry).unwrap();
        format!("--filter label=berth.installation={}", registry["installation"].as_str().unwrap())
    }

    pub(super) fn snapshots(&self) -> Vec<String> {
        names(&self.berth(&self.main, "snapshot ls --json").ok())
    }
}

/// The stack that plain Compose runs in the main checkout.
pub(super) struct Plain<'a> {
    scene: &'a Scene,
    pub(super) project: String,
}

impl<'a> Plain<'a> {
    /// Starts it under a name that no other test has.
    pub(super) fn up(scene: &'a Scene, name: &str) -> Self {
        let project = format!("berth-test-{name}-{}", std::process::id());
        let file = scene.main.join(".env");
        let others = std::fs::read_to_string(&file).unwrap_or_default();
        write(file, &format!("COMPOSE_PROJECT_NAME={project}\n{others}"));
        let plain = Self { scene, project };
        scene.docker("compose up --detach").ok();
        plain
    }
}

impl Drop for Plain<'_> {
    fn drop(&mut self) {
        self.scene.docker("compose down --volumes").output();
    }
}

/// The file's name differs too, so that a mix of two states shows.
pub(super) fn mark_script(text: &str) -> String {
    format!(
        "for d in /named /anonymous /folder; do rm -f $d/mark-*; echo {text} >$d/mark-{text}; done"
    )
}

pub(super) const READ_MARKS: &str = "cat /named/mark-* /anonymous/mark-* /folder/mark-*";

pub(super) fn marks(text: &str) -> String {
    format!("{text}\n").repeat(3)
}

fn names(listing: &Ran) -> Vec<String> {
    let all: Vec<serde_json::Value> = serde_json::from_str(&listing.stdout).unwrap_or_default();
    all.iter().filter_map(|each| Some(each["name"].as_str()?.to_owned())).collect()
}

impl Deref for Scene {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

#[track_caller]
pub(super) fn wait_until(what: &str, every: Duration, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(every);
    }
}
