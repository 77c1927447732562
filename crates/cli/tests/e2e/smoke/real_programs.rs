//! Whole matrices for programs that others wrote, against their real servers.

use std::path::{Path, PathBuf};

use super::{edit, troubles};
use crate::world::{Run, World, conda_forge};

/// A sandbox in whose commands the programs of `bin` come first.
struct Project {
    world: World,
    dir: PathBuf,
    path: String,
}

impl Project {
    fn start(world: World, bin: &Path) -> Self {
        let dir = world.sandbox("real").dir;
        let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        Self { world, dir, path }
    }

    fn berth(&self, words: &str) -> Run {
        self.world.berth(&self.dir, words).env("PATH", &self.path)
    }

    /// Runs the whole matrix, and compares what `dump` prints before and after.
    fn assert_passes_and_leaves_nothing(&self, passes: usize, dump: &str) {
        self.berth("smoke check").ok();
        let dump = || self.berth(&format!("exec --host -- {dump}")).ok().stdout;
        let before = dump();
        assert!(before.contains("mine"), "{before}");

        let report = self.berth("smoke run --strict --jobs 2 --json").ok().json();
        assert_eq!(report["counts"]["pass"], passes);
        assert_eq!(report["leaks"], serde_json::json!([]));
        assert_eq!(dump(), before);
        let changes = self.world.git(&self.dir, "status --porcelain -- :!*.pyc").ok().stdout;
        assert_eq!(changes, "");
    }
}

#[test]
#[ignore = "slow: installs etcd"]
fn the_example_for_etcdctl_passes_and_finds_a_fault() {
    let bin = conda_forge("etcd=3.4");
    let world = World::copy_of("../../examples/etcd");
    world.docker("build --tag berth-example/etcd --file Dockerfile").arg(&bin).ok();
    let project = Project::start(world, &bin);
    project.berth("exec --host -- etcdctl put mine kept").ok();
    project.assert_passes_and_leaves_nothing(
        44,
        "sh -c 'etcdctl get --prefix \"\"; etcdctl lease list'",
    );

    // The fault: a server that takes no transaction.
    edit(project.dir.join("compose.yaml"), "- --data-dir", "- --max-txn-ops=0\n      - --data-dir");
    project.berth("up").ok();
    let report = project.berth("smoke run txn get watch --json").exits(1).json();
    let troubles = troubles(&report);
    assert!(matches!(&troubles[..], [one] if one.starts_with("txn exited")), "{troubles:?}");
    project.berth("exec --host -- etcdctl get mine").ok().prints("kept");
}

#[test]
#[ignore = "slow: installs Django"]
fn a_matrix_for_djangos_manage_py_passes_and_finds_a_fault() {
    let bin = conda_forge("django=6.0 psycopg2 postgresql");
    let project = Project::start(World::copy_of("tests/e2e/smoke/django"), &bin);
    project.berth("exec --host -- python manage.py migrate").ok();
    project.berth("exec --host -- python manage.py addnote mine").ok();
    project.assert_passes_and_leaves_nothing(27, "python manage.py dumpdata");
    // The server and the process that reloads it are gone.
    let connect =
        "import os, socket; socket.create_connection(('127.0.0.1', os.environ['WEB_PORT']))";
    project.berth("exec --host -- python -c").arg(connect).exits(1).says("ConnectionRefusedError");

    // The fault: a command that finds the note, and forgets to delete it.
    edit(project.dir.join("notes/management/commands/rmnote.py"), ".delete()", "");
    let report = project.berth("smoke run rmnote --json").exits(1).json();
    assert_eq!(troubles(&report), ["rmnote reported success, but `find` still lists it"]);
    let notes = project.berth("exec --host -- python manage.py dumpdata notes").ok().json();
    assert_eq!(notes.as_array().unwrap().len(), 1);
}
