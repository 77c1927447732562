//! Makes an image fit a workspace's user, for whom it was not built.
//!
//! The image cannot be changed, so the container gets copies of some of its folders. In those the
//! user gets a name, which `ssh`, `psql`, Python and Node ask for, and the files become the user's.

use bollard::models::{HostConfig, Mount};

use super::container_spec::{ContainerSpec, volume};
use super::home::{HOME, Home, VOLUME_ROOT};
use crate::engine::{HOST_USERS, Task, strings};
use crate::{ContainerDetails, Engine, MountKind, Result};

/// The folder with the names of users and groups. It stays root's, so no command can write it.
const SETTINGS: &str = "/etc";
const SCRIPT: &str = include_str!("adapt_image.sh");

/// The copies that the container needs beside those in its table of mounts.
pub(super) fn copies(spec: &ContainerSpec) -> Vec<Mount> {
    let needs_name = matches!(spec.home, Home::Lasting(user) if user.uid != 0);
    let folders = needs_name.then_some(SETTINGS).into_iter().chain(spec.image_home.as_deref());
    let free = folders.filter(|folder| !spec.mounts.reaches(folder.as_ref()));
    free.map(|folder| volume(None, folder, &spec.labels())).collect()
}

/// Adapts the copies of a container that has not started. No command may change a file's owner, so
/// a second container does that, which has the volumes and nothing of the host.
pub(super) async fn adapt(
    engine: &Engine,
    spec: &ContainerSpec,
    image: &str,
    container: &str,
) -> Result<()> {
    let Home::Lasting(user) = spec.home else { return Ok(()) };
    let Some(raw) = engine.inspect(container).await? else { return Ok(()) };
    let mut volumes = ContainerDetails::read(&raw).mounts;
    volumes.retain(|mount| mount.kind == MountKind::Volume);
    // If the container has opted out of `userns-remap`, the home was made for a mapped user.
    let userns_mode =
        raw.host_config.and_then(|host| host.userns_mode).filter(|it| it == HOST_USERS);
    if userns_mode.is_none() && volumes.iter().all(|mount| mount.target == VOLUME_ROOT) {
        return Ok(());
    }

    let targets = volumes.iter().map(|mount| mount.target.as_str());
    let owned: Vec<_> = targets.filter(|it| ![VOLUME_ROOT, SETTINGS].contains(it)).collect();
    let image_home = spec.image_home.as_deref().filter(|home| owned.contains(home));
    let (uid, gid) = (user.uid.to_string(), user.gid.to_string());
    let home = format!("{VOLUME_ROOT}/{HOME}");
    let args = ["-c", SCRIPT, "sh", &uid, &gid, &home, image_home.unwrap_or_default()];
    let shell_args = args
        .into_iter()
        .chain(owned)
        .chain(userns_mode.as_ref().map(|_| home.as_str()))
        .map(str::to_owned)
        .collect();

    let labels = &spec.labels();
    let mounts = volumes.iter().map(|it| volume(Some(&it.source), &it.target, labels));
    let host = HostConfig {
        mounts: Some(mounts.collect()),
        cap_drop: strings(&["ALL"]),
        cap_add: strings(&["CHOWN", "DAC_OVERRIDE"]),
        security_opt: strings(&["no-new-privileges"]),
        readonly_rootfs: Some(true),
        userns_mode,
        ..Default::default()
    };
    // An image that lacks one of the script's tools still runs commands.
    engine.run_task(Task { image, shell_args, user: "0:0", labels, host }).await.map(drop)
}
