//! What a service's container was started with.

use std::fmt;
use std::io::Read;

use bollard::query_parameters::DownloadFromContainerOptions;
use futures_util::future::try_join_all;
use futures_util::{TryStreamExt, future};

use super::ContainerDetails;
use crate::engine::QUERY_TIMEOUT;
use crate::environment::Environment;
use crate::error::none_if_missing;
use crate::{Engine, Labels, Result};

/// How much is read of a container's list of users.
const LARGEST_PASSWD: usize = 1 << 20;

/// A service's container with its variables and command, which its `Debug` output leaves out.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServiceContainer {
    /// The rest of what the engine says of it.
    pub details: ContainerDetails,
    /// The folder that its command runs in, unless that is the root.
    pub workdir: Option<String>,
    /// Its user as it was given: `NAME` or `ID`, maybe with `:GROUP`, and empty for root.
    user: String,
    env: Environment,
    command: Vec<String>,
}

impl ServiceContainer {
    /// Its variables, those of its image too.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter()
    }

    /// Its entry point and the arguments.
    pub fn command(&self) -> &[String] {
        &self.command
    }
}

impl fmt::Debug for ServiceContainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceContainer").field("details", &self.details).finish_non_exhaustive()
    }
}

impl Engine {
    /// The containers of services that carry `labels`, in any state. One-off ones are left out.
    pub async fn service_containers(&self, labels: &Labels) -> Result<Vec<ServiceContainer>> {
        let listed = self.containers(labels).await?;
        let inspected = try_join_all(listed.iter().map(|each| self.inspect(&each.id))).await?;

        let mut services = Vec::new();
        for raw in inspected.into_iter().flatten() {
            let details = ContainerDetails::read(&raw);
            if details.service.is_none() || details.one_off {
                continue;
            }
            let config = raw.config.unwrap_or_default();
            let mut env = Environment::default();
            env.set(config.env.iter().flatten().filter_map(|pair| pair.split_once('=')));
            let command = config.entrypoint.into_iter().chain(config.cmd).flatten().collect();
            let workdir = config.working_dir.filter(|dir| !dir.is_empty() && dir != "/");
            let user = config.user.unwrap_or_default();
            services.push(ServiceContainer { details, workdir, user, env, command });
        }
        Ok(services)
    }

    /// The `HOME` of a service's command: its variable, or else its user's folder.
    pub async fn service_home(&self, service: &ServiceContainer) -> Result<Option<String>> {
        if let Some((_, home)) = service.variables().find(|(name, _)| *name == "HOME") {
            return Ok(Some(home.to_owned()));
        }
        let user = service.user.split(':').next().unwrap_or_default();
        if ["", "0", "root"].contains(&user) {
            return Ok(Some("/root".to_owned()));
        }

        let download = self.with_files_of(&service.details.id, "/etc/passwd", |id| async move {
            self.call("read /etc/passwd", QUERY_TIMEOUT, |docker| {
                let options = DownloadFromContainerOptions { path: "/etc/passwd".to_owned() };
                let mut size = 0;
                let chunks = docker.download_from_container(&id, Some(options));
                let chunks = chunks.map_ok(Vec::from).try_take_while(move |chunk| {
                    size += chunk.len();
                    future::ok(size <= LARGEST_PASSWD)
                });
                chunks.try_concat()
            })
            .await
        });
        let archive = none_if_missing(download.await)?.unwrap_or_default();
        Ok(home_in_passwd(&archive, user))
    }

    /// Whether a container has anything at `path`.
    pub async fn has_path(&self, container: &str, path: &str) -> Result<bool> {
        Ok(self.stat_path(container, path).await?.is_some())
    }
}

/// The home of `user`, a name or an id, in a tar archive of `/etc/passwd`.
fn home_in_passwd(archive: &[u8], user: &str) -> Option<String> {
    let mut text = String::new();
    tar::Archive::new(archive).entries().ok()?.next()?.ok()?.read_to_string(&mut text).ok()?;
    text.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [name, _, id, _, _, home, ..] if name == user || id == user => Some(home.to_owned()),
        _ => None,
    })
}
