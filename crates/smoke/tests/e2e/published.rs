//! Published programs, each judged by its own list of its commands. It also needs `micromamba`.

use std::process::Command;

use smoke::{Discovery, Host, Invocation, Output, Sandbox, SandboxError};

use crate::{fetch, source, stdout_of};

/// Each program with its framework, which tells `own_list.py` how to ask it.
const PROGRAMS: [(&str, &str); 16] = [
    ("alembic", "argparse"),
    ("pipx", "argparse"),
    ("pre-commit", "argparse"),
    ("poetry", "cleo"),
    ("mkdocs", "click"),
    ("sqlite-utils", "click"),
    ("litestar", "click"),
    ("stestr", "cliff"),
    ("helm", "cobra"),
    ("restic", "cobra"),
    ("./manage.py", "django"),
    ("amtool", "kingpin"),
    ("promtool", "kingpin"),
    ("pip", "pip"),
    ("fastapi", "typer"),
    ("lefthook", "urfave"),
];

/// These programs honour `--help`, so even `uninstall` may be asked for it.
struct AskedAnything(Host);

impl Sandbox for AskedAnything {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        self.0.run(invocation)
    }

    fn is_confined(&self) -> bool {
        true
    }
}

#[test]
#[ignore = "slow: installs sixteen programs, and reads some 400 pages of help"]
fn discovery_is_exact() {
    let installed = fetch("published");
    let home = tempfile::tempdir().unwrap();
    let folders =
        ["bin", "conda/bin", "usr/bin"].map(|dir| installed.join(dir).display().to_string());
    let env = [
        "-i".to_owned(),
        format!("HOME={}", home.path().display()),
        format!("PATH={}:/usr/bin:/bin", folders.join(":")),
    ];
    let run = |words: &[&str]| {
        stdout_of(Command::new("env").args(&env).args(words).current_dir(home.path()))
    };
    run(&["django-admin", "startproject", "site_", "."]);

    let sandbox = AskedAnything(Host::new(home.path()));
    let own_list = source("own_list.py").display().to_string();
    let mut wrong = Vec::new();
    for (program, framework) in PROGRAMS {
        let own = run(&["python", "-B", &own_list, framework, program]);
        let command = ["env"].into_iter().chain(env.iter().map(String::as_str)).chain([program]);
        let leaves = Discovery::new(&sandbox, command).leaves().unwrap();
        let mut found: Vec<_> = leaves.iter().map(|leaf| leaf.path.words().join(" ")).collect();
        found.sort();
        if !own.lines().eq(&found) {
            wrong.push(format!(
                "{program} has {:?}\nbut these were found: {found:?}",
                own.lines().collect::<Vec<_>>()
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
