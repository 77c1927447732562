//! Asking each engine once for the containers of several sandboxes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::join_all;
use runtime::{Container, Endpoint};
use tokio::sync::OnceCell;

use crate::model::{Error, Result};
use crate::state::{Host, Slot};

/// A sandbox, and what its engine has said.
pub(super) struct Observed {
    pub(super) slot: Slot,
    /// The host, aimed at that engine.
    pub(super) host: Host,
    /// Its containers, or why they are not known.
    pub(super) containers: Result<Vec<Container>>,
}

/// The installation's containers on each engine.
type Listings = Mutex<HashMap<Endpoint, Arc<OnceCell<Vec<Container>>>>>;

/// Finds the containers of `slots`. It fails only if they are all on the selected engine, and that
/// does not answer. With no slots, it needs no engine.
pub(super) async fn observe(host: &Host, slots: Vec<Slot>) -> Result<Vec<Observed>> {
    let listings = &Listings::default();
    let mut all = join_all(slots.into_iter().map(|slot| async move {
        let host = slot.host(host);
        Observed { containers: containers_of(&host, &slot, listings).await, slot, host }
    }))
    .await;

    if all.iter().all(|each| matches!(each.containers, Err(Error::Runtime(_))))
        && let Some(Observed { containers: Err(error), .. }) = all.pop()
    {
        return Err(error);
    }
    Ok(all)
}

async fn containers_of(host: &Host, slot: &Slot, listings: &Listings) -> Result<Vec<Container>> {
    let Some(engine) = slot.engine(host).await? else { return Ok(Vec::new()) };
    let listing = {
        let mut listings = listings.lock().unwrap_or_else(PoisonError::into_inner);
        listings.entry(engine.endpoint().clone()).or_default().clone()
    };
    let installation = slot.installation.labels();
    let listed = listing.get_or_try_init(|| engine.containers(&installation)).await?;

    let labels = slot.labels();
    let own: Vec<_> = listed.iter().filter(|each| each.labels.contains(&labels)).cloned().collect();
    if own.is_empty() {
        slot.confirm_engine(host).await?;
    }
    Ok(own)
}
