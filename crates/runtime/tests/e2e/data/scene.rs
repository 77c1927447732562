//! Volumes, images and containers of a test's own, made and examined with the Docker CLI.

use std::future::pending;
use std::time::Duration;

use runtime::data::{CopyEvent, CopyPlan, CopyReport, DataError, Location, Storage};
use runtime::{Engine, Labels};
use tempfile::TempDir;

use crate::stack::{BASE, clean_up, docker, engine, unique_name};
use crate::test_engine::TestEngine;

pub(super) const NO_IMAGES: &[&str] = &[];

/// The images for each way to copy that the engine has: by a helper, and by archives.
pub(super) fn ways_to_copy() -> Vec<&'static [&'static str]> {
    let mut ways: Vec<&[&str]> = vec![&[BASE]];
    ways.extend(TestEngine::current().has_whole_archives().then_some(NO_IMAGES));
    ways
}

pub(super) struct Scene {
    pub(super) engine: Engine,
    pub(super) labels: Labels,
    name: String,
    dir: TempDir,
}

impl Scene {
    pub(super) async fn new() -> Self {
        let name = unique_name();
        let labels = Labels::new().with("runtime-test", &name);
        Self { engine: engine().await, labels, name, dir: TempDir::new().unwrap() }
    }

    pub(super) fn storage(&self, images: &[&str]) -> Storage {
        // The archive method must get such a value through a Dockerfile instruction.
        let labels = self.labels.clone().with("note", r#"é "$HOME" \ '"#);
        self.engine.storage(&labels, images.iter().copied()).unwrap()
    }

    pub(super) fn name(&self, what: &str) -> String {
        format!("{}-{what}", self.name)
    }

    pub(super) async fn volume(&self, what: &str) -> Location {
        self.storage(NO_IMAGES).create_volume(&self.name(what), &self.labels).await.unwrap()
    }

    /// A volume with these options of the local driver.
    pub(super) fn special_volume(&self, what: &str, options: &[&str]) -> Location {
        let name = self.name(what);
        let label = self.label();
        let options: Vec<_> = options.iter().flat_map(|option| ["--opt", option]).collect();
        docker(&[&["volume", "create", &label, &name], &options[..]].concat()).unwrap();
        Location::Volume(name)
    }

    pub(super) fn folder(&self, what: &str) -> Location {
        // Podman can mount no path that has both.
        let comma = if TestEngine::current().is_podman() { "" } else { "," };
        let path = self.dir.path().join(format!("{what}: é{comma} ü"));
        std::fs::create_dir(&path).unwrap();
        Location::Folder(path)
    }

    /// The base image as `script` leaves it.
    pub(super) fn image(&self, what: &str, script: &str) -> String {
        let name = self.name(what);
        docker(&[
            "run",
            "--network=none",
            &self.label(),
            "--name",
            &name,
            BASE,
            "sh",
            "-ec",
            script,
        ])
        .unwrap();
        docker(&["commit", &name, &name]).unwrap();
        docker(&["rm", &name]).unwrap();
        name
    }

    /// Runs a script as root with the locations at /0, /1 and so on, and returns its output.
    pub(super) fn sh(&self, locations: &[&Location], script: &str) -> String {
        self.run(&["--rm"], locations, script)
    }

    /// Leaves a script running, under a health check that is nearly always under way.
    pub(super) fn service(&self, locations: &[&Location], script: &str) -> String {
        let options = ["--detach", "--health-cmd=true", "--health-interval=100ms"];
        self.run(&options, locations, script)
    }

    pub(super) fn state(&self, container: &str) -> String {
        docker(&["inspect", "--format={{.State.Status}}", container]).unwrap()
    }

    /// The containers and images that helpers have left.
    pub(super) fn helpers(&self) -> String {
        let ours = format!("--filter=label=runtime-test={}", self.name);
        let list =
            |kind| docker(&[kind, "ls", "-aq", &ours, "--filter=label=berth.helper"]).unwrap();
        list("container") + &list("image")
    }

    pub(super) async fn copy(
        &self,
        images: &[&str],
        plan: &CopyPlan,
    ) -> (Result<CopyReport, DataError>, Vec<CopyEvent>) {
        let mut events = Vec::new();
        let outcome = self.storage(images).copy(plan, |event| events.push(event), pending()).await;
        assert_eq!(self.helpers(), "");
        (outcome, events)
    }

    /// Checks that a copy which would have to pause a writer is refused, and changes nothing.
    pub(super) async fn refuses_to_pause(&self) {
        let (source, target) = (self.volume("source").await, self.volume("target").await);
        self.sh(&[&target], "echo kept >/0/file");
        let writer = self.service(&[&source], "sleep 600");
        let plan = CopyPlan::new().copy(source, target.clone()).pausing([&writer]);
        let error = self.copy(&[BASE], &plan).await.0.unwrap_err();
        assert!(error.to_string().contains("cannot pause") && error.hint().is_some(), "{error}");
        assert_eq!(self.sh(&[&target], "cat /0/file"), "kept");
    }

    fn run(&self, options: &[&str], locations: &[&Location], script: &str) -> String {
        let mount = |(index, location): (usize, &&Location)| match location {
            Location::Volume(name) => format!("--volume={name}:/{index}"),
            Location::Folder(path) => {
                format!(r#"--mount=type=bind,"source={}",target=/{index}"#, path.display())
            }
            other => panic!("cannot mount {other}"),
        };
        let mounts: Vec<_> = locations.iter().enumerate().map(mount).collect();
        let mounts: Vec<_> = mounts.iter().map(String::as_str).collect();
        let run = ["run", "--network=none", "--userns=host", &self.label()];
        docker(&[&run, options, &mounts, &[BASE, "sh", "-ec", script]].concat()).unwrap()
    }

    fn label(&self) -> String {
        format!("--label=runtime-test={}", self.name)
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        // Only root can delete what containers wrote in the folders.
        if self.dir.path().read_dir().unwrap().next().is_some() {
            self.sh(&[&Location::folder(self.dir.path())], "rm -rf /0/*");
        }
        clean_up(&self.labels, &self.name);
    }
}

pub(super) async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..600 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("never happened: {what}");
}
