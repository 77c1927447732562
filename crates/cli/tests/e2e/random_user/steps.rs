//! What the user does. Each step returns a line that says what it was.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use super::marks::{self, Marks};
use super::{User, Worktree};
use crate::world::{Ran, read, write};

const MOST_WORKTREES: usize = 2;
/// Each pair is an edit of the Compose file, and the way back.
const EDITS: [[&str; 2]; 3] = [
    ["hostname: first", "hostname: second"],
    ["\n  extra:", "\n  #extra:"],
    ["rows:/rows]", "rows:/rows, ./data:/again]"],
];

impl User {
    pub(super) fn step(&mut self) -> String {
        if self.worktrees.is_empty() {
            return self.new_sandbox();
        }
        let index = self.random.usize(..self.worktrees.len());
        let dir = self.worktrees[index].dir.clone();
        let step = match self.random.u32(..100) {
            0..16 => self.write_file(&dir),
            16..32 => self.write_rows(index),
            32..38 => self.git(&dir, "add -A", "commit -qm work"),
            38..45 => self.change_branch(&dir),
            45..51 => self.edit_compose_file(&dir),
            51..59 => self.plain_compose(index),
            59..65 if self.worktrees.len() < MOST_WORKTREES => self.new_sandbox(),
            65..77 => {
                let all = ["up", "up", "stop", "gc --yes", "snapshot save --force s"];
                let words = self.pick(&all);
                self.berth(&dir, words)
            }
            77..90 => self.replace_data(index),
            _ => self.remove(index),
        };
        format!("{step}, in {}", dir.file_name().unwrap().display())
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())]
    }

    fn unique(&mut self, prefix: &str) -> String {
        self.counter += 1;
        format!("{prefix}-{}", self.counter)
    }

    /// Runs berth, and one time in three kills it. It may refuse, but must not crash.
    fn berth(&mut self, dir: &Path, words: &str) -> String {
        let share = self.random.f64().powi(2);
        let kill_after = (self.random.u8(..3) == 0).then(|| Duration::from_secs(4).mul_f64(share));
        let mut run = self.world.berth(dir, words);
        run.command.process_group(0);
        let mut child = run.spawn();
        let began = Instant::now();
        while child.try_wait().unwrap().is_none() {
            if kill_after.is_some_and(|time| began.elapsed() > time) {
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let ran = Ran::from(child);
        assert!(matches!(ran.code, None | Some(0..=2)), "{words}: {ran:?}");
        if ran.code.is_none() {
            // The engine finishes the last request, and the next command tidies up.
            std::thread::sleep(Duration::from_secs(1));
            self.world.berth(&self.world.main, "ls").ok();
        }
        let error = ran.stderr.lines().find(|line| line.starts_with("error")).unwrap_or_default();
        format!("berth {words} gave {:?} {error}", ran.code)
    }

    /// Runs `up`, and asks for a seed that was cut short.
    fn bring_up(&self, dir: &Path) {
        let ran = self.world.berth(dir, "up").output();
        if !ran.stderr.contains("may have done part of its work") {
            return assert_eq!(ran.code, Some(0), "{ran:?}");
        }
        write(dir.join("asked.log"), "");
        self.world.berth(dir, "setup").ok();
        std::fs::remove_file(dir.join("asked.log")).unwrap();
    }

    fn git(&self, dir: &Path, first: &str, second: &str) -> String {
        let codes = [first, second].map(|words| self.world.git(dir, words).output().code);
        format!("git {first}; git {second} gave {codes:?}")
    }

    fn branch(&self, dir: &Path) -> String {
        self.world.git(dir, "branch --show-current").ok().stdout.trim().to_owned()
    }

    fn new_sandbox(&mut self) -> String {
        // The name of a sandbox that has moved on to another branch is the one to get wrong.
        let left = self.worktrees.iter().find(|each| self.branch(&each.dir) != each.name);
        let branch = match left.map(|each| each.name.clone()) {
            Some(name) if self.worktrees.iter().all(|each| self.branch(&each.dir) != name) => name,
            _ => self.unique("branch"),
        };
        let main = self.world.main.clone();
        let from = self.pick(&["", "--from main"]);
        let step = self.berth(&main, &format!("new {branch} {from}"));
        let made = self.world.sandbox(&branch);
        let name = made.status["name"].as_str().unwrap().to_owned();
        self.worktrees.push(Worktree {
            dir: made.dir,
            project: made.project,
            name,
            rows: Marks::new(),
        });
        let rows = marks::rows(&self.world, self.worktrees.last().unwrap()).in_place();
        assert!(rows.iter().all(|row| row == "mark-main" || row == "mark-folder"), "{rows:?}");
        step
    }

    fn write_file(&mut self, dir: &Path) -> String {
        let mark = self.unique("mark");
        let name = self.pick(&["new-X.txt", "notes/X.md", "X.local", "work.txt", "settings.py"]);
        let file: PathBuf = dir.join(name.replace('X', &self.counter.to_string()));
        if name == "settings.py" {
            self.world.git(dir, "update-index --skip-worktree settings.py").ok();
        }
        write(&file, &format!("{}{mark}\n", std::fs::read_to_string(&file).unwrap_or_default()));
        self.files.insert(mark.clone());
        format!("{mark} to {name}")
    }

    fn write_rows(&mut self, index: usize) -> String {
        let marks = [self.unique("mark"), self.unique("mark")];
        let worktree = &self.worktrees[index];
        let touch = format!("exec app -- touch /rows/{} /data/{}", marks[0], marks[1]);
        if self.world.berth(&worktree.dir, &touch).output().code != Some(0) {
            self.bring_up(&worktree.dir);
            self.world.berth(&worktree.dir, &touch).ok();
        }
        self.worktrees[index].rows.extend(marks.clone());
        format!("rows {marks:?}")
    }

    fn change_branch(&mut self, dir: &Path) -> String {
        let verb = self.pick(&["checkout -qb", "branch -m"]);
        let words = format!("{verb} {}", self.unique("branch"));
        self.git(dir, &words, "status")
    }

    fn edit_compose_file(&mut self, dir: &Path) -> String {
        let file = dir.join("compose.yaml");
        let text = read(&file);
        let [one, other] = self.pick(&EDITS);
        let (from, to) = if text.contains(one) { (one, other) } else { (other, one) };
        write(&file, &text.replace(from, to));
        format!("compose.yaml has {to:?}")
    }

    fn plain_compose(&mut self, index: usize) -> String {
        let words = self.pick(&["up -d", "down", "down -v", "down -v --remove-orphans"]);
        let worktree = &mut self.worktrees[index];
        if words.contains("-v") {
            let named = marks::rows(&self.world, worktree).volumes;
            worktree.rows.retain(|row| !named.contains(row));
        }
        let ran = self.world.command(&worktree.dir, "docker", &format!("compose {words}")).output();
        format!("docker compose {words} gave {:?}", ran.code)
    }

    /// The undo copy takes what is in place, and gives up what it held.
    fn replace_data(&mut self, index: usize) -> String {
        let dir = self.worktrees[index].dir.clone();
        self.bring_up(&dir);
        let before = marks::rows(&self.world, &self.worktrees[index]).in_place();
        self.worktrees[index].rows.clone_from(&before);
        let all = [
            "snapshot restore s",
            "snapshot undo",
            "up --from main --force",
            "up --from empty --force",
        ];
        let words = self.pick(&all);
        let step = self.berth(&dir, words);
        if !step.contains("Some(0)") || self.random.bool() {
            return step;
        }
        self.world.berth(&dir, "snapshot undo").ok();
        assert_eq!(marks::rows(&self.world, &self.worktrees[index]).in_place(), before, "{step}");
        format!("{step}, and undone")
    }

    fn remove(&mut self, index: usize) -> String {
        let Worktree { dir, name, .. } = &self.worktrees[index];
        let name = if self.random.bool() { name.clone() } else { self.branch(dir) };
        let on_it = self.worktrees.iter().position(|each| self.branch(&each.dir) == name);
        let meant = on_it.unwrap_or(index);

        let flag = self.pick(&["", "", "--force", "--keep-worktree"]);
        let main = self.world.main.clone();
        let folder = marks::rows(&self.world, &self.worktrees[meant]).folder;
        let step = self.berth(&main, &format!("done {name} {flag}"));
        let listed = self.world.berth(&main, "ls --json").ok().json();
        let worktree = &mut self.worktrees[meant];
        let is_whole =
            |each: &Value| each["project"] == *worktree.project && each["state"] != "removing";
        if listed.as_array().unwrap().iter().any(is_whole) {
            return step;
        }
        self.world.berth(&main, "gc").ok();
        if worktree.dir.exists() {
            // `done` named the volumes and the copies, but not the data folder.
            worktree.rows.retain(|row| folder.contains(row));
        } else {
            assert_ne!(flag, "--keep-worktree");
            self.worktrees.remove(meant);
        }
        step
    }
}
