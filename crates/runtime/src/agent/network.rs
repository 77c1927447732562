//! The network between an agent container and a stack's services.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use bollard::models::{
    EndpointSettings, HostConfig, Ipam, IpamConfig, NetworkConnectRequest, NetworkCreateRequest,
};
use futures_util::future::try_join_all;

use super::container_spec::{AGENT_LABEL, ContainerSpec};
use super::settings::{NetworkMode, StackNetwork};
use crate::backoff::Backoff;
use crate::digest::sha256_hex;
use crate::engine::{CHANGE_TIMEOUT, Task, strings};
use crate::{Container, ContainerDetails, Engine, Error, Labels, Network, Result};

/// How often to look for a network that another process may be making, over about three seconds.
const FIND_RETRIES: usize = 12;
/// How often a run looks for services that have left its network.
const REJOIN_INTERVAL: Duration = Duration::from_secs(1);

impl Engine {
    /// Joins the services whose containers carry `services` to the agent networks that carry
    /// `agent`, if there are any.
    ///
    /// A recreated container has left the network. Each run joins it again as it starts; call this
    /// after [`Compose::create`](crate::Compose::create), so that the runs under way can still
    /// reach it.
    pub async fn rejoin_agent_network(&self, agent: &Labels, services: &Labels) -> Result<()> {
        agent.require_non_empty("join networks")?;
        for network in self.networks(agent).await? {
            if network.labels.get(AGENT_LABEL).is_some() {
                join_services(self, &network, services).await?;
            }
        }
        Ok(())
    }
}

/// Keeps joining the services that are replaced during a run, as by plain Compose.
pub(super) async fn keep_joined(engine: &Engine, spec: &ContainerSpec) -> Infallible {
    let Some(stack) = spec.settings.network.stack() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(REJOIN_INTERVAL).await;
        // An error is no reason to end the run, and the next round tries again.
        let _ = engine.rejoin_agent_network(&spec.labels(), &stack.services).await;
    }
}

/// The name of the network of the workspace `name`.
pub(super) fn network_name(name: &str) -> String {
    format!("{name}-stack")
}

/// Makes the network if need be, and joins the services that are not on it.
pub(super) async fn ensure(
    engine: &Engine,
    spec: &ContainerSpec,
    stack: &StackNetwork,
) -> Result<Network> {
    if matches!(spec.settings.network, NetworkMode::Stack(_)) {
        require_host_out_of_reach(engine).await?;
    }
    let network = match find(engine, spec).await? {
        Some(network) => network,
        None => create_or_wait(engine, spec, stack).await?,
    };
    join_services(engine, &network, &stack.services).await?;
    Ok(network)
}

/// Refuses an engine that would give the host an address on the network.
///
/// Podman ignores `inhibit_ipv4`. If it is rootless, the bridge is in a network namespace of its
/// own. As root, only its own API can leave the address out, and Podman 5 then describes the
/// services in a way that Compose cannot read.
async fn require_host_out_of_reach(engine: &Engine) -> Result<()> {
    if !engine.is_podman() || engine.is_rootless().await? {
        return Ok(());
    }
    Err(Error::Unsupported {
        reason:
            "Podman as root cannot keep an agent on the stack's network from this machine's ports"
                .to_owned(),
        hint: "use rootless Podman, or choose the network `none` or `open`",
    })
}

async fn find(engine: &Engine, spec: &ContainerSpec) -> Result<Option<Network>> {
    let networks = engine.networks(&spec.labels()).await?;
    Ok(networks.into_iter().find(|network| network.internal))
}

/// Creates the network, or waits for the one that another process is creating.
async fn create_or_wait(
    engine: &Engine,
    spec: &ContainerSpec,
    stack: &StackNetwork,
) -> Result<Network> {
    let created = create(engine, spec, stack).await;
    let mut backoff = Backoff::millis(50, 500);
    for retry in 0..=FIND_RETRIES {
        if retry > 0 {
            backoff.sleep().await;
        }
        if let Some(network) = find(engine, spec).await? {
            return Ok(network);
        }
    }
    created?;
    let reason = "its network was removed as soon as it was made".to_owned();
    Err(Error::AgentUnavailable { reason })
}

/// Creates the internal network. It fails if another process has just done so.
async fn create(engine: &Engine, spec: &ContainerSpec, stack: &StackNetwork) -> Result<()> {
    let name = network_name(&spec.name);
    let option = |key: &str, value: String| (format!("com.docker.network.bridge.{key}"), value);
    let pool = |subnet: ipnet::IpNet| Ipam {
        config: Some(vec![IpamConfig { subnet: Some(subnet.to_string()), ..Default::default() }]),
        ..Default::default()
    };
    let request = NetworkCreateRequest {
        driver: Some("bridge".to_owned()),
        internal: Some(true),
        enable_ipv6: Some(false),
        options: Some(HashMap::from([
            // With an address on the bridge, the host would offer every port that it listens on.
            option("inhibit_ipv4", "true".to_owned()),
            // Older engines let two networks share a name, but never a bridge.
            option("name", format!("berth{:.10}", sha256_hex(name.as_bytes()))),
        ])),
        ipam: stack.subnet.map(pool),
        labels: Some(spec.labels().to_map()),
        name: name.clone(),
        ..Default::default()
    };
    engine
        .call(format!("create network {name}"), CHANGE_TIMEOUT, |docker| {
            docker.create_network(request)
        })
        .await?;
    Ok(())
}

/// Attaches the containers of `services` that are not on `network` yet.
async fn join_services(engine: &Engine, network: &Network, services: &Labels) -> Result<()> {
    services.require_non_empty("join services to a network")?;
    let mut containers = engine.containers(services).await?;
    containers.retain(|container| container.service.is_some() && !container.one_off);

    // One on the host's network, on none or in another's namespace cannot join any.
    let can_join =
        |each: &Container| each.networks.iter().any(|name| name != "host" && name != "none");
    let (joinable, unjoinable): (Vec<_>, Vec<_>) =
        containers.iter().partition(|each| can_join(each));
    let missing = joinable.iter().filter(|each| !each.networks.contains(&network.name));
    try_join_all(missing.map(async |container| {
        let aliases = aliases(engine, container, &unjoinable).await?;
        connect(engine, network, &container.id, aliases).await
    }))
    .await?;
    Ok(())
}

/// The names and the addresses by which an agent reaches the services.
pub(super) async fn service_names(engine: &Engine, stack: &StackNetwork) -> Result<Vec<String>> {
    let containers = engine.containers(&stack.services).await?;
    let services: Vec<_> = containers.iter().filter(|each| each.service.is_some()).collect();
    let aliases = try_join_all(services.iter().map(|each| aliases(engine, each, &[]))).await?;
    let mut names: BTreeSet<_> = aliases.into_iter().flatten().collect();
    names.extend(services.iter().map(|each| each.name.clone()));
    names.extend(stack.subnet.map(|subnet| subnet.to_string()));
    Ok(names.into_iter().collect())
}

/// The names that `container` has on its own networks, and those of the services among `others`
/// that share its network namespace.
async fn aliases(
    engine: &Engine,
    container: &Container,
    others: &[&Container],
) -> Result<Vec<String>> {
    let settings =
        engine.inspect(&container.id).await?.and_then(|raw| raw.network_settings?.networks);
    let endpoints = settings.unwrap_or_default().into_values();
    let mut names: BTreeSet<_> = endpoints.filter_map(|each| each.aliases).flatten().collect();
    names.extend(container.service.clone());

    for other in others {
        let details = engine.inspect(&other.id).await?.as_ref().map(ContainerDetails::read);
        if details.is_some_and(|other| other.network_mode == format!("container:{}", container.id))
        {
            names.extend(other.service.clone());
        }
    }
    Ok(names.into_iter().collect())
}

/// Attaches a container. It is no error if another process was faster, or the container has gone.
pub(super) async fn connect(
    engine: &Engine,
    network: &Network,
    id: &str,
    aliases: Vec<String>,
) -> Result<()> {
    let request = NetworkConnectRequest {
        container: id.to_owned(),
        endpoint_config: Some(EndpointSettings { aliases: Some(aliases), ..Default::default() }),
    };
    let operation = format!("attach container {id:.12} to network {}", network.name);
    let Err(error) = engine
        .call(operation, CHANGE_TIMEOUT, |docker| docker.connect_network(&network.name, request))
        .await
    else {
        return Ok(());
    };
    match engine.inspect(id).await?.as_ref().map(ContainerDetails::read) {
        Some(container) if !container.networks.contains(&network.name) => Err(error),
        _ => Ok(()),
    }
}

/// Deletes the default route of an agent container on Engine 20.10, if the image has a tool for
/// that.
///
/// That engine gives an internal network a default route to an address that nobody has. It leads
/// nowhere, but makes programs wait where they should fail at once. It is deleted from a second
/// container, which may change this one's routes and nothing else.
pub(super) async fn drop_dead_route(
    engine: &Engine,
    image: &str,
    labels: &Labels,
    container: &str,
) {
    if engine.is_podman() || !engine.describe().await.is_ok_and(|it| it.major_version() == Some(20))
    {
        return;
    }
    let script = "ip route del default || route del default || busybox ip route del default";
    let host = HostConfig {
        network_mode: Some(format!("container:{container}")),
        cap_drop: strings(&["ALL"]),
        cap_add: strings(&["NET_ADMIN"]),
        readonly_rootfs: Some(true),
        ..Default::default()
    };
    let shell_args = vec!["-c".to_owned(), script.to_owned()];
    let _ = engine.run_task(Task { image, shell_args, user: "0:0", labels, host }).await;
}
