use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

/// A folder with a worktree `w`, a folder `other` and a stand-in for the engine's socket.
struct Host(TempDir);

impl Host {
    fn new() -> Self {
        let host = Self(TempDir::new().unwrap());
        for file in ["w/.git/hooks/x", "w/conf/prod/.env", "w/keys/a", "other/f", "run/docker.sock"]
        {
            fs::create_dir_all(host.path(file).parent().unwrap()).unwrap();
            fs::write(host.path(file), "").unwrap();
        }
        host
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative)
    }

    fn resolve(&self, mounts: &[(&str, &str)], overlays: &Overlays) -> Result<MountTable> {
        let mut all = vec![Mount::writable(self.path("w"), "/w")];
        all.extend(
            mounts.iter().map(|(source, target)| Mount::read_only(self.path(source), target)),
        );
        let engine = Endpoint(Address::Unix(utf8(&self.path("run/docker.sock"))?));
        MountTable::resolve(&all, overlays, &engine)
    }

    fn check(&self, mounts: &[(&str, &str)], hidden: &[&str]) -> String {
        let hidden = hidden.iter().map(|path| self.path(path)).collect();
        self.check_with(mounts, &Overlays { hidden, ..Overlays::default() })
    }

    fn check_with(&self, mounts: &[(&str, &str)], overlays: &Overlays) -> String {
        let line = |(target, entry): (&String, &Entry)| format!("{target}: {:?}\n", entry.content);
        let text = match self.resolve(mounts, overlays) {
            Ok(table) => table.entries.iter().map(line).collect(),
            Err(error) => error.to_string(),
        };
        text.replace(self.path("").to_str().unwrap(), "")
    }
}

#[test]
fn guards_pin_their_folders_and_hidden_paths_are_hidden_everywhere() {
    let mounts = [("w/.git/hooks", "/w/.git/hooks"), ("w/conf", "/again")];
    let hidden = ["w/keys/a", "w/keys", "w/keys/a", "w/conf/prod/.env", "w/absent", "other/f"];
    insta::assert_snapshot!(Host::new().check(&mounts, &hidden), @r#"
    /again: Host { source: "w/conf", writable: false }
    /again/prod/.env: EmptyFile
    /w: Host { source: "w", writable: true }
    /w/.git: Host { source: "w/.git", writable: true }
    /w/.git/hooks: Host { source: "w/.git/hooks", writable: false }
    /w/conf: Host { source: "w/conf", writable: true }
    /w/conf/prod: Host { source: "w/conf/prod", writable: true }
    /w/conf/prod/.env: EmptyFile
    /w/keys: EmptyFolder
    "#);
}

#[test]
fn what_would_not_hold_is_refused() {
    let host = Host::new();
    symlink("../other", host.path("w/out")).unwrap();
    symlink("keys", host.path("w/in")).unwrap();
    let refusals = [
        ("w/out/f", "/f"),
        ("other", "/w/in"),
        ("other", "/w/absent"),
        ("absent", "/absent"),
        ("other", "/w/"),
        ("other", "relative"),
        ("run", "/run"),
    ];
    insta::assert_snapshot!(refusals.map(|mount| host.check(&[mount], &[])).join("\n"), @r"
    refusing to mount w/out/f at /f: it is a link that leads out of a writable mount
    refusing to mount other at /w/in: its target is reached through a link
    cannot use w/absent
    cannot use absent
    refusing to mount w at /w: another mount has the same target
    relative must be an absolute path
    refusing to mount run at /run: that would give the container the engine's socket
    ");
    assert!(
        host.resolve(&[("w/in", "/keys"), ("w/../other", "/other")], &Overlays::default()).is_ok()
    );
}

#[test]
fn a_folder_that_is_shown_again_has_its_guards_and_covers() {
    let host = Host::new();
    let overlays = Overlays {
        repeated: vec![("/w".into(), "/app".into()), ("/w/.git/hooks/x".into(), "/x".into())],
        covered: vec![(host.path("w/keys/a"), host.path("other/f"))],
        hidden: Vec::new(),
        from_image: vec!["/app/conf".into()],
    };
    let table = host.check_with(&[("w/.git", "/w/.git")], &overlays);
    let inode = fs::metadata(host.path("other/f")).unwrap().ino();
    insta::assert_snapshot!(table.replace(&inode.to_string(), "N"), @r#"
    /app: Host { source: "w", writable: true }
    /app/.git: Host { source: "w/.git", writable: false }
    /app/conf: CopyOfImage
    /app/keys: Host { source: "w/keys", writable: true }
    /app/keys/a: Substitute { source: "other/f", writable: true, inode: N }
    /w: Host { source: "w", writable: true }
    /w/.git: Host { source: "w/.git", writable: false }
    /w/keys: Host { source: "w/keys", writable: true }
    /w/keys/a: Substitute { source: "other/f", writable: true, inode: N }
    /x: Host { source: "w/.git/hooks/x", writable: false }
    "#);
}

#[test]
fn a_guard_is_lost_when_its_file_is_replaced_and_not_when_it_is_written() {
    let cases =
        [("w/keys/a", true), ("w/conf/prod/.env", true), ("w/hook", true), ("other/f", false)];
    for (file, is_guarded) in cases {
        let host = Host::new();
        fs::write(host.path("w/hook"), "").unwrap();
        let overlays = Overlays {
            covered: vec![(host.path("w/keys/a"), host.path("other/f"))],
            hidden: vec![host.path("w/conf/prod/.env")],
            ..Overlays::default()
        };
        let table = host.resolve(&[("w/hook", "/w/hook"), ("other/f", "/f")], &overlays).unwrap();
        fs::write(host.path(file), "in place").unwrap();
        let lost = || table.guarded_paths().lost_guard().is_some_and(|said| said.contains(file));
        assert!(!lost(), "{file}");
        fs::rename(host.path(file), host.path("backup")).unwrap();
        assert_eq!(lost(), is_guarded && file != "w/hook", "{file}");
        fs::write(host.path(file), "new").unwrap();
        assert_eq!(lost(), is_guarded, "{file}");
    }
}

#[test]
fn a_path_to_hide_must_stay_absent_if_a_mount_would_show_it() {
    for (file, is_shown) in [("w/later", true), ("other/later", false)] {
        let host = Host::new();
        let overlays = Overlays { hidden: vec![host.path(file)], ..Overlays::default() };
        let paths = host.resolve(&[], &overlays).unwrap().guarded_paths();
        assert_eq!(paths.lost_guard(), None);
        fs::write(host.path(file), "").unwrap();
        assert_eq!(paths.lost_guard().is_some(), is_shown, "{file}");
    }
}
