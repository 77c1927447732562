//! The oracle.

use std::env;
use std::process::Command;

use serde_json::Value;

use crate::folder::Folder;

/// What Compose needs to run. Anything else could supply a variable.
const KEPT: [&str; 3] = ["PATH", "HOME", "DOCKER_CONFIG"];

/// The services that Compose finds in `folder`, or why it refuses.
pub(crate) fn services(folder: &Folder, variables: &[(&str, &str)]) -> Result<Value, String> {
    let program = env::var("BERTH_COMPOSE").unwrap_or_else(|_| "docker compose".into());
    let mut words = program.split_whitespace();
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["config", "--format", "json"])
        .current_dir(&folder.root)
        .env_clear()
        .envs(KEPT.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .envs(variables.iter().copied())
        .output()
        .unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    // Compose prints a file that could be read again, so it doubles every dollar sign.
    let json = String::from_utf8(output.stdout).unwrap().replace("$$", "$");
    Ok(serde_json::from_str::<Value>(&json).unwrap()["services"].take())
}
