//! Rewords Podman's answers as Docker would give them.

use serde_json::{Map, Value, json};

/// What Podman puts before a short image name, which it also finds the image by.
const IMAGE_PREFIXES: [&str; 3] = ["docker.io/library/", "docker.io/", "localhost/"];

/// The errors to which Docker gives the status 409, and Podman 500.
const CONFLICTS: [&str; 4] = [
    "name is already in use",
    "container state improper",
    "container already exists",
    "has dependent containers",
];

/// What Podman says, with the status 500, of a container or exec that went during the request.
const GONE: [&str; 3] =
    [": no such container", ": no such exec session", "container has already been removed"];

/// An inspected container.
pub(in crate::engine) fn container(answer: &mut Value) {
    let is_restarting = is_about_to_restart(answer);
    reword(
        answer.pointer_mut("/State/Status"),
        if is_restarting { |_| "restarting" } else { state },
    );
    reword(answer.pointer_mut("/State/Health/Status"), health);
    reword(answer.pointer_mut("/Config/Image"), name_as_given);

    // Podman lists no volumes among the settings, not even those that the image declares.
    let mounts = answer["Mounts"].as_array().into_iter().flatten();
    let targets =
        mounts.filter(|it| it["Type"] == "volume").filter_map(|it| it["Destination"].as_str());
    let volumes: Map<_, _> = targets.map(|target| (target.to_owned(), json!({}))).collect();
    if let Some(Value::Object(config)) = answer.get_mut("Config") {
        config.insert("Volumes".to_owned(), volumes.into());
    }

    // One in another's network namespace is shown with that one's networks and ports.
    let mode = answer["HostConfig"]["NetworkMode"].as_str().unwrap_or_default();
    if mode.starts_with("container:") {
        answer["NetworkSettings"] = json!({});
    }
    if let Some(Value::Object(networks)) = answer.pointer_mut("/NetworkSettings/Networks")
        && let Some(default) = networks.remove("podman")
    {
        networks.insert("bridge".to_owned(), default);
    }
}

/// Whether a container has just ended, and its restart policy will start it again.
fn is_about_to_restart(answer: &Value) -> bool {
    let policy = &answer["HostConfig"]["RestartPolicy"];
    let tries = policy["MaximumRetryCount"].as_i64().filter(|tries| *tries > 0);
    let has_tries = tries.is_none_or(|tries| answer["RestartCount"].as_i64() < Some(tries));
    answer["State"]["Status"] == "stopped"
        && match policy["Name"].as_str() {
            Some("always" | "unless-stopped") => true,
            Some("on-failure") => answer["State"]["ExitCode"] != 0 && has_tries,
            _ => false,
        }
}

/// A container in a listing.
pub(in crate::engine) fn listed_container(answer: &mut Value) {
    reword(answer.get_mut("State"), state);
    reword(answer.get_mut("Image"), name_as_given);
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
    let says = |phrases: &[&str]| phrases.iter().any(|words| message.contains(words));
    match status {
        500 if says(&CONFLICTS) => 409,
        500 if says(&GONE) => 404,
        other => other,
    }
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

/// The name that a container's image was most likely given by.
fn name_as_given(image: &str) -> &str {
    let name = short_name(image);
    name.strip_suffix(":latest").unwrap_or(name)
}

fn short_name(image: &str) -> &str {
    IMAGE_PREFIXES.iter().find_map(|prefix| image.strip_prefix(prefix)).unwrap_or(image)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ContainerState::{Exited, Restarting, Running};
    use crate::engine::lenient;
    use crate::{ContainerDetails, Health};

    fn read(mut answer: Value) -> ContainerDetails {
        container(&mut answer);
        ContainerDetails::read(&lenient::read(answer).unwrap())
    }

    #[test]
    fn a_stopped_container_has_exited_unless_its_policy_brings_it_back() {
        let state = |code: u8, policy: &str, restarts: u8| {
            let answer = json!({
                "State": {"Status": "stopped", "ExitCode": code},
                "RestartCount": restarts,
                "HostConfig": {"RestartPolicy": {"Name": policy, "MaximumRetryCount": 2}},
            });
            read(answer).state
        };
        assert_eq!([state(0, "always", 0), state(1, "on-failure", 1)], [Restarting; 2]);
        let ended = [state(1, "no", 0), state(0, "on-failure", 0), state(1, "on-failure", 2)];
        assert_eq!(ended, [Exited; 3]);
    }

    #[test]
    fn health_images_and_networks_have_dockers_names() {
        let details = read(json!({
            "State": {"Status": "stopping", "Health": {"Status": "reset"}},
            "Config": {"Image": "docker.io/library/shop-api:latest"},
            "NetworkSettings": {"Networks": {"podman": {}}},
        }));
        assert_eq!((details.state, details.health), (Running, Some(Health::Starting)));
        assert_eq!((&*details.image, &*details.networks[0]), ("shop-api", "bridge"));
        let names = ["localhost/a/b:1", "docker.io/a/b", "localhost:5000/a", "quay.io/library/a"];
        assert_eq!(names.map(short_name), ["a/b:1", "a/b", names[2], names[3]]);
    }
}
