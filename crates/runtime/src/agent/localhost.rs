//! The relay that puts a stack's services on an agent container's `localhost`.
//!
//! It has a container of its own in the agent's network. So it needs nothing of the agent's image,
//! and can reach nothing that the agent cannot.

use std::collections::HashMap;
use std::path::Path;

use super::container_spec::AGENT_LABEL;
use super::network::network_name;
use super::settings::StackNetwork;
use crate::relay::{Place, RelayContainer, RelayImage, Table};
use crate::{ContainerState, Engine, Labels, Result};

impl Engine {
    /// Gives the routes of `stack` to the running agent containers that carry `agent` and are on a
    /// stack's network.
    ///
    /// Each run does that as it starts. Call this after ports have moved, or services have started
    /// or stopped, so that the runs under way follow at once.
    pub async fn update_agent_localhost(&self, agent: &Labels, stack: &StackNetwork) -> Result<()> {
        agent.require_non_empty("update relays")?;
        for container in self.containers(agent).await? {
            if let Some(name) = container.labels.get(AGENT_LABEL)
                && container.state == ContainerState::Running
                && container.networks.contains(&network_name(name))
            {
                forward(self, name, &container.id, Some(stack), None).await?;
            }
        }
        Ok(())
    }
}

/// Returns once `localhost` in the container `id` of the workspace `name` leads to the services.
/// With an image `for_proxy`, the relay then runs even if there are none.
pub(super) async fn forward(
    engine: &Engine,
    name: &str,
    id: &str,
    stack: Option<&StackNetwork>,
    for_proxy: Option<&RelayImage>,
) -> Result<()> {
    let Some(image) = stack.and_then(|stack| stack.relay.as_ref()).or(for_proxy) else {
        return Ok(());
    };
    let table = match stack {
        Some(stack) => Table::new(&stack.routes, &engine.containers(&stack.services).await?),
        None => Table::new(&[], &[]),
    };
    let name = relay_name(name, id);
    let relay =
        RelayContainer { image, name, place: Place::Beside(id), is_required: for_proxy.is_some() };
    relay.forward(engine, &table).await
}

/// The name of the relay beside the container `id` of the workspace `name`.
pub(super) fn relay_name(name: &str, id: &str) -> String {
    format!("{name}-relay-{id:.12}")
}

/// The kernel's settings with which the relay, as an ordinary user, can listen on every port of
/// both loopback addresses.
pub(super) fn sysctls() -> HashMap<String, String> {
    let mut settings = vec![("net.ipv4.ip_unprivileged_port_start", "0")];
    // Before Engine 26, a container without an IPv6 network has no `::1`. The other interfaces stay
    // without IPv6, as a link-local address would reach the host. A kernel that has no IPv6 would
    // refuse the setting.
    if has_ipv6() {
        settings.push(("net.ipv6.conf.lo.disable_ipv6", "0"));
    }
    settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Whether the engine's kernel is taken to have IPv6.
pub(super) fn has_ipv6() -> bool {
    !cfg!(target_os = "linux") || Path::new("/proc/sys/net/ipv6").exists()
}
