//! berth, ended at each step of a save, a restore and a fork. The steps are seen from outside.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::scene::{READ_MARKS, Scene, marks, wait_until};
use crate::world::{Ran, Sandbox};

#[derive(Clone, Copy, Debug)]
pub(super) enum Moment {
    /// When this folder of the state directory has so many journals.
    Journals(&'static str, usize),
    /// When berth has said this.
    Said(&'static str),
}

pub(super) const PAUSED: Moment = Moment::Said("paused 1 container");
const COPYING: Moment = Moment::Said("copying data");
pub(super) const COPIED: Moment = Moment::Said("copied the data");

impl Scene {
    /// A sandbox with enough files for a copy to be caught half-way.
    fn with_source() -> (Self, Sandbox) {
        let scene = Self::small(&[]);
        let source = scene.sandbox("source");
        scene.sh(&source.dir, "app", "cd /named; seq 3000 | xargs touch").ok();
        scene.mark(&source.dir, "old");
        (scene, source)
    }

    pub(super) fn signal_at(
        &self,
        moment: Moment,
        signal: Signal,
        dir: &Path,
        words: &str,
    ) -> Child {
        let mut child = self.berth(dir, words).spawn();
        match moment {
            Moment::Journals(folder, count) => wait_until(folder, Duration::from_millis(2), || {
                self.journals(folder) >= count || child.try_wait().unwrap().is_some()
            }),
            Moment::Said(text) => {
                let mut said =
                    BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
                let mut before = Vec::new();
                let found = said.any(|line| {
                    before.push(line);
                    before.last().is_some_and(|line| line.contains(text))
                });
                assert!(found, "`berth {words}` never said {text:?}: {before:#?}");
            }
        }
        if child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
        child
    }

    pub(super) fn kill_at(&self, moment: Moment, dir: &Path, words: &str) {
        self.signal_at(moment, Signal::KILL, dir, words).wait().unwrap();
    }

    fn journals(&self, folder: &str) -> usize {
        let entries = std::fs::read_dir(self.home.join(folder)).into_iter().flatten().flatten();
        entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')).count()
    }

    #[track_caller]
    fn expect_whole(&self, dir: &Path, text: &str) {
        let found = self.sh(dir, "app", &format!("{READ_MARKS}; ls /named | wc -l")).ok().stdout;
        assert_eq!(found, marks(text) + "3001\n");
        assert_eq!(self.git(dir, "status --porcelain").ok().stdout, "");
    }
}

#[test]
#[ignore = "slow: a save for each instant of the cut"]
fn a_save_that_is_cut_short_leaves_a_whole_snapshot_or_none() {
    let (scene, source) = Scene::with_source();
    let before = scene.objects();
    for moment in [Moment::Journals("chores", 1), Moment::Journals("chores", 2), PAUSED] {
        scene.kill_at(moment, &source.dir, "snapshot save cut");
        scene.berth(&scene.main, "ls").ok();
        assert_eq!(scene.paused(&source.project), "", "{moment:?}");
        assert_eq!((scene.snapshots(), scene.objects()), (vec![], before.clone()), "{moment:?}");
    }

    let interrupted = scene.signal_at(PAUSED, Signal::INT, &source.dir, "snapshot save cut");
    assert_eq!(Ran::from(interrupted).code, Some(130));
    assert_eq!((scene.paused(&source.project), scene.objects()), (String::new(), before));

    // A pause whose process is alive is left alone, and the copy then ends well.
    let frozen = scene.signal_at(PAUSED, Signal::STOP, &source.dir, "snapshot save kept");
    scene.berth(&scene.main, "ls").ok();
    let paused = scene.paused(&source.project);
    kill_process(Pid::from_child(&frozen), Signal::CONT).unwrap();
    assert_eq!((Ran::from(frozen).code, paused.lines().count()), (Some(0), 1));

    scene.mark(&source.dir, "new");
    scene.kill_at(COPYING, &source.dir, "snapshot save kept --force --stop");
    scene.expect_whole(&source.dir, "new");
    scene.berth(&source.dir, "snapshot restore kept").ok();
    scene.expect_whole(&source.dir, "old");
}

#[test]
fn a_restore_that_is_cut_short_is_finished_before_anything_starts() {
    let (scene, Sandbox { dir, .. }) = Scene::with_source();
    scene.berth(&dir, "snapshot save old").ok();
    scene.mark(&dir, "new");
    scene.kill_at(Moment::Journals("chores", 1), &dir, "snapshot restore old");
    scene.expect_whole(&dir, "new");

    for (moment, next) in
        [(Moment::Journals("restores", 1), "up"), (COPYING, "compose start"), (COPIED, "up")]
    {
        scene.kill_at(moment, &dir, "snapshot restore old");
        if next != "up" {
            scene.berth(&dir, "status").ok().says("has not received all of its data");
            scene.berth(&dir, "snapshot rm old").exits(1).says("is being restored");
        }
        scene.berth(&dir, next).ok();
        scene.expect_whole(&dir, "old");
        scene.mark(&dir, "new");
    }
    assert_eq!(scene.journals("restores") + scene.journals("chores"), 0);
}

#[test]
#[ignore = "slow: a fork for each instant of the cut"]
fn a_fork_that_is_cut_short_is_finished_and_its_source_goes_on() {
    let (scene, source) = Scene::with_source();
    for moment in [Moment::Journals("restores", 1), Moment::Journals("chores", 1), PAUSED] {
        scene.kill_at(moment, &scene.main, "new fork --from source");
        scene.berth(&scene.main, "snapshot ls").ok();
        assert_eq!(scene.paused(&source.project), "", "{moment:?}");
    }
    let fork = Sandbox::from(scene.berth(&scene.main, "up --json --sandbox fork").ok().json()).dir;
    scene.expect_whole(&fork, "old");
    scene.expect_whole(&source.dir, "old");

    // Data that is to be replaced stays until its successor no longer depends on the source.
    scene.mark(&fork, "new");
    scene.kill_at(PAUSED, &fork, "up --from source --force");
    scene.expect_whole(&fork, "new");
    scene.kill_at(Moment::Journals("restores", 1), &fork, "up --from source --force");
    scene.berth(&scene.main, "done source").ok();
    scene.berth(&fork, "up").ok();
    scene.expect_whole(&fork, "old");
    scene.berth(&scene.main, "done fork").ok();
    assert_eq!(scene.objects(), [""; 0]);
}
