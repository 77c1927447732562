//! The setting of one test: a temporary folder with a repository and a state folder of its own.

mod main_stack;
mod run;
#[path = "../../../runtime/tests/test_engine/mod.rs"]
mod test_engine;
mod tools;

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub use main_stack::MainStack;
pub use run::{Ran, Run};
use serde_json::Value;
use tempfile::TempDir;
pub use test_engine::TestEngine;
pub use tools::conda_forge;

/// The only variables of the tests' own environment that reach the programs under test.
const INHERITED_VARIABLES: [&str; 6] =
    ["PATH", "HOME", "DOCKER_CONFIG", "DOCKER_CONTEXT", "DOCKER_BUILDKIT", "BERTH_COMPOSE"];

/// A temporary repository and state folder, in which commands run with a cleared environment.
///
/// Dropping it removes every sandbox, built image, template and snapshot that was made in it.
#[derive(Debug)]
pub struct World {
    /// The temporary folder that holds everything else.
    pub root: PathBuf,
    /// The main checkout.
    pub main: PathBuf,
    /// berth's state folder, `BERTH_HOME`.
    pub home: PathBuf,
    has_engine: bool,
    _temp_dir: TempDir,
}

/// A sandbox, as berth reported it.
#[derive(Debug)]
pub struct Sandbox {
    /// The JSON of `berth status`.
    pub status: Value,
    /// Its worktree.
    pub dir: PathBuf,
    /// Its folder in berth's state folder.
    pub slot_dir: PathBuf,
    /// Its Compose project.
    pub project: String,
}

impl World {
    /// A repository with these files. Its first commit has those that git does not ignore.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::empty().commit_files(files)
    }

    /// A repository with these files, and no engine: `DOCKER_HOST` is a socket that does not exist.
    pub fn offline(files: &[(&str, &str)]) -> Self {
        let mut world = Self::empty();
        world.has_engine = false;
        world.commit_files(files)
    }

    /// A repository with the files of `folder`, whose path starts at this crate.
    pub fn copy_of(folder: &str) -> Self {
        Self::empty().copy_folder(folder).commit_files(&[])
    }

    /// A copy of `examples/shop`, with its `config.yaml`, and with `APP_SECRET` in its `.env`.
    pub fn shop_with_steps() -> Self {
        let world = Self::empty().copy_folder("../../examples/shop");
        fs::copy(world.main.join("config.yaml.example"), world.main.join("config.yaml")).unwrap();
        world.commit_files(&[(".env", "APP_SECRET=from-the-main-checkout\n")])
    }

    /// The example without its set-up steps, which take long.
    pub fn shop() -> Self {
        let world = Self::shop_with_steps();
        let settings = world.main.join("infra.toml");
        write(&settings, read(&settings).split("[[setup]]").next().unwrap());
        world.commit(&world.main);
        world
    }

    fn empty() -> Self {
        // Every test runs in a path with a space and an accent, to show that berth copes with them.
        let temp_dir = tempfile::Builder::new().prefix("bérth ").tempdir().unwrap();
        let root = temp_dir.path().canonicalize().unwrap();
        let main = root.join("app");
        let home = root.join("state");
        fs::create_dir(&main).unwrap();
        Self { root, main, home, has_engine: true, _temp_dir: temp_dir }
    }

    fn copy_folder(self, folder: &str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(".");
        self.command(&self.root, "cp", "-R").arg(source).arg(&self.main).ok();
        self
    }

    /// Writes `files` into the main checkout, and makes that a repository with one commit.
    fn commit_files(self, files: &[(&str, &str)]) -> Self {
        for (name, text) in files {
            write(self.main.join(name), text);
        }
        self.git(&self.main, "init -q -b main").ok();
        self.commit(&self.main);
        self
    }

    /// A command that runs `program` in `dir`, with `words` split as a shell would.
    pub fn command(&self, dir: &Path, program: impl AsRef<OsStr>, words: &str) -> Run {
        let mut command = Command::new(program);
        command.args(shlex::split(words).unwrap()).current_dir(dir).env_clear();

        for name in INHERITED_VARIABLES {
            if let Some(value) = env::var_os(name) {
                command.env(name, value);
            }
        }
        command.env("BERTH_HOME", &self.home).env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.test");
        }

        if !self.has_engine {
            command.env("DOCKER_HOST", format!("unix://{}/none.sock", self.root.display()));
        } else if let Some(host) = env::var_os("DOCKER_HOST") {
            command.env("DOCKER_HOST", host);
        }
        Run::new(command)
    }

    /// A command that runs the `berth` under test in `dir`.
    pub fn berth(&self, dir: &Path, words: &str) -> Run {
        let mut run = self.command(dir, env!("CARGO_BIN_EXE_berth"), &self.with_network(words));
        // Plain Compose must be told that Podman has no BuildKit, and berth must find that out.
        run.command.env_remove("DOCKER_BUILDKIT");
        run
    }

    /// berth's `words`, with the network `open` for a run whose default the engine would refuse.
    pub fn with_network(&self, words: &str) -> String {
        let is_refused = !TestEngine::current().has_closed_networks()
            && self.main.join("compose.yaml").exists()
            && !words.contains("--network");
        match words.strip_prefix("run ") {
            Some(rest) if is_refused => format!("run --network open {rest}"),
            _ => words.to_owned(),
        }
    }

    /// Whether the engine lacks an agent's closed networks, which berth must then refuse in `dir`.
    pub fn refuses_closed_networks(&self, dir: &Path) -> bool {
        let is_lacking = !TestEngine::current().has_closed_networks();
        if is_lacking {
            let run = self.berth(dir, "run --image berth-example/base --network stack -- true");
            run.exits(125).says("use rootless Podman");
        }
        is_lacking
    }

    /// A command that runs `git` in `dir`.
    pub fn git(&self, dir: &Path, words: &str) -> Run {
        self.command(dir, "git", words)
    }

    /// A command that runs `docker` in the main checkout.
    pub fn docker(&self, words: &str) -> Run {
        self.command(&self.main, "docker", words)
    }

    /// A `PATH` on which `docker` and `docker-compose` print their arguments, and do nothing else.
    pub fn path_with_stand_in_docker(&self) -> OsString {
        let folder = self.root.join("stand-in");
        for name in ["docker", "docker-compose"] {
            let script = format!(
                "#!/bin/bash\n[ \"$*\" != 'compose version --short' ] || exec echo 2.30.0\n\
                 echo \"stand-in {name} $*\"\n"
            );
            write(folder.join(name), &script);
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let inherited = env::var_os("PATH").unwrap();
        env::join_paths([folder].into_iter().chain(env::split_paths(&inherited))).unwrap()
    }

    /// Commits everything in a checkout.
    pub fn commit(&self, dir: &Path) {
        self.git(dir, "add -A").ok();
        self.git(dir, "commit -q --allow-empty -m change").ok();
    }

    /// Runs `berth new WORDS` in the main checkout, and expects success. Offline, it starts nothing.
    pub fn sandbox(&self, words: &str) -> Sandbox {
        let start = if self.has_engine { "" } else { "--no-start" };
        self.berth(&self.main, &format!("new --json {start} {words}")).ok().json().into()
    }

    /// [`all_objects`](Self::all_objects) less what outlives sandboxes: templates and images.
    pub fn objects(&self) -> Vec<String> {
        let outliving = ["berth-template-", "berth-keeper-template-", "berth-cache/"];
        let mut objects = self.all_objects();
        objects.retain(|name| !outliving.iter().any(|start| name.starts_with(start)));
        objects
    }

    /// The containers, networks, volumes and image tags that carry this installation's label.
    pub fn all_objects(&self) -> Vec<String> {
        let Ok(registry) = fs::read(self.home.join("registry.json")) else { return Vec::new() };
        let registry: Value = serde_json::from_slice(&registry).unwrap();
        let filter = format!("--filter label=berth.installation={}", registry["installation"]);
        let lists = [
            "ps -a --format {{.Names}}",
            "network ls --format {{.Name}}",
            "volume ls --format {{.Name}}",
            "images --filter dangling=false --format {{.Repository}}",
        ];

        let mut objects = Vec::new();
        for list in lists {
            let listed = self.docker(&format!("{list} {filter}")).ok().stdout;
            objects.extend(listed.lines().map(str::to_owned));
        }
        objects.sort();
        objects
    }

    /// Changes each sandbox's entry in the registry, if there is one.
    pub fn edit_records(&self, edit: impl Fn(&mut Value)) {
        let path = self.home.join("registry.json");
        let Ok(text) = fs::read(&path) else { return };
        let mut registry: Value = serde_json::from_slice(&text).unwrap();
        registry["slots"].as_array_mut().unwrap().iter_mut().for_each(edit);
        write(path, &registry.to_string());
    }

    /// Records `address` as that of every sandbox's engine. A variable would not lead them there.
    pub fn move_sandboxes_to(&self, address: &str) {
        self.edit_records(|record| {
            if let Some(engine) = record.get_mut("engine") {
                engine["address"] = address.into();
                engine["variables"]["DOCKER_HOST"] = address.into();
            }
        });
    }

    /// `text` with `ROOT` in place of the temporary folder, which differs from run to run.
    pub fn tidy(&self, text: &str) -> String {
        text.replace(self.root.to_str().unwrap(), "ROOT")
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !self.has_engine {
            return;
        }

        for slot in fs::read_dir(self.home.join("slots")).into_iter().flatten().flatten() {
            self.berth(&self.root, "done --force").arg(slot.file_name()).output();
        }

        // Built images, templates and snapshots outlive their sandboxes.
        if self.home.join("builds").exists() {
            self.berth(&self.root, "gc").output();
        }
        if self.home.join("templates").exists() {
            self.berth(&self.root, "template rm --all").output();
        }
        if self.home.join("snapshots").exists() {
            let listed = self.berth(&self.main, "snapshot ls --json").output().stdout;
            for snapshot in serde_json::from_str::<Vec<Value>>(&listed).unwrap_or_default() {
                let name = snapshot["name"].as_str().unwrap_or_default();
                self.berth(&self.main, "snapshot rm").arg(name).output();
            }
        }
    }
}

impl From<Value> for Sandbox {
    fn from(status: Value) -> Self {
        let text = |key: &str| status[key].as_str().unwrap().to_owned();
        let dir = text("worktree").into();
        let slot_dir = text("slot_dir").into();
        let project = text("project");
        Self { status, dir, slot_dir, project }
    }
}

impl Sandbox {
    /// The host port on which the container port `target` of `service` is published.
    pub fn port(&self, service: &str, target: u16) -> u16 {
        let mut ports = self.status["ports"].as_array().unwrap().iter();
        let port = ports.find(|port| port["service"] == service && port["target"] == target);
        port.unwrap()["published"].as_u64().unwrap().try_into().unwrap()
    }
}

/// Writes a file, and the folders above it.
pub fn write(path: impl AsRef<Path>, text: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Reads a file's text, and names the file if that fails.
pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Waits until `holds`, and fails after two minutes.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to that");
        thread::sleep(Duration::from_millis(100));
    }
}
