//! Rewords Podman's answers as Docker would give them.

use serde_json::Value;

/// What Podman puts before a short image name, which it also finds the image by.
const IMAGE_PREFIXES: [&str; 3] = ["docker.io/library/", "docker.io/", "localhost/"];

/// The errors to which Docker gives the status 409, and Podman 500.
const CONFLICTS: [&str; 4] = [
    "name is already in use",
    "container state improper",
    "container already exists",
    "has dependent containers",
];

/// An inspected container.
pub(in crate::engine) fn container(answer: &mut Value) {
    reword(answer.pointer_mut("/State/Status"), state);
    reword(answer.pointer_mut("/State/Health/Status"), health);
    reword(answer.pointer_mut("/Config/Image"), short_name);
}

/// A container in a listing.
pub(in crate::engine) fn listed_container(answer: &mut Value) {
    reword(answer.get_mut("State"), state);
    reword(answer.get_mut("Image"), short_name);
}

/// An inspected exec. Podman gives the exit code 0 to one that has not ended, or even begun.
pub(in crate::engine) fn exec(answer: &mut Value) {
    if answer["CanRemove"] != true
        && let Some(code) = answer.get_mut("ExitCode")
    {
        *code = Value::Null;
    }
}

/// An image, listed or inspected.
pub(in crate::engine) fn image(answer: &mut Value) {
    for tag in answer.get_mut("RepoTags").and_then(Value::as_array_mut).into_iter().flatten() {
        reword(Some(tag), short_name);
    }
}

/// The status that Docker gives the error `message`.
pub(in crate::engine) fn docker_status(status: u16, message: &str) -> u16 {
    let is_conflict = status == 500 && CONFLICTS.iter().any(|words| message.contains(words));
    if is_conflict { 409 } else { status }
}

fn reword(value: Option<&mut Value>, new_word: fn(&str) -> &str) {
    if let Some(Value::String(word)) = value {
        *word = new_word(word).to_owned();
    }
}

fn state(word: &str) -> &str {
    match word {
        "configured" | "initialized" => "created",
        // It has been signalled, and its processes are still there.
        "stopping" => "running",
        // It has ended, and Podman has yet to tidy up.
        "stopped" => "exited",
        other => other,
    }
}

fn health(word: &str) -> &str {
    match word {
        "" | "reset" | "stopped" => "starting",
        other => other,
    }
}

fn short_name(image: &str) -> &str {
    IMAGE_PREFIXES.iter().find_map(|prefix| image.strip_prefix(prefix)).unwrap_or(image)
}
