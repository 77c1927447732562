//! Removes files that a container wrote as root, which their folder's owner cannot.

use std::fs;
use std::path::Path;

use bollard::models::{HostConfig, Mount, MountBindOptions, MountType};

use crate::engine::Task;
use crate::{Engine, Error, Labels, Result};

const SCRIPT: &str = "cd /berth-emptied && rm -rf -- ./* ./.[!.]* ./..?*";

impl Engine {
    /// Empties the folder `host_dir` as root, from a container. The folder itself stays.
    ///
    /// It tries each of `candidate_images` that is on the engine until one has `sh` and `rm`, and
    /// pulls nothing. The container carries `labels`. Links are removed, never followed.
    pub async fn force_remove_path(
        &self,
        host_dir: &Path,
        candidate_images: &[String],
        labels: &Labels,
    ) -> Result<()> {
        let not_emptied = |reason: String| Error::NotEmptied { path: host_dir.to_owned(), reason };
        let is_folder = fs::symlink_metadata(host_dir).map_err(Error::path(host_dir))?.is_dir();
        let real = fs::canonicalize(host_dir).map_err(Error::path(host_dir))?;
        let Some(source) = real.to_str().filter(|_| is_folder && real.parent().is_some()) else {
            return Err(Error::Invalid(format!(
                "refusing to empty {}: it is a link, a file, the root or not named in UTF-8",
                host_dir.display()
            )));
        };
        if !self.endpoint().is_local() {
            return Err(not_emptied("the engine is on another machine".to_owned()));
        }
        let mount = Mount {
            typ: Some(MountType::BIND),
            source: Some(source.to_owned()),
            target: Some("/berth-emptied".to_owned()),
            // Another file system that is mounted inside the folder is not the folder's to lose.
            bind_options: Some(MountBindOptions {
                non_recursive: Some(true),
                ..Default::default()
            }),
            ..Default::default()
        };
        let mut reason = "there is no local image to do it with".to_owned();
        for image in candidate_images {
            let task = Task {
                image,
                shell_args: vec!["-c".to_owned(), SCRIPT.to_owned()],
                user: "0:0",
                labels,
                host: HostConfig { mounts: Some(vec![mount.clone()]), ..Default::default() },
            };
            match self.run_task(task).await {
                Ok(0) => return Ok(()),
                Ok(code) => reason = format!("`rm` in {image} exited with code {code}"),
                Err(error) if error.is_not_found() => {}
                Err(refusal @ Error::Refused { .. }) => reason = refusal.to_string(),
                Err(error) => return Err(error),
            }
        }
        Err(not_emptied(reason))
    }
}
