//! The path on the host of a bind mount, which Docker Desktop reports as its virtual machine has it.

use std::collections::HashMap;

use bollard::models::MountPoint;

/// What is before the host's path on macOS and Linux.
const SHARED_FOLDERS: &str = "/host_mnt";
/// Under this are the drives of Windows, which WSL has under `/mnt`.
const WINDOWS_DRIVES: &str = "/run/desktop/mnt/host";
/// Under this, a path of a WSL distribution has its digest for a name.
const WSL_MOUNTS: &str = "/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/";
/// What the labels begin with in which Docker Desktop notes each mount as it was asked for.
const LABEL_PREFIX: &str = "desktop.docker.io/";

/// The source of `mount` as this machine knows it. `labels` are those of its container.
pub(crate) fn host_source(mount: &MountPoint, labels: Option<&HashMap<String, String>>) -> String {
    let source = mount.source.as_deref().unwrap_or_default();
    let below = |folder| source.strip_prefix(folder).filter(|rest: &&str| rest.starts_with('/'));
    if source.starts_with(WSL_MOUNTS) {
        let noted = labels.zip(mount.destination.as_ref()).and_then(noted_source);
        noted.unwrap_or(source).to_owned()
    } else if let Some(rest) = below(WINDOWS_DRIVES) {
        format!("/mnt{rest}")
    } else {
        below(SHARED_FOLDERS).unwrap_or(source).to_owned()
    }
}

/// The source that `labels` give for the mount at `target`.
fn noted_source<'a>((labels, target): (&'a HashMap<String, String>, &String)) -> Option<&'a str> {
    let of_target =
        labels.iter().filter(|(key, value)| key.starts_with(LABEL_PREFIX) && *value == target);
    let mut mounts = of_target.filter_map(|(key, _)| key.strip_suffix("/Target"));
    let source = labels.get(&format!("{}/Source", mounts.next()?))?;
    source.starts_with('/').then_some(source.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_docker_desktops_forms_is_undone() {
        let labels = [("binds/1/Source", "/home/me/app"), ("binds/1/Target", "/app")];
        let labels = labels.map(|(key, value)| (format!("{LABEL_PREFIX}{key}"), value.to_owned()));
        let of_wsl = format!("{WSL_MOUNTS}Ubuntu/0a1b");
        for (source, target, on_host) in [
            ("/host_mnt/Users/me/app", "/app", "/Users/me/app"),
            ("/host_mnt2/app", "/app", "/host_mnt2/app"),
            ("/run/desktop/mnt/host/c/app", "/app", "/mnt/c/app"),
            (&of_wsl, "/app", "/home/me/app"),
            (&of_wsl, "/other", &of_wsl),
        ] {
            let (source, destination) = (Some(source.to_owned()), Some(target.to_owned()));
            let mount = MountPoint { source, destination, ..Default::default() };
            assert_eq!(host_source(&mount, Some(&labels.clone().into())), on_host);
        }
    }
}
