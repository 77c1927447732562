//! `berth smoke` reads the help of a program that ignores `--help`, and does no harm.

use std::net::TcpListener;

use super::Project;
use crate::world::{Run, Sandbox, read, write};

/// Its `reset` goes for a server and for the project's files, whatever follows that word.
const SCRIPT: &str = r#"
case $1 in
  --help) printf 'Usage: tool COMMAND\n\nCommands:\n  list   Lists\n  reset  Resets\n' ;;
  reset) timeout 2 "$PROBE" tcp 127.0.0.1 $SERVER; rm data; echo Usage: tool reset ;;
  *) echo Usage: tool list ;;
esac
"#;

/// A sandbox with the script and a file of data, and a server that is not the sandbox's.
struct Scene {
    project: Project,
    sandbox: Sandbox,
    server: TcpListener,
}

impl Scene {
    fn new() -> Self {
        let project = Project::new();
        let sandbox = project.running("a");
        write(sandbox.dir.join("tool.sh"), SCRIPT);
        write(sandbox.dir.join("data"), "precious");
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        Self { project, sandbox, server }
    }

    fn port(&self) -> String {
        self.server.local_addr().unwrap().port().to_string()
    }

    /// A shell line that runs outside any `berth shell`.
    fn sh(&self, line: &str) -> Run {
        let run = self.project.world.command(&self.sandbox.dir, "sh", "-c").arg(line);
        self.project.with_variables(run).env("SERVER", self.port())
    }

    /// Gives the matrix a `list` step that runs a shell line.
    fn list_with(&self, line: &str) {
        let matrix = format!("[program]\ncommand = ['x']\nlist.exec = ['sh', '-c', '''{line}''']");
        write(self.sandbox.dir.join("smoke.toml"), &matrix);
    }

    #[track_caller]
    fn assert_unharmed(&self) {
        assert!(self.server.accept().is_err());
        assert_eq!(read(self.sandbox.dir.join("data")), "precious");
    }
}

#[test]
fn a_command_that_ignores_help_reaches_no_server_and_deletes_no_file() {
    let scene = Scene::new();
    for launcher in ["", r#""$BERTH" shell --"#, r#""$PROBE" forbid"#] {
        let smoke = |words: &str| scene.sh(&format!(r#"{launcher} "$BERTH" smoke {words}"#));
        assert_eq!(smoke("discover -- sh tool.sh").ok().stdout, "list\nreset\n");
        smoke("discover --remote -- sh tool.sh").ok();
        smoke("init -- sh tool.sh").ok();
        smoke("check").exits(1);
        scene.assert_unharmed();
        std::fs::remove_file(scene.sandbox.dir.join("smoke.toml")).unwrap();
    }
}

#[test]
fn a_list_step_reaches_not_even_the_sandbox_and_its_failure_names_the_address() {
    let scene = Scene::new();
    let own = scene.sandbox.port("db", 5432).to_string();
    for launcher in ["", r#""$BERTH" shell --"#] {
        let discover = || scene.sh(&format!(r#"{launcher} "$BERTH" smoke discover"#));
        for port in [&own, &scene.project.port.to_string()] {
            scene.list_with(&format!(r#""$PROBE" tcp 127.0.0.1 {port}"#));
            discover().exits(1).says(&format!("127.0.0.1:{port}"));
        }
        // berth leaves the redirection of a shell, but not this.
        scene.list_with(r#""$BERTH" shell --no-redirect -- "$PROBE" tcp 127.0.0.1 $DB"#);
        discover().exits(1);
    }
    // A datagram could not be checked in a shell, so there is no socket for one.
    scene.list_with(r#""$PROBE" udp 127.0.0.1 $DB"#);
    scene.sh(r#""$BERTH" shell -- "$BERTH" smoke discover"#).exits(1).says("Permission denied");
}

#[test]
fn caches_build_output_and_temporary_files_can_be_written() {
    let scene = Scene::new();
    let dir = &scene.sandbox.dir;
    for file in ["cli/Cargo.toml", "cli/Cargo.lock", "uv.lock", "__pycache__/old", "target/mine"] {
        write(dir.join(file), "");
    }
    let home = scene.project.world.root.join("home");
    write(home.join("profile"), "");
    scene.list_with(
        r#"for file in cli/target/a __pycache__/a "$HOME/.cache/a" "$(mktemp -d)/a" "$GOCACHE/a" \
               a cli/a target/a "$HOME/a" "$BERTH_HOME/a" ../a; do
             n=$((n + 1)); if (: >"$file"); then echo "wrote$n"; fi
           done"#,
    );
    let listed = scene
        .sh(r#""$BERTH" smoke discover"#)
        .env("HOME", &home)
        .env("GOCACHE", home.join("go"))
        .ok()
        .stdout;
    assert_eq!(listed, "wrote1\nwrote2\nwrote3\nwrote4\nwrote5\n");
    assert!(!dir.join(".venv").exists());

    scene.list_with(": >Cargo.lock");
    scene.sh(r#""$BERTH" smoke discover"#).exits(1).says("run it once yourself");
}
