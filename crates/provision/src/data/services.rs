//! Prepares a stack's services for their data to be copied or replaced.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use runtime::relay::NESTED_LABEL;
use runtime::{ContainerDetails, Labels, StopOptions};

use super::contents::{Contents, service_of};
use crate::base::labels::{COMPOSE_PROJECT, COMPOSE_SERVICE};
use crate::config::Config;
use crate::model::{Problem, Result};
use crate::processes::stop_processes;
use crate::state::{Host, Slot};

/// How long a source may take to initialise, unless `[sandbox] start_timeout` says otherwise.
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(300);

/// Waits until the services of `writers` are ready. A database that is still making its files
/// would be copied half made, and stay so.
pub(super) async fn wait_until_initialised(
    host: &Host,
    slot: &Slot,
    writers: &[&ContainerDetails],
) -> Result<()> {
    let seconds = Config::of(&slot.checkout(host)?)?.sandbox().start_timeout;
    let timeout =
        seconds.map_or(DEFAULT_START_TIMEOUT, |seconds| Duration::from_secs(seconds.into()));

    let services = writers
        .iter()
        .filter_map(|writer| Some((writer.labels.get(COMPOSE_PROJECT)?, service_of(writer)?)));
    let engine = host.engine().await?;
    let wait = async |(project, service): (&str, &str)| {
        let labels = Labels::compose_project(project).with(COMPOSE_SERVICE, service);
        engine.wait_until_ready(&labels, timeout).await
    };
    let waits: Vec<_> = services.collect::<BTreeSet<_>>().into_iter().map(wait).collect();
    for outcome in join_all(waits).await {
        outcome?;
    }
    Ok(())
}

/// Asks the in-memory stores among `writers`, such as Redis, to save to disk. Returns a warning for
/// each one that did not.
pub(super) async fn save_in_memory_stores(
    host: &Host,
    writers: &[&ContainerDetails],
) -> Result<Vec<Problem>> {
    let engine = host.engine().await?;
    let services: Vec<_> = writers.iter().filter_map(|c| Some((service_of(c)?, &c.id))).collect();
    let saves: Vec<_> = services.iter().map(|(_, id)| engine.save_redis_data(id)).collect();

    let mut unsaved = Vec::new();
    for ((service, _), outcome) in services.iter().zip(join_all(saves).await) {
        if let Err(error) = outcome {
            let message = format!("the copy lacks what `{service}` holds only in memory: {error}");
            unsaved.push(Problem::new(message).hint("with --stop, it saves as it shuts down"));
        }
    }
    Ok(unsaved)
}

/// Ends the processes, the services with no grace period, and then the containers that those have
/// started. They would go on with what they know of the old data.
pub(crate) async fn kill_services(host: &Host, slot: &Slot, own: &Contents) -> Result<()> {
    stop_processes(&own.processes).await?;
    let active = own.services().filter(|container| container.state.is_active());
    let active: Vec<_> = active.map(|container| container.id.clone()).collect();
    let engine = host.engine().await?;
    engine.stop_now(&active).await?;

    let nested = slot.labels().with(NESTED_LABEL, "true");
    engine.stop_with(&nested, &StopOptions::default().kill(true)).await?;
    Ok(())
}
