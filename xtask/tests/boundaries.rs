//! What each crate must not know, as ARCHITECTURE.md has it.
#![allow(clippy::unwrap_used, reason = "these are tests")]

use std::process::Command;

/// Parts of the names of packages.
const DOCKER: &[&str] = &["bollard", "docker-api", "dockworker", "shiplift"];
const ASYNC: &[&str] = &["tokio", "futures", "async"];
const GIT: &[&str] = &["git2", "gix"];
const YAML: &[&str] = &["yaml", "granit", "saphyr"];
const TERMINAL: &[&str] =
    &["clap", "comfy-table", "console", "crossterm", "dialoguer", "indicatif"];

const CRATES: [&str; 11] = [
    "cli",
    "detect",
    "egress",
    "mcp",
    "provision",
    "redirect",
    "relay",
    "runtime",
    "serve",
    "smoke",
    "smoke-sandbox",
];

/// The packages that a user of `package` compiles with it.
fn dependencies(package: &str, options: &[&str]) -> Vec<String> {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--frozen", "--edges=normal,build", "--prefix=none", "--package", package]);
    let output = tree.args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listed = String::from_utf8(output.stdout).unwrap();
    listed.lines().skip(1).filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect()
}

fn among(packages: &[String], kinds: &[&[&str]]) -> Vec<String> {
    let is_of_a_kind = |name: &&String| kinds.concat().iter().any(|part| name.contains(part));
    packages.iter().filter(is_of_a_kind).cloned().collect()
}

#[track_caller]
fn check(package: &str, siblings: &[&str], unknown: &[&[&str]]) {
    let all = dependencies(package, &[]);
    let used: Vec<_> = CRATES.into_iter().filter(|name| all.iter().any(|n| n == name)).collect();
    assert_eq!(used, siblings, "the siblings of {package}");
    assert_eq!(among(&all, unknown), [""; 0], "{package} must not depend on these");
}

#[test]
fn each_library_depends_only_on_what_its_job_needs() {
    check("detect", &[], &[DOCKER, ASYNC, GIT, TERMINAL]);
    check("runtime", &[], &[GIT, YAML, TERMINAL]);
    check("relay", &[], &[DOCKER, ASYNC, GIT, YAML, TERMINAL]);
    check("redirect", &[], &[DOCKER, ASYNC, GIT, YAML, TERMINAL]);
    check("egress", &[], &[DOCKER, GIT, YAML, TERMINAL]);
    check("smoke", &[], &[DOCKER, TERMINAL]);
    check("provision", &["detect", "egress", "runtime"], &[TERMINAL]);
    check("serve", &["detect", "egress", "provision", "runtime"], &[TERMINAL]);
    let siblings = ["detect", "egress", "provision", "redirect", "runtime", "smoke"];
    check("smoke-sandbox", &siblings, &[TERMINAL]);
    check("mcp", &["detect", "egress", "provision", "runtime", "smoke"], &[TERMINAL]);
}

#[test]
fn the_engine_git_and_yaml_each_have_one_crate_that_deals_with_them() {
    let direct = CRATES.map(|package| (package, dependencies(package, &["--depth=1"])));
    for (kind, owner) in [(DOCKER, "runtime"), (GIT, "provision"), (YAML, "detect")] {
        let users = direct.iter().filter(|(_, used)| !among(used, &[kind]).is_empty());
        assert_eq!(users.map(|(package, _)| *package).collect::<Vec<_>>(), [owner], "{kind:?}");
    }
}

#[test]
fn every_crate_of_the_workspace_is_listed() {
    let mut metadata = Command::new(env!("CARGO"));
    let output = metadata.args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();

    let packages = metadata["packages"].as_array().unwrap();
    let names = packages.iter().map(|package| package["name"].as_str().unwrap());
    let unknown: Vec<_> = names.filter(|name| *name != "xtask" && !CRATES.contains(name)).collect();
    assert_eq!(unknown, [""; 0], "list these in this file, with what they must not depend on");
}
