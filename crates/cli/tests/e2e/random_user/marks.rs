//! Looking for the marks, without running berth.

use std::collections::BTreeSet;

use super::Worktree;
use crate::world::World;

pub(super) type Marks = BTreeSet<String>;

/// The rows of one sandbox, by where they are.
#[derive(Default)]
pub(super) struct Rows {
    pub(super) volumes: Marks,
    pub(super) folder: Marks,
    /// In the copies that belong to the sandbox. Snapshots do not count.
    pub(super) copies: Marks,
}

impl Rows {
    pub(super) fn in_place(&self) -> Marks {
        &self.volumes | &self.folder
    }

    pub(super) fn all(&self) -> Marks {
        &self.in_place() | &self.copies
    }
}

fn marks_in(text: &str) -> Marks {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with("mark-")).map(str::to_owned).collect()
}

/// Those in any worktree, in the trash, or on a branch.
pub(super) fn in_files(world: &World) -> Marks {
    let script = "grep -rIh --exclude-dir=.git mark- .; git -C app log --branches -p";
    marks_in(&world.command(&world.root, "sh", "-c").arg(script).ok().stdout)
}

pub(super) fn rows(world: &World, worktree: &Worktree) -> Rows {
    let filter = format!("--filter label=berth.sandbox={}", worktree.project);
    let volumes = |more: &str| world.docker(&format!("volume ls -q {filter} {more}")).ok().stdout;
    let copies = volumes("--filter label=berth.copy");
    let mount = |name: &str| {
        let kind = if copies.lines().any(|copy| copy == name) { "copy" } else { "own" };
        format!("-v {name}:/found/{kind}/{name}:ro")
    };
    let mounts: Vec<_> = volumes("").lines().map(mount).collect();
    let mut rows = Rows::default();
    if !mounts.is_empty() {
        let run = format!("run --rm --network none {} berth-example/base", mounts.join(" "));
        let found = world.docker(&format!("{run} find /found -name mark-*")).ok().stdout;
        let under = |folder| found.lines().filter(move |line| line.starts_with(folder));
        rows.volumes = under("/found/own").flat_map(marks_in).collect();
        rows.copies = under("/found/copy").flat_map(marks_in).collect();
    }
    let folder = world.command(&world.root, "ls", "").arg(worktree.dir.join("data"));
    rows.folder = marks_in(&folder.output().stdout);
    rows
}

/// The main stack's container with its start time and data, and the main checkout's status.
pub(super) fn main_stack(world: &World, project: &str) -> String {
    let container = format!("{project}-app-1");
    let data = world.docker(&format!("exec {container} ls /rows /data")).ok().stdout;
    let start =
        world.docker(&format!("inspect -f {{{{.State.StartedAt}}}} {container}")).ok().stdout;
    data + &start + &world.git(&world.main, "status --porcelain").ok().stdout
}
