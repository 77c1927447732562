//! Finds what a step has written outside the data, and so would be missing from a prebuild.
//!
//! A step that is not `once` is simply run again where it has written to the worktree or to its own
//! container. Anything else rules a prebuild out.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::try_join_all;
use runtime::ContainerDetails;

use super::draft::Unfit;
use crate::base::clock::unix_time;
use crate::config::SetupStep;
use crate::data::{contents_of, service_of};
use crate::model::Result;
use crate::setup::{changed_worktree_file, lasting_changes};
use crate::state::{Host, Slot};

/// A service, and a path that its container has changed.
type Written = (String, PathBuf);

/// How a sandbox stood before a step.
#[derive(Default)]
pub(super) struct Baseline {
    time: Duration,
    written: BTreeSet<Written>,
    /// What was written once the step had run, if that has been checked.
    written_after: OnceLock<BTreeSet<Written>>,
}

impl Baseline {
    /// Moves on to the next step.
    pub(super) async fn renew(&mut self, host: &Host, slot: &Slot) -> Result<()> {
        self.written = match self.written_after.take() {
            Some(written) => written,
            None => written_in_containers(host, &active_containers(host, slot).await?).await?,
        };
        self.time = unix_time();
        Ok(())
    }

    /// Fails if `step` has left something in the worktree that the next sandbox would get neither
    /// from a prebuild nor by running it again.
    pub(super) async fn check_worktree(
        &self,
        host: &Host,
        slot: &Slot,
        step: &SetupStep,
    ) -> Result<(), Unfit> {
        if !step.once {
            return Ok(());
        }
        let data = contents_of(host, slot).await?;
        let Some(path) = changed_worktree_file(slot.worktree(), &data, self.time) else {
            return Ok(());
        };
        Err(Unfit::ThisTime(format!("{} was written, and is no data", path.display())))
    }

    /// Fails if `step` has left such a thing in one of `containers`. The engine is slow to tell, as
    /// it may compare each file with the image's.
    pub(super) async fn check_containers(
        &self,
        host: &Host,
        containers: &[ContainerDetails],
        step: &SetupStep,
    ) -> Result<(), Unfit> {
        let now = written_in_containers(host, containers).await?;
        let now = self.written_after.get_or_init(|| now);
        let is_lost = |(service, _): &&Written| step.once || step.service.as_ref() != Some(service);
        let lost = now.difference(&self.written).find(is_lost);
        lost.map_or(Ok(()), |written| Err(Unfit::ThisTime(describe(written))))
    }
}

/// Fails if one of the `databases` has written outside its data in its first start.
pub(super) async fn check_first_start(
    host: &Host,
    databases: &[ContainerDetails],
) -> Result<(), Unfit> {
    let written = written_in_containers(host, databases).await?;
    written.first().map_or(Ok(()), |written| Err(Unfit::Always(describe(written))))
}

fn describe((service, path): &Written) -> String {
    format!("`{service}` wrote {} outside the data", path.display())
}

pub(super) async fn active_containers(host: &Host, slot: &Slot) -> Result<Vec<ContainerDetails>> {
    let mut containers = host.engine().await?.container_details(&slot.labels()).await?;
    containers.retain(|container| container.state.is_active());
    Ok(containers)
}

/// What the services among `containers` have written outside their mounts.
async fn written_in_containers(
    host: &Host,
    containers: &[ContainerDetails],
) -> Result<BTreeSet<Written>> {
    let of_one = async |container: &ContainerDetails| -> Result<Vec<Written>> {
        let Some(service) = service_of(container) else { return Ok(Vec::new()) };
        let paths = lasting_changes(host, container).await?;
        Ok(paths.into_iter().map(|path| (service.to_owned(), path)).collect())
    };
    Ok(try_join_all(containers.iter().map(of_one)).await?.into_iter().flatten().collect())
}
