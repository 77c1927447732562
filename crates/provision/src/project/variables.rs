//! A sandbox's variables: the values of `[sandbox.ports]` and `[sandbox.env]`, and those that
//! point programs on the host at it.

use std::collections::{BTreeMap, BTreeSet};

use detect::Project;

use super::compose_settings::compose_settings;
use super::secrets::Secrets;
use super::unpublished::unpublished_port;
use crate::base::names::variable_name;
use crate::config::{Config, Placeholder, is_variable_name};
use crate::model::{Problem, Result, host_name};
use crate::state::{Host, PortName, Slot, SlotDir, serve_port};

/// The env files that frameworks read in development. Later ones win.
pub(crate) const APP_ENV_FILES: [&str; 4] =
    [".env", ".env.development", ".env.local", ".env.development.local"];

/// Whether a set of variables includes the secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reveal {
    /// Leave them out.
    Public,
    /// Include them.
    Secrets,
}

/// The values of `[sandbox.ports]` and `[sandbox.env]` in `slot`, and a problem for each template
/// that names an unknown port or service.
pub(crate) fn render(
    config: &Config,
    slot: &Slot,
    plain: &Project,
) -> (BTreeMap<String, String>, Vec<Problem>) {
    let record = &slot.record;
    let mut variables = BTreeMap::new();
    for (name, original) in &config.sandbox().ports {
        if let Some(port) = record.ports.get(original.get_ref().get()) {
            variables.insert(name.clone(), port.to_string());
        }
    }

    let services = plain.services.keys().chain(config.processes().keys());
    let services: BTreeSet<_> = services.map(String::as_str).collect();
    let name_of = |service: &str| {
        if !services.contains(service) {
            return Err(format!("`{service}` is neither a service nor a process"));
        }
        Ok(host_name(&record.project, &services, service))
    };
    let fill = |placeholder: Placeholder<'_>| match placeholder {
        Placeholder::Name => Ok(record.name.to_string()),
        Placeholder::Project => Ok(record.project.to_string()),
        Placeholder::Slot => Ok(record.slot.to_string()),
        Placeholder::Host { of } => name_of(of),
        Placeholder::Url { of } => {
            Ok(format!("http://{}:{}", name_of(of)?, serve_port(slot.dir.home())))
        }
        Placeholder::Port { of, target } => {
            let own = match unpublished_port(config, plain, placeholder) {
                Some((service, port)) => record.relayed.get(&PortName::new(service, port)).copied(),
                None => original_port(config, plain, of, target).and_then(|n| record.ports.get(n)),
            };
            own.map(|port| port.to_string()).ok_or_else(|| {
                let which = target.map_or("a fixed port".to_owned(), |port| format!("port {port}"));
                format!("`{of}` is neither in [sandbox.ports] nor a service that publishes {which}")
            })
        }
    };
    let mut problems = Vec::new();
    for (name, template) in &config.sandbox().env {
        match template.get_ref().render(fill) {
            Ok(value) => {
                variables.insert(name.clone(), value);
            }
            Err(message) => problems.push(config.problem(template, message)),
        }
    }
    (variables, problems)
}

/// The host port that a `{port.…}` placeholder stands for in the main stack. `name` is a variable
/// of `[sandbox.ports]` or a service, and `target` picks one of the service's ports.
fn original_port(config: &Config, plain: &Project, name: &str, target: Option<u32>) -> Option<u16> {
    if let Some(port) = config.sandbox().ports.get(name) {
        return Some(port.get_ref().get());
    }
    let ports = plain.services.get(name)?.ports.iter();
    ports
        .filter(|port| target.is_none_or(|target| target == u32::from(port.target)))
        .find_map(|port| Some(port.published?.start))
}

/// The variables that aim a program on the host at this sandbox: the config's, Compose's own,
/// and `BERTH_PORT_<SERVICE>` and `BERTH_PORT_<SERVICE>_<TARGET>` for the services' ports.
pub(crate) fn slot_variables(slot: &Slot, reveal: Reveal) -> Result<BTreeMap<String, String>> {
    let stack = slot.stack()?;
    let mut variables = compose_settings(slot, &stack);
    variables.insert("BERTH_SANDBOX".to_owned(), slot.name().to_string());

    let mut add_port = |service: &str, target: u16, number: Option<u16>| {
        let Some(number) = number else { return };
        let service = variable_name(service);
        variables.insert(format!("BERTH_PORT_{service}"), number.to_string());
        variables.insert(format!("BERTH_PORT_{service}_{target}"), number.to_string());
    };
    // In reverse, so that a service's first port is the one that keeps the short name.
    for port in stack.relay.ports.iter().rev() {
        add_port(&port.service, port.target, slot.record.relayed.get(&port.name).copied());
    }
    for port in stack.processes.ports(&slot.record.ports).iter().chain(&stack.ports).rev() {
        add_port(&port.service, port.target, port.published);
    }

    variables.extend(SlotDir::read_env(&slot.dir.variables_file())?);
    if reveal == Reveal::Secrets {
        let secrets = Secrets::stored(&slot.dir)?;
        variables.extend(secrets.exposed().map(|(name, value)| (name.into(), value.into())));
    }
    Ok(variables)
}

/// The variables that another sandbox has left in the caller's environment, and that this
/// sandbox's would not replace.
pub(crate) fn stale_variables(host: &Host, slot: &Slot) -> Result<Vec<String>> {
    let env = host.env();
    let own = slot_variables(slot, Reveal::Public)?;
    if env.get("BERTH_SANDBOX").is_none() {
        return Ok(Vec::new());
    }

    let is_from_a_sandbox = |name: &str| {
        name.starts_with("BERTH_PORT_") || ["COMPOSE_ENV_FILES", "COMPOSE_PROFILES"].contains(&name)
    };
    let is_stale =
        |name: &&str| is_variable_name(name) && is_from_a_sandbox(name) && !own.contains_key(*name);
    Ok(env.pairs().map(|(name, _)| name).filter(is_stale).map(str::to_owned).collect())
}

/// The ports that `[sandbox.ports]` gives this sandbox and that none of its services publishes.
pub(crate) fn host_ports(slot: &Slot) -> Result<BTreeSet<u16>> {
    let variables = slot_variables(slot, Reveal::Public)?;
    let given: BTreeSet<u16> = variables.values().filter_map(|value| value.parse().ok()).collect();
    let published: BTreeSet<u16> =
        slot.stack()?.ports.iter().filter_map(|port| port.published).collect();
    let claimed = slot.record.ports.iter().map(|(_, own)| own);
    Ok(claimed.filter(|port| given.contains(port) && !published.contains(port)).collect())
}
