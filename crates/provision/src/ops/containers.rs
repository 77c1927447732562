//! Finding the containers of a sandbox's services, for `exec` and `logs`.

use runtime::{Container, ContainerState};

use super::parked::parked_notice;
use crate::base::quote::shell_word;
use crate::model::{Problem, Result};
use crate::state::{Host, Slot};

/// The containers of `services`, or of all services if that is empty, in any state. The
/// stand-in for a process is not among them.
pub(crate) async fn service_containers(
    host: &Host,
    slot: &Slot,
    services: &[String],
) -> Result<Vec<Container>> {
    let stack = slot.stack()?;
    stack.check_services(services)?;
    let Some(engine) = slot.engine(host).await? else { return Ok(Vec::new()) };
    let mut containers = engine.containers(&slot.labels()).await?;
    containers.retain(|container| {
        let wanted = |name: &String| {
            (services.is_empty() || services.contains(name))
                && stack.processes.process_for(name).is_none()
        };
        !container.one_off && container.service.as_ref().is_some_and(wanted)
    });
    Ok(containers)
}

/// The first running container of `service`.
pub(crate) async fn running_container(
    host: &Host,
    slot: &Slot,
    service: &str,
) -> Result<Container> {
    slot.record_use();
    slot.record_entry();
    if slot.stack()?.processes.process_for(service).is_some() {
        return Err(Problem::new(format!("`{service}` is a process on the host, not a container"))
            .hint("run a command beside it with: berth shell -- COMMAND")
            .refused());
    }
    let containers = service_containers(host, slot, &[service.to_owned()]).await?;
    let running = containers.into_iter().find(|each| each.state == ContainerState::Running);
    running.ok_or_else(|| {
        let stopped = Problem::new(format!("the service `{service}` is not running"))
            .hint(format!("start it: berth up {}", shell_word(service)));
        parked_notice(slot).unwrap_or(stopped).refused()
    })
}
