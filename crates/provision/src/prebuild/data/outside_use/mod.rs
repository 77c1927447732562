//! Notices when anyone but the steps uses a sandbox whose data is to become a prebuild: through
//! berth, through the engine, over the [`network`], or by writing to its [`files`].

mod files;
#[cfg_attr(not(target_os = "linux"), path = "no_host_sockets.rs")]
mod host_sockets;
mod network;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use detect::Value;
use runtime::{AccessKind, AccessWatch, Labels};

use self::files::FileWatch;
use self::network::NetworkWatch;
use super::draft::Unfit;
use super::recipe::Recipe;
use crate::base::labels::COMPOSE_SERVICE;
use crate::config::SetupStep;
use crate::data::contents_of;
use crate::model::{Error, Result};
use crate::setup::MARK_LABEL;
use crate::state::{Slot, UntouchedMark, is_run_under_way};

/// The two ends of a TCP socket of this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Socket {
    local: SocketAddr,
    /// Its port is 0 if the socket never had a peer, or if its owner has reset the connection.
    remote: SocketAddr,
}

/// Watches one sandbox until it is dropped.
pub(super) struct UseWatch {
    pub(super) mark: UntouchedMark,
    access: AccessWatch,
    /// How many of each service's `post_start` hooks Compose is yet to run.
    hooks: BTreeMap<String, usize>,
    network: NetworkWatch,
    files: FileWatch,
}

impl UseWatch {
    pub(super) async fn begin(recipe: &Recipe<'_>) -> Result<Self> {
        let Recipe { host, slot, project, .. } = *recipe;
        let engine = host.engine().await?;
        let hooks = project.services.iter().filter_map(|(name, service)| {
            let hooks = service.attributes.get("post_start").and_then(Value::as_list)?;
            Some((name.clone(), hooks.len()))
        });
        Ok(Self {
            mark: UntouchedMark::set(&slot.dir)?,
            access: engine.watch_access(&Labels::compose_project(slot.project().as_str())),
            hooks: hooks.collect(),
            network: NetworkWatch::begin(engine, slot.labels()),
            files: FileWatch::default(),
        })
    }

    /// Fails if the sandbox has been used since the last call, or if that cannot be known. `step`
    /// has run in that time.
    pub(super) async fn require_none(
        &mut self,
        recipe: &Recipe<'_>,
        step: Option<&SetupStep>,
    ) -> Result<(), Unfit> {
        let Recipe { host, slot, .. } = *recipe;
        let is_host_step = step.is_some_and(|step| step.service.is_none());

        let entries = self.count_entries(slot).await?;
        let activity = host.engine().await?.activity(&slot.labels()).await.map_err(Error::from)?;
        if !self.mark.is_set() || activity.runs_command || is_run_under_way(slot)? {
            return Err(used(""));
        }
        if entries > if is_host_step { self.mark.entries_by_step() } else { 0 } {
            return Err(used(", through Docker"));
        }

        let contents = contents_of(host, slot).await?;
        self.files.require_none(&contents, step)?;
        self.network.require_none(&contents.containers, is_host_step).await
    }

    /// How often the engine has let another program into the sandbox since the last call.
    async fn count_entries(&mut self, slot: &Slot) -> Result<usize> {
        let mut accesses = self.access.take().await?;
        accesses.retain(|access| {
            let service = access.labels.get(COMPOSE_SERVICE).unwrap_or_default();
            match (access.kind, self.hooks.get_mut(service)) {
                // It is a step's own container.
                _ if access.labels.get(MARK_LABEL).is_some() => false,
                // It is a relay, or a helper that copies data.
                (AccessKind::Join, _) => !access.labels.contains(&slot.labels()),
                (AccessKind::Exec, Some(left @ 1..)) => {
                    *left -= 1;
                    false
                }
                _ => true,
            }
        });
        Ok(accesses.len())
    }
}

fn used(how: &str) -> Unfit {
    Unfit::ThisTime(format!("the sandbox has been used meanwhile{how}"))
}
