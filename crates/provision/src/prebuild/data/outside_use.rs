//! Notices when anyone but the steps uses a sandbox whose data is to become a prebuild: through
//! berth, through the engine, or through a port.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use detect::Value;
use runtime::{AccessKind, AccessWatch, Labels};
use tokio::task::JoinSet;

use super::draft::Unfit;
use super::recipe::Recipe;
use crate::base::labels::COMPOSE_SERVICE;
use crate::config::SetupStep;
use crate::model::{Error, Result};
use crate::setup::MARK_LABEL;
use crate::state::{UntouchedMark, is_run_under_way};

/// Linux lists a connection for a minute after its end.
const LISTING_INTERVAL: Duration = Duration::from_secs(15);

/// A TCP connection over loopback, as its two ports.
type Connection = [u16; 2];

/// Watches one sandbox until it is dropped.
pub(super) struct UseWatch {
    pub(super) mark: UntouchedMark,
    access: AccessWatch,
    /// How many of each service's `post_start` hooks Compose is yet to run.
    hooks: BTreeMap<String, usize>,
    /// The connections that were listed at some time, and those of them that are accounted for.
    listed: Arc<Mutex<BTreeSet<Connection>>>,
    known: BTreeSet<Connection>,
    _lister: JoinSet<()>,
}

impl UseWatch {
    pub(super) async fn begin(recipe: &Recipe<'_>) -> Result<Self> {
        let Recipe { host, slot, project, .. } = *recipe;
        let labels = Labels::compose_project(slot.project().as_str());
        let access = host.engine().await?.watch_access(&labels);
        let hooks = project.services.iter().filter_map(|(name, service)| {
            let hooks = service.attributes.get("post_start").and_then(Value::as_list)?;
            Some((name.clone(), hooks.len()))
        });

        let listed = Arc::<Mutex<BTreeSet<_>>>::default();
        let shared = listed.clone();
        let mut lister = JoinSet::new();
        lister.spawn(async move {
            loop {
                tokio::time::sleep(LISTING_INTERVAL).await;
                shared.lock().unwrap_or_else(PoisonError::into_inner).extend(connections());
            }
        });
        Ok(Self {
            mark: UntouchedMark::set(&slot.dir)?,
            access,
            hooks: hooks.collect(),
            listed,
            known: connections(),
            _lister: lister,
        })
    }

    /// Fails if the sandbox has been used since the last call. If `step` has run in that time, what
    /// cannot be told from its own work is put down to it.
    pub(super) async fn require_none(
        &mut self,
        recipe: &Recipe<'_>,
        step: Option<&SetupStep>,
    ) -> Result<(), Unfit> {
        let Recipe { host, slot, .. } = *recipe;
        let used = |how: &str| Err(Unfit::ThisTime(format!("the sandbox has been used {how}")));
        let is_host_step = step.is_some_and(|step| step.service.is_none());

        let mut accesses = self.access.take().await.map_err(Error::from)?;
        accesses.retain(|access| {
            let service = access.labels.get(COMPOSE_SERVICE).unwrap_or_default();
            match (access.kind, self.hooks.get_mut(service)) {
                // It is a step's own container.
                _ if access.labels.get(MARK_LABEL).is_some() => false,
                (AccessKind::Exec, Some(left @ 1..)) => {
                    *left -= 1;
                    false
                }
                _ => true,
            }
        });
        let activity = host.engine().await?.activity(&slot.labels()).await.map_err(Error::from)?;
        if !self.mark.is_set() || activity.runs_command || is_run_under_way(slot)? {
            return used("meanwhile");
        }
        let may_be_steps = is_host_step && self.mark.was_used_by_step();
        if !accesses.is_empty() && !may_be_steps {
            return used("meanwhile, through Docker");
        }

        let mut new = connections();
        new.append(&mut self.listed.lock().unwrap_or_else(PoisonError::into_inner));
        new.retain(|connection| self.known.insert(*connection));
        let is_called = |port: &u16| new.iter().any(|connection| connection.contains(port));
        match slot.record.own_ports().find(is_called) {
            Some(port) if !is_host_step => used(&format!("meanwhile, through its port {port}")),
            _ => Ok(()),
        }
    }
}

/// This machine's connections over loopback, open or lately closed. Only Linux lists them so.
fn connections() -> BTreeSet<Connection> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(parse_connection).collect()
}

fn parse_connection(line: &str) -> Option<Connection> {
    let mut ends = line.split_whitespace().skip(1).map(|end| end.split_once(':'));
    let ((_, local), (address, remote)) = (ends.next()??, ends.next()??);
    // Each word of an address is in the machine's byte order.
    let last_word = u32::from_str_radix(address.get(address.len().checked_sub(8)?..)?, 16).ok()?;
    let is_loopback = matches!(last_word.to_ne_bytes(), [127, ..] | [0, 0, 0, 1]);
    let mut ports = [u16::from_str_radix(local, 16).ok()?, u16::from_str_radix(remote, 16).ok()?];
    ports.sort();
    is_loopback.then_some(ports)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_is_listed_after_its_end_and_a_listener_is_not() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        let before = connections();
        drop(TcpStream::connect(("127.0.0.1", port)).unwrap());
        drop(server.accept().unwrap());
        assert!(connections().difference(&before).any(|ports| ports.contains(&port)));
        assert!(!before.contains(&[0, port]));
    }
}
