//! What berth stores: every version must still open, and a bad file or disk must lose nothing.
//!
//! The files under `formats/v1` are never edited. A new version of a format gets a new folder.

mod damage;
mod data;
mod trust;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::world::{World, read, write};

const PROJECT: &str = "app-old-u9446";
const COMPOSE: &str = "\
services:
  web:
    image: berth-example/base
    environment: {KEY: '${KEY}', SELF: 'http://localhost:8080'}
    ports: ['127.0.0.1:8080:80']
";
const CONFIG: &str = "[sandbox.secrets]\nKEY = \"env://KEY\"\nPASSWORD = \"generate://\"\n";

/// A state directory and a worktree as version 1 left them.
struct Old {
    world: World,
    worktree: PathBuf,
    slot: PathBuf,
    snapshot: PathBuf,
}

impl Old {
    fn new() -> Self {
        let world = World::offline(&[
            ("compose.yaml", COMPOSE),
            ("infra.toml", CONFIG),
            (".gitignore", ".env\n"),
            (".env", "URL=http://localhost:8080\n"),
        ]);
        world.git(&world.main, "worktree add -q -b old ../app-old").ok();
        write(world.main.join(".git/worktrees/app-old/berth-spnf6zhditfk"), PROJECT);
        let shelf = short_digest(world.main.join(".git").to_str().unwrap());
        let old = Self {
            worktree: world.root.join("app-old"),
            slot: world.home.join("slots").join(PROJECT),
            snapshot: world.home.join(format!("snapshots/{shelf}/{}.json", short_digest("seeded"))),
            world,
        };
        old.place("registry.json", &old.world.home.join("registry.json"));
        for name in ["slot.json", "stack.json", "files.json", "references.json"] {
            old.place(name, &old.slot.join(name));
        }
        old.place("worktree.env", &old.worktree.join(".env"));
        old.place("snapshot.json", &old.snapshot);
        write(old.slot.join(".env.secrets"), "KEY=first\nPASSWORD=generated\n");
        write(old.slot.join(".env.generated"), "PASSWORD=generated\n");
        old
    }

    fn place(&self, fixture: &str, at: &Path) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/offline/formats/v1");
        let text = read(folder.join(fixture)).replace("ROOT", self.world.root.to_str().unwrap());
        write(at, &text.replace("SNAPSHOT", self.snapshot.to_str().unwrap()));
    }

    fn berth(&self, words: &str) -> crate::world::Run {
        self.world.berth(&self.worktree, words)
    }

    /// It is still the same sandbox, with the same port and secrets.
    #[track_caller]
    fn assert_whole(&self) {
        let status = self.berth("up --no-start --json").env("KEY", "second").ok().json();
        assert_eq!((&status["project"], &status["slot"]), (&json!(PROJECT), &json!(1)));
        assert_eq!(status["ports"][0]["published"], 30900);
        assert!(read(self.slot.join("override.yml")).contains("10.195.17.64/26"));
        assert_eq!(read(self.slot.join(".env.secrets")), "KEY=first\nPASSWORD=generated\n");
    }
}

fn short_digest(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn the_registry_and_a_slots_files_open() {
    let old = Old::new();
    assert_eq!(old.berth("env --json").ok().json()["BERTH_PORT_WEB"], "30900");
    old.assert_whole();

    // Only the ledger tells berth's rewrite of the `.env` from an edit, which would be kept.
    write(old.world.main.join(".env"), "URL=http://localhost:8080/v2\n");
    old.berth("up --no-start").ok();
    assert!(read(old.worktree.join(".env")).starts_with("URL=http://localhost:30900/v2\n"));
}

#[test]
fn a_slots_copy_of_its_record_opens() {
    let old = Old::new();
    fs::remove_file(old.world.home.join("registry.json")).unwrap();
    old.berth("up --no-start").exits(1).says("is missing").says("berth doctor --repair");
    // The check of the engine fails, as there is none.
    old.berth("doctor --repair").exits(1).says("restored app-old-u9446").prints("✓ registry");
    old.assert_whole();
}

#[test]
fn a_snapshot_and_an_unfinished_restore_open() {
    let old = Old::new();
    let listed = old.berth("snapshot ls --json").ok().json();
    assert_eq!((&listed[0]["name"], &listed[0]["bytes"]), (&json!("seeded"), &json!(8192)));
    assert_eq!(listed[0]["places"][1], json!({"kind": "folder", "path": "uploads"}));

    old.place("restore.json", &old.world.home.join("restores").join(PROJECT));
    old.berth("snapshot rm seeded").exits(1).says("is being restored from the snapshot `seeded`");
}

#[test]
fn a_chore_opens() {
    let old = Old::new();
    old.place("chore.json", &old.world.home.join("chores/0123456789abcdef0123456789abcdef"));
    old.berth("env").ok().says("that was cut short: no Docker engine answers");
}

#[test]
fn a_smoke_journal_opens() {
    let old = Old::new();
    old.place("journal.json", &old.slot.join("journal.json"));
    let names: Vec<_> =
        smoke::forget(&old.slot).unwrap().into_iter().filter_map(|l| l.name).collect();
    assert_eq!(names, ["smoke-k3x9-2"]);
}

#[test]
fn what_was_trusted_still_is() {
    let old = Old::new();
    old.place("trust.json", &old.slot.join("trust.json"));
    let compose = format!("{COMPOSE}    privileged: true\n");
    let agent = "[agent]\nimage = \"base\"\nhide = [\"notes\"]\n";
    write(old.worktree.join("compose.yaml"), &compose);
    write(old.worktree.join("infra.toml"), &format!("{CONFIG}{agent}"));
    old.berth("trust --check").env("KEY", "first").ok();
    write(old.worktree.join("compose.yaml"), &format!("{compose}    pid: host\n"));
    old.berth("trust --check").env("KEY", "first").exits(1).prints("pid");
}
