//! The same faults, in every command that changes something, on a project with data, a step and a
//! process. After each, the user types the command again.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use serde_json::Value;

use super::{Lane, in_lanes};
use crate::fleet::{list, states};
use crate::processes::project::unused_port;
use crate::world::{read, write};

const SETTINGS: &str = "
[[setup]]
name = 'migrate'
service = 'db'
run = 'echo half > /data/schema; sleep 0.2; echo whole > /data/schema'

[processes]
worker = { run = 'echo $$ >> ../workers; exec sleep 86400' }

[agent]
image = 'berth-example/base'
";

/// Its one case overwrites the rows, which the reset must bring back.
const MATRIX: &str = "
[program]
command = ['sh', '-c', 'echo smoke > /data/rows', 'sh']
runs_in = { service = 'db' }

[target]
guard = { exec = ['cat', '/data/schema'], contains = 'whole' }

[write_sandbox]
overwrite = []
";

#[test]
#[ignore = "slow: a round has some twenty commands, each run twice"]
fn after_a_fault_in_any_command_the_same_command_finishes_the_job() {
    in_lanes(24, |mut lane| {
        let port = unused_port();
        let settings = format!("{SETTINGS}\n[sandbox.ports]\nPORT = {port}\n");
        write(lane.world.main.join("infra.toml"), &settings);
        write(lane.world.main.join("smoke.toml"), MATRIX);
        lane.world.commit(&lane.world.main);
        for branch in (0..).map(|number| format!("b{number}")) {
            if lane.remaining == 0 {
                break;
            }
            lane.start(&branch);
            lane.copy_data(&branch);
            lane.run_commands(&branch);
            lane.focus(&branch, port);
            lane.clean_up(&branch);
            assert!(is_free(port), "the focus has outlived its sandbox");
        }
    });
}

fn is_free(port: u16) -> bool {
    TcpListener::bind(("127.0.0.1", port)).is_ok()
}

impl Lane {
    fn start(&mut self, branch: &str) {
        self.retry("new", branch);
        self.write_rows(branch, "first");
        for command in ["setup --force", "restart", "stop", "up"] {
            self.retry(command, &format!("--sandbox {branch}"));
        }
        self.assert_runs_with(branch, "first");
    }

    fn copy_data(&mut self, branch: &str) {
        let named = format!("--sandbox {branch}");
        self.retry("snapshot save --force kept", &named);
        self.write_rows(branch, "second");
        self.retry("snapshot restore kept", &named);
        self.assert_runs_with(branch, "first");

        // A second undo would take back the first, so `up` finishes this one.
        self.write_rows(branch, "third");
        self.ok(&format!("snapshot restore kept {named}"));
        self.disturb("snapshot undo", &named);
        self.ok(&format!("up {named}"));
        if self.rows(branch) == "first" {
            self.ok(&format!("snapshot undo {named}"));
        }
        self.assert_runs_with(branch, "third");

        let fork = format!("{branch}-fork");
        self.disturb("new --from", &format!("{branch} {fork}"));
        self.ok(&format!("new {fork} --from {branch} --force"));
        self.assert_runs_with(&fork, "third");
        self.retry("up --force --from kept", &format!("--sandbox {fork}"));
        self.assert_runs_with(&fork, "first");
        self.retry("done", &fork);
        self.assert_runs_with(branch, "third");
    }

    fn run_commands(&mut self, branch: &str) {
        let named = format!("--sandbox {branch}");
        let matrix = format!("../app-{branch}/smoke.toml");
        self.retry("smoke run", &format!("{named} --file {matrix}"));
        self.retry("exec", &format!("{named} db sleep 0.2"));
        self.retry("shell", &format!("{named} -- sleep 0.2"));
        self.retry("compose", &format!("{named} ps"));
        self.assert_runs_with(branch, "third");
        self.retry("run", &format!("{named} -- sleep 0.2"));
        self.retry("trust", &named);
        self.ok(&format!("up {named}"));
        self.assert_runs_with(branch, "third");
    }

    fn focus(&mut self, branch: &str, port: u16) {
        for (command, is_taken) in [("focus", true), ("focus --off", false), ("focus", true)] {
            self.retry(command, branch);
            let is_marked = !list(&self.world)[0]["focus"].is_null();
            assert_eq!((is_marked, !is_free(port)), (is_taken, is_taken), "after {command}");
        }
    }

    fn clean_up(&mut self, branch: &str) {
        let dir = self.world.root.join(format!("app-{branch}"));
        write(dir.join("work.txt"), branch);
        self.world.commit(&dir);
        self.world.git(&self.world.main, "merge --ff-only").arg(branch).ok();
        for command in ["done --merged --yes", "snapshot rm kept", "template rm --all", "gc --yes"]
        {
            self.retry(command, "");
        }

        // The run after a killed smoke run saves the data that its reset replaces.
        let snapshots = self.world.berth(&self.world.main, "snapshot ls --json").ok().json();
        for name in snapshots.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()) {
            assert!(name.starts_with("before-smoke-reset-"), "{name}");
            self.ok(&format!("snapshot rm {name}"));
        }

        assert_eq!(states(&self.world), [""; 0]);
        assert_eq!(self.world.all_objects(), [""; 0], "an object leaked");
        assert_eq!(fs::read_dir(self.world.home.join("slots")).unwrap().count(), 0);
        assert_eq!(self.running_workers(), 0);
    }

    /// Runs a command with a fault, and then without. A removal may find its job done.
    #[track_caller]
    fn retry(&mut self, command: &'static str, rest: &str) {
        self.disturb(command, rest);
        self.sometimes_collect();
        let again = self.world.berth(&self.world.main, &format!("{command} {rest}")).output();
        let is_gone = matches!(command, "done" | "snapshot rm kept")
            && ["no sandbox", "no snapshot"].iter().any(|text| again.stderr.contains(text));
        assert!(again.code == Some(0) || is_gone, "{command} {rest}: {again:?}");
    }

    #[track_caller]
    fn ok(&self, words: &str) -> String {
        self.world.berth(&self.world.main, words).ok().stdout
    }

    fn write_rows(&self, branch: &str, rows: &str) {
        let words = format!("--sandbox {branch} exec db -- sh -c");
        self.world.berth(&self.world.main, &words).arg(format!("printf {rows} > /data/rows")).ok();
    }

    fn rows(&self, branch: &str) -> String {
        self.ok(&format!("--sandbox {branch} exec db cat /data/rows"))
    }

    /// The sandbox runs with whole data, and every sandbox has its process just once.
    #[track_caller]
    fn assert_runs_with(&self, branch: &str, rows: &str) {
        let all = list(&self.world);
        let is_running = |each: &Value| each["state"] == "running";
        assert!(all.iter().all(is_running), "{all:#?}");
        assert_eq!(self.rows(branch), rows);
        assert_eq!(self.ok(&format!("--sandbox {branch} exec db cat /data/schema")), "whole\n");
        assert_eq!(self.running_workers(), all.len());
    }

    /// Counts the processes that have ever been started and still are in a worktree of this lane.
    fn running_workers(&self) -> usize {
        let is_running = |id: &&str| {
            let folder = fs::read_link(Path::new("/proc").join(id).join("cwd"));
            folder.is_ok_and(|folder| folder.starts_with(&self.world.root))
        };
        read(self.world.root.join("workers")).lines().filter(is_running).count()
    }
}
