//! Lists the engine's objects, and removes those that a benchmark made.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::process::Run;

/// The image of every small container.
pub(super) const SMALL_IMAGE: &str = "berth-example/base";

/// The commands that list and remove each kind of object, in an order in which removal works.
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

/// A sentence with the versions of Docker and Compose, and the processor.
pub(super) fn describe() -> Result<String> {
    let template = "Docker {{.ServerVersion}} ({{.Driver}}) on {{.NCPU}} {{.Architecture}} cores";
    let engine = docker("info --format").arg(template).read()?;
    Ok(format!("{engine}, Compose {}.", docker("compose version --short").read()?))
}

/// Whether health checks can have a `start_interval`, which came with version 1.44 of the API.
pub(super) fn has_start_interval() -> Result<bool> {
    let version = docker("version --format {{.Server.APIVersion}}").read()?;
    let numbers: Vec<u32> = version.split('.').map(str::parse).collect::<Result<_, _>>()?;
    Ok(numbers[..] >= [1, 44][..])
}

/// The ids of all objects, or of those with `label`.
pub(super) fn objects(label: Option<&str>) -> Result<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for (list, _) in KINDS {
        all.extend(ids(list, label)?);
    }
    Ok(all)
}

/// Removes every object with `label`, and goes on past a kind that fails.
pub(super) fn remove(label: &str) -> Result<()> {
    let outcomes = KINDS.map(|(list, remove)| {
        let ids = ids(list, Some(label))?;
        if !ids.is_empty() {
            docker(remove).args(ids).read()?;
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}

fn ids(list: &str, label: Option<&str>) -> Result<BTreeSet<String>> {
    let filter = label.map(|label| format!("--filter=label={label}"));
    Ok(docker(list).arg("--quiet").args(filter).read()?.lines().map(str::to_owned).collect())
}
