//! Makes folders in a location.

use bollard::models::HostConfig;

use super::error::{Result, invalid};
use super::helper_image::Purpose;
use super::location::{Access, Location};
use super::script::Script;
use super::shell::Job;
use super::storage::Storage;

/// Where the helper container has the location.
const ROOT: &str = "/berth/0";

impl Storage {
    /// Makes those of `folders` that `location` lacks, for any user to write to. They are relative
    /// paths. It needs an image with a shell.
    pub async fn create_folders(
        &self,
        location: &Location,
        folders: impl IntoIterator<Item = &str>,
    ) -> Result<()> {
        let job = |folder: &str| {
            let path = format!("{ROOT}/{folder}");
            Job {
                operation: format!("make {folder} in {location}"),
                script: Script::new("test -e").arg(&path).code("|| mkdir -p -m 777").arg(&path),
            }
        };
        let jobs: Vec<_> = folders.into_iter().map(job).collect();

        let mut host = HostConfig::default();
        self.resolve_one(location, Access::Write).await?.mount(&mut host, ROOT, Access::Write);
        let Some(mut shell) = self.shell(host, Purpose::Other).await? else {
            return Err(invalid(format!(
                "cannot make folders in {location}: no image has a shell"
            )));
        };
        let outcome = shell.run(&jobs, drop).await.map(drop);
        shell.close(outcome).await
    }
}
