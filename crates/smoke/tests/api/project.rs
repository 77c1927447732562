//! A folder with the notes CLI, its matrix and its store.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use smoke::{
    Address, CaseResult, Error, Host, Invocation, Matrix, Output, Report, Sandbox, SandboxError,
    Selection, Smoke, Status, Variables,
};
use tempfile::TempDir;

pub(crate) const MATRIX: &str = include_str!("notes.toml");
pub(crate) const TOKEN: &str = "s3cr3t+t0ken";
const PORT: u16 = 4100;

pub(crate) struct Project {
    pub(crate) dir: PathBuf,
    pub(crate) values: Vec<(String, String)>,
    pub(crate) jobs: usize,
    pub(crate) can_reset: bool,
    _owner: Option<TempDir>,
}

impl Project {
    pub(crate) fn new(fault: &str) -> Self {
        let owner = tempfile::Builder::new().prefix("mes notes é").tempdir().unwrap();
        let dir = owner.path().to_owned();
        fs::create_dir(dir.join("store")).unwrap();
        for (name, text) in [
            ("notes.sh", include_str!("notes.sh")),
            ("smoke.toml", MATRIX),
            ("read me.txt", "tracked"),
            ("store/book-0", "not ours\n"),
            ("calls", ""),
        ] {
            fs::write(dir.join(name), text).unwrap();
        }
        Self { _owner: Some(owner), ..Self::at(dir, fault) }
    }

    pub(crate) fn at(dir: PathBuf, fault: &str) -> Self {
        let mut project = Self { dir, values: Vec::new(), jobs: 1, can_reset: false, _owner: None };
        project.set("NOTES_URL", &format!("http://localhost:{PORT}"));
        project.set("TOKEN", TOKEN);
        project.set("FAULT", fault);
        project
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.values.push((name.into(), value.into()));
    }

    pub(crate) fn edit(&self, from: &str, to: &str) {
        let text = self.read("smoke.toml");
        assert!(text.contains(from), "{from}");
        fs::write(self.dir.join("smoke.toml"), text.replace(from, to)).unwrap();
    }

    pub(crate) fn with<T>(&self, work: impl FnOnce(Smoke<'_>) -> T) -> T {
        let matrix = Matrix::load(self.dir.join("smoke.toml")).unwrap();
        let variables = Variables::new().env_file(self.values.clone());
        work(Smoke::new(&matrix, self).variables(variables).jobs(self.jobs))
    }

    pub(crate) fn state_dir(&self) -> PathBuf {
        self.dir.join("state")
    }

    pub(crate) fn try_run(&self, selection: &Selection) -> Result<Report, Error> {
        let report = self.with(|smoke| smoke.run(self.state_dir(), selection));
        assert!(!self.read("calls").contains("wipe"), "a DANGEROUS command was run");
        report
    }

    pub(crate) fn run(&self) -> Report {
        self.try_run(&Selection::all()).unwrap()
    }

    pub(crate) fn run_only(&self, command: &str) -> Report {
        self.try_run(&Selection::all().commands([command.parse().unwrap()])).unwrap()
    }

    pub(crate) fn clean_up(&self) -> Report {
        self.with(|smoke| smoke.clean_up(self.state_dir())).unwrap()
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap()
    }

    /// The kinds of record in the store, besides the one that was there first and must stay.
    pub(crate) fn remains(&self) -> Vec<String> {
        assert_eq!(self.read("store/book-0"), "not ours\n");
        let files = fs::read_dir(self.dir.join("store")).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut kinds: Vec<String> =
            names.filter(|n| n != "book-0").map(|n| n.split('-').next().unwrap().into()).collect();
        kinds.sort();
        kinds
    }

    pub(crate) fn wait_for_the_hang(&self) {
        wait_until("the CLI hangs", || self.dir.join("hanging").exists());
    }

    pub(crate) fn assert_the_hang_was_killed(&self) {
        assert_all_end(&self.read("pids"));
    }

    /// Text with all that differs between runs made constant.
    pub(crate) fn steady(&self, text: &str) -> String {
        let rules = [
            (r"smoke\d+[a-z]{8}", "NAME"),
            (r"\b(book|page|audit|cache)-\d+", "$1-N"),
            (r#"(time=|"seconds": |"run": )"?[\w.]+"?"#, "${1}0"),
        ];
        let text = text.replace(&format!("{}/", self.dir.display()), "");
        rules.iter().fold(text, |text, (from, to)| {
            regex::Regex::new(from).unwrap().replace_all(&text, *to).into_owned()
        })
    }

    /// All but the passes and the declared leak, a line each.
    pub(crate) fn trouble(&self, report: &Report) -> String {
        let line =
            |r: &CaseResult| format!("{} {}: {}", r.status, r.title(), r.reason.as_ref().unwrap());
        let results =
            report.results.iter().filter(|result| result.status != Status::Pass).map(line);
        let leaks = report.leaks.iter().filter(|leak| leak.cause != smoke::LeakCause::Kept);
        let lines = results.chain(leaks.map(ToString::to_string)).chain(report.problems.clone());
        self.steady(&lines.collect::<Vec<_>>().join("\n"))
    }

    fn host(&self) -> Host {
        Host::new(&self.dir).own_ports([PORT])
    }
}

impl Sandbox for Project {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        let output = self.host().run(invocation)?;
        // With REFUSE, the calls that end in those words pretend to have been refused an address.
        let is_refused = |(name, words): (&str, &str)| {
            name == "REFUSE" && invocation.argv().join(" ").ends_with(words)
        };
        if invocation.env().any(is_refused) {
            return Ok(output.refused(vec!["127.0.0.1:4101".into()]));
        }
        Ok(output)
    }

    fn owns(&self, address: &Address) -> bool {
        self.host().owns(address)
    }

    fn checkpoint(&self) -> Result<bool, SandboxError> {
        Ok(self.can_reset && shell(&self.dir, "rm -rf saved && cp -R store saved"))
    }

    fn reset(&self) -> Result<(), SandboxError> {
        assert!(shell(&self.dir, "[ ! -e saved ] || { rm -r store && mv saved store; }"));
        Ok(())
    }
}

/// Waits until the processes with these ids, one a line, are gone.
pub(crate) fn assert_all_end(pids: &str) {
    for pid in pids.lines() {
        wait_until(&format!("process {pid} is gone"), || {
            let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap();
            matches!(state.stdout.trim_ascii().first(), None | Some(b'Z'))
        });
    }
}

fn shell(dir: &Path, script: &str) -> bool {
    Command::new("sh").args(["-c", script]).current_dir(dir).status().unwrap().success()
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
