//! Discovery against real programs of five frameworks, each judged by its own command tree.
//!
//! It needs `python3`, Debian's `apt-get` and, the first time, their registries.
#![cfg(test)]

mod published;
#[path = "../programs/mod.rs"]
mod rust_programs;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use smoke::{Discovery, FindingKind, Host, Matrix, Smoke};

static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| fetch("python").join("bin/python"));

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/programs").join(name)
}

fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn fetch(toolchain: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("smoke-{toolchain}"));
    stdout_of(Command::new("sh").arg(source("fetch.sh")).arg(toolchain).arg(&dir));
    dir
}

fn python(python: &Path, script: &str) -> Vec<String> {
    [python, Path::new("-B"), &source(script)].map(|word| word.display().to_string()).into()
}

/// Discovery must find the tree's leaves, accept all their flags and no other, and run nothing.
fn judge(program: &[String]) {
    let dir = tempfile::tempdir().unwrap();
    let tree = stdout_of(Command::new(&program[0]).args(&program[1..]).env("PRINT_TREE", "1"));
    let mut tree: Vec<Vec<&str>> = tree.lines().map(|line| line.split(' ').collect()).collect();
    tree.sort();
    assert!(tree.len() >= 5, "{tree:?}");

    let host = Host::new(dir.path());
    let leaves = Discovery::new(&host, program).leaves().unwrap();
    let found: Vec<String> = leaves.iter().map(|leaf| leaf.path.to_string()).collect();
    assert_eq!(found, tree.iter().map(|leaf| leaf[0]).collect::<Vec<_>>());

    let mut text = format!("[program]\ncommand = {program:?}\n[safe]\n");
    for leaf in &tree {
        text += &format!("{:?} = {:?}\n", leaf[0], [&leaf[1..], &["--retired"]].concat());
    }
    let matrix = Matrix::parse(&text, "smoke.toml").unwrap();
    let findings = Smoke::new(&matrix, &host).check().unwrap().findings;
    assert_eq!(findings.len(), tree.len(), "{findings:#?}");
    for finding in findings {
        assert_eq!(finding.kind, FindingKind::UnknownFlag);
        assert!(finding.message.contains("does not list `--retired`"), "{finding}");
    }
    assert!(!dir.path().join("ran").exists(), "a command was run");
}

#[test]
fn clap() {
    judge(&[rust_programs::build("clap_shop")]);
}

#[test]
#[ignore = "slow: installs Go, and builds with it"]
fn cobra() {
    let go = fetch("go");
    let program = go.join("shop");
    stdout_of(
        Command::new(go.join("goroot/bin/go"))
            .args(["build", "-o"])
            .args([&program, &source("cobra.go")])
            .envs([("GO111MODULE", "off"), ("CGO_ENABLED", "0"), ("GOFLAGS", "")])
            .env("GOROOT", go.join("goroot"))
            .env("GOPATH", go.join("usr/share/gocode"))
            .env("GOCACHE", go.join("build-cache")),
    );
    judge(&[program.display().to_string()]);
}

#[test]
fn click() {
    judge(&python(&PYTHON, "click_program.py"));
}

#[test]
fn typer() {
    judge(&python(&PYTHON, "typer_program.py"));
}

#[test]
fn argparse() {
    judge(&python(Path::new("python3"), "argparse_program.py"));
}
