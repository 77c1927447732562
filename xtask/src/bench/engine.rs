//! What the engine holds, and removing what a benchmark put there.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::process::Run;

/// The image of every small container.
pub(super) const SMALL_IMAGE: &str = "berth-example/base";

/// How each kind of object is listed and removed, in an order in which they can go.
const KINDS: [(&str, &str); 4] = [
    ("container ls --all", "container rm --force --volumes"),
    ("network ls", "network rm"),
    ("volume ls", "volume rm --force"),
    ("image ls", "image rm --force"),
];

pub(super) fn docker(words: &str) -> Command {
    let mut command = Command::new("docker");
    command.args(words.split(' ')).stdin(Stdio::null());
    command
}

/// What the figures were taken on, as a sentence.
pub(super) fn describe() -> Result<String> {
    let form = "Docker {{.ServerVersion}} ({{.Driver}}) on {{.NCPU}} {{.Architecture}} cores";
    let engine = docker("info --format").arg(form).read()?;
    Ok(format!("{engine}, Compose {}.", docker("compose version --short").read()?))
}

/// The ids of all objects, or of those with `label`.
pub(super) fn objects(label: Option<&str>) -> Result<BTreeSet<String>> {
    let listed = KINDS.iter().map(|(list, _)| ids(list, label)).collect::<Result<Vec<_>>>()?;
    Ok(listed.into_iter().flatten().collect())
}

/// Removes every object with `label`, and goes on past a kind that fails.
pub(super) fn remove(label: &str) -> Result<()> {
    let outcomes = KINDS.map(|(list, remove)| match ids(list, Some(label))? {
        ids if ids.is_empty() => Ok(()),
        ids => docker(remove).args(ids).read().map(drop),
    });
    outcomes.into_iter().collect()
}

fn ids(list: &str, label: Option<&str>) -> Result<BTreeSet<String>> {
    let filter = label.map(|label| format!("--filter=label={label}"));
    Ok(docker(list).arg("--quiet").args(filter).read()?.lines().map(str::to_owned).collect())
}
