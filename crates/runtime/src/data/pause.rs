//! Pauses and resumes containers, and stops them at once.

use futures_util::future::{join_all, try_join_all};

use crate::engine::CHANGE_TIMEOUT;
use crate::error::none_if_missing;
use crate::{ContainerDetails, ContainerState, Engine, Error, Result};

impl Engine {
    /// Pauses, side by side, those of `containers` that run, and returns them. If one cannot be
    /// paused, it resumes the others and fails. Containers are given by name or id.
    ///
    /// Clients of a paused container wait. Commands in it freeze, and new ones are refused. Its
    /// health checks are suspended and use up no retries, but the engine calls it unhealthy until
    /// the first check after it is resumed.
    pub async fn pause(&self, containers: &[String]) -> Result<Vec<String>> {
        let running = self.to_pause(containers).await?;
        let outcomes = join_all(running.iter().map(|each| self.pause_one(each))).await;
        match outcomes.into_iter().collect::<Result<Vec<_>>>() {
            Ok(paused) => Ok(paused.into_iter().flatten().cloned().collect()),
            Err(error) => self.resume(&running).await.and(Err(error)),
        }
    }

    /// Those of `containers` that run. It fails if there are some, and the engine cannot pause.
    pub(super) async fn to_pause(&self, containers: &[String]) -> Result<Vec<String>> {
        let states = try_join_all(containers.iter().map(|each| self.state(each))).await?;
        let mut running = Vec::new();
        for (container, state) in containers.iter().zip(states) {
            // One that is restarting is about to write. The engine's refusal will say so.
            let writes =
                matches!(state, Some(ContainerState::Running | ContainerState::Restarting));
            if writes && !running.contains(container) {
                running.push(container.clone());
            }
        }
        if !running.is_empty() && !self.describe().await?.can_pause {
            return Err(Error::Unsupported {
                reason:
                    "this engine cannot pause containers, so it cannot copy data that is in use"
                        .to_owned(),
                hint: "stop the stack first, or give the rootless engine cgroup v2 and systemd",
            });
        }
        Ok(running)
    }

    /// Resumes, side by side, those of `containers` that are paused, and returns them. One that
    /// runs, has ended or is gone is no error, so this can undo a pause that was cut short.
    pub async fn resume(&self, containers: &[String]) -> Result<Vec<String>> {
        let outcomes = join_all(containers.iter().map(|each| self.resume_one(each))).await;
        let resumed = outcomes.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(resumed.into_iter().flatten().cloned().collect())
    }

    /// Ends `containers`, side by side and with no grace period, for when their data is about to be
    /// replaced. No restart policy brings them back. One that has ended or is gone is no error.
    pub async fn stop_now(&self, containers: &[String]) -> Result<()> {
        join_all(containers.iter().map(|each| self.stop_one_now(each))).await.into_iter().collect()
    }

    async fn stop_one_now(&self, container: &str) -> Result<()> {
        let operation = format!("stop container {container}");
        none_if_missing(self.stop_container_now(&operation, container).await).map(drop)
    }

    /// Pauses a container and returns it, or `None` if it has ended meanwhile.
    async fn pause_one<'a>(&self, container: &'a String) -> Result<Option<&'a String>> {
        let operation = format!("pause container {container}");
        match self.call(operation, CHANGE_TIMEOUT, |docker| docker.pause_container(container)).await
        {
            Ok(()) => Ok(Some(container)),
            Err(_) if !self.state(container).await?.is_some_and(ContainerState::is_active) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Resumes a container and returns it, or `None` if it was not paused.
    async fn resume_one<'a>(&self, container: &'a String) -> Result<Option<&'a String>> {
        let operation = format!("resume container {container}");
        match self.unpause_container(&operation, container).await {
            Ok(()) => Ok(Some(container)),
            // The engine has no code of its own for "not paused".
            Err(_) if self.state(container).await? != Some(ContainerState::Paused) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A container's state, or `None` if there is no such container.
    async fn state(&self, container: &str) -> Result<Option<ContainerState>> {
        Ok(self.inspect(container).await?.map(|raw| ContainerDetails::read(&raw).state))
    }
}
