//! Reads JSON keys from real output. An empty list shows no keys, so the projects here fill them.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Lines;
use crate::world::{Sandbox, World, write};

/// Runs one berth program, and collects lines such as `berth status --json .ports[].service`.
struct Recorder<'a> {
    world: &'a World,
    berth: &'a Path,
    lines: Lines,
}

impl<'a> Recorder<'a> {
    fn new(world: &'a World, berth: &'a Path) -> Self {
        Self { world, berth, lines: Lines::new() }
    }

    /// Runs `berth COMMAND --json ARGUMENTS`, adds the keys of all that it prints, and returns the
    /// last value. Any exit code will do, since a check that finds something exits with 1.
    #[track_caller]
    fn run(&mut self, dir: &Path, command: &str, arguments: &str) -> Value {
        let words = self.world.with_network(&format!("{command} --json {arguments}"));
        let ran = self.world.command(dir, self.berth, &words).output();
        let values = serde_json::Deserializer::from_str(&ran.stdout).into_iter();
        let values: Result<Vec<Value>, _> = values.collect();
        let mut values = values.unwrap_or_default();

        for value in &values {
            self.add_keys(&format!("berth {command} --json "), value);
        }
        values.pop().unwrap_or_else(|| panic!("`berth {words}` printed no JSON: {ran:?}"))
    }

    fn add_keys(&mut self, path: &str, value: &Value) {
        for item in value.as_array().into_iter().flatten() {
            self.add_keys(&format!("{path}[]"), item);
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            let path = format!("{path}.{key}");
            self.add_keys(&path, inner);
            self.lines.insert(path);
        }
    }
}

/// A project with something for each list of `berth detect` and `berth init`.
const UNFINISHED_PROJECT: &str = "services:
  web:
    image: web
    ports: ['${PORT:-8080}:80']
    env_file: web.env
    environment: [PASSED_ON, 'TOKEN=${TOKEN:?}', 'MODE=${MODE}']
    volumes: ['./config.yaml:/config.yaml:ro', './missing.yaml:/missing.yaml:ro', './data:/data']
  debug:
    image: debug
    profiles: [tools]
";

/// A program for `berth smoke`, which keeps each note as a file in `/tmp`.
const NOTES: &str = r#"case $* in
  --help) printf 'Usage: notes <COMMAND>\n\nCommands:\n'
    printf '  %s  Does that\n' add fail list rm wipe ;;
  *--help) printf 'Usage: notes %s\n\nOptions:\n  --all  All of them\n' "$1" ;;
  add*) touch "/tmp/$2" ;;
  list) wget -qO /dev/null "$API_URL/notes.sh" && ls /tmp ;;
  *) echo broken >&2; exit 1 ;;
esac
"#;

/// A matrix for [`NOTES`] with a pass, a failure, a removal that fails and a dangerous command.
const MATRIX: &str = "[program]
command = ['sh', '/notes.sh']
runs_in = { service = 'web' }

[target]
variable = 'API_URL'
inventory = ['list']

[resources.note]
create = ['add', '{name}']
remove = ['rm', '{id}']

[safe]
list = { contains = '{note}' }
fail = []

[dangerous]
wipe = 'Erases every note'
";

pub(super) fn offline(berth: &Path) -> Lines {
    let world = World::offline(&[
        ("compose.yaml", UNFINISHED_PROJECT),
        ("infra.toml", "sandbox.secrets.UNUSED = 'generate://'\n"),
        (".gitignore", "*.env\nconfig.yaml\nmissing.yaml\ndata/\n"),
        (".env", "MODE=test\nPASSED_ON=yes\n"),
        ("web.env", ""),
        ("config.yaml", ""),
        ("data/row", ""),
        ("notes.sh", NOTES),
    ]);
    let main = &world.main;
    let mut recorder = Recorder::new(&world, berth);

    recorder.run(main, "detect", "");
    recorder.run(main, "init", "--check");
    recorder.run(main, "init", "--auto");
    recorder.run(main, "hook install", "claude --dry-run");
    recorder.run(main, "smoke discover", "--remote -- sh notes.sh");
    recorder.run(main, "smoke init", "--remote -- sh notes.sh");
    recorder.run(main, "smoke check", "");
    recorder.lines
}

/// A stack with a rewritten address, a doubtful one, something shared, and each kind of data.
const STACK: &str = "services:
  web:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sh -c 'echo listening; exec httpd -f -p 80'
    ports: ['8080:80', '8081:8081']
    environment:
      ADVERTISED_LISTENERS: OUT://localhost:8081
      API_URL: http://web
      PUBLIC_URL: http://localhost:8080
    volumes:
      - data:/data
      - /anonymous
      - ./uploads:/uploads
      - ./notes.sh:/notes.sh:ro
    devices: ['/dev/null:/dev/null']
volumes: {data: {}}
";

const SETTINGS: &str =
    "sandbox.secrets.TOKEN = 'generate://'\nagent.image = 'berth-example/base'\n";

pub(super) fn with_engine(berth: &Path) -> Lines {
    let world = World::new(&[
        ("compose.yaml", STACK),
        ("infra.toml", SETTINGS),
        (".gitignore", "uploads/\n"),
        ("notes.sh", NOTES),
        ("smoke.toml", MATRIX),
    ]);
    let main = &world.main;
    let mut recorder = Recorder::new(&world, berth);

    let dir = &Sandbox::from(recorder.run(main, "new", "a --timings")).dir;
    recorder.run(dir, "up", "");
    recorder.run(dir, "status", "");
    recorder.run(dir, "env", "--secrets");
    recorder.run(dir, "logs", "");

    recorder.run(dir, "snapshot save", "one");
    recorder.run(dir, "snapshot ls", "");
    recorder.run(dir, "snapshot restore", "one");
    recorder.run(dir, "snapshot rm", "one");
    recorder.run(dir, "smoke run", "--no-reset");
    recorder.run(dir, "smoke run", "--forget");

    // `cat` prints the agent's input, so its keys come back inside an event.
    let message = "--message hello --token-from env://HOME --system-prompt prompt --resume id \
                   --agents '{\"name\": {}}' --mcp-servers '{\"name\": {}}'";
    recorder.run(dir, "run", &format!("{message} -- sh -c 'cat; echo text'"));
    write(dir.join("infra.toml"), &format!("{SETTINGS}agent.git = 'commit'\n"));
    recorder.run(dir, "trust", "");

    recorder.run(dir, "ls", "--unsaved --memory --disk");
    recorder.run(dir, "stop", "--all");
    recorder.run(dir, "stop", "");
    recorder.run(main, "done", "a --force");

    // `gc` removes the first of these, and spares the locked one.
    let deleted = Sandbox::from(recorder.run(main, "new", "b --no-start"));
    let locked = Sandbox::from(recorder.run(main, "new", "c --no-start"));
    world.git(&locked.dir, "worktree lock .").ok();
    fs::remove_dir_all(deleted.dir).unwrap();
    fs::remove_dir_all(locked.dir).unwrap();
    recorder.run(main, "doctor", "--repair");
    recorder.run(main, "gc", "--yes");
    recorder.lines
}
