//! Working out each process's port, and the services that it replaces.

use std::collections::{BTreeMap, BTreeSet};

use detect::{Port, Project, Protocol, Service};

use crate::base::spelling::closest;
use crate::config::{Config, Process};
use crate::model::Problem;
use crate::state::{PlannedProcess, ProcessPlan, ProcessPort};

/// The plan for each entry of `[processes]`. `plain` is the project with its original ports.
pub(crate) fn plan_processes(config: &Config, plain: &Project) -> Result<ProcessPlan, Problem> {
    let mut all = BTreeMap::<String, PlannedProcess>::new();
    for (name, entry) in config.processes() {
        let at = config.locate(entry);
        let planned = plan(config, plain, name, entry.get_ref()).map_err(|why| why.at(&at))?;
        if let Some(message) = all.iter().find_map(|(other, its)| clash(other, its, name, &planned))
        {
            return Err(Problem::new(message).at(&at));
        }
        all.insert(name.clone(), planned);
    }

    let plan = ProcessPlan(all);
    let steps = config.steps().iter().map(|each| (&each.get_ref().service, config.locate(each)));
    let teardowns = config.teardowns().iter();
    let teardowns = teardowns.map(|each| (&each.get_ref().service, config.locate(each)));
    for (service, at) in steps.chain(teardowns) {
        if let Some(service) = service
            && let Some(name) = plan.process_for(service)
        {
            let message = format!("`{service}` is the process `{name}`, so nothing can run in it");
            let hint = "remove this entry, or its `service` and `dir` to run it on the host";
            return Err(Problem::new(message).at(&at).hint(hint));
        }
    }
    Ok(plan)
}

fn plan(
    config: &Config,
    plain: &Project,
    name: &str,
    process: &Process,
) -> Result<PlannedProcess, Problem> {
    let named = named_service(plain, name, process)?;
    let original = match (&process.port, named) {
        (Some(key), _) => Some(port_of_key(config, key)?),
        (None, Some(service)) => port_of_service(service)?,
        (None, None) => None,
    };

    // A service that publishes its port could not run beside it.
    let has_port = |service: &&Service| original.and_then(|n| publishing(service, n)).is_some();
    let replaced: Vec<_> =
        named.into_iter().chain(plain.services.values().filter(has_port)).collect();
    let port = original.map(|original| {
        let target = replaced.first().and_then(|service| container_port(service, original));
        ProcessPort { original, target: target.unwrap_or(original) }
    });
    let replaces: BTreeSet<_> = replaced.iter().map(|service| service.name.clone()).collect();
    Ok(PlannedProcess { port, replaces })
}

/// The service that `replaces` names, or that has the process's name.
fn named_service<'a>(
    plain: &'a Project,
    name: &str,
    process: &Process,
) -> Result<Option<&'a Service>, Problem> {
    let namesake = plain.services.get(name);
    let Some(wanted) = &process.replaces else { return Ok(namesake) };
    let Some(service) = plain.services.get(wanted) else {
        let problem = Problem::new(format!("`replaces` names `{wanted}`, which is no service"));
        return Err(suggest(problem, wanted, plain.services.keys()));
    };
    if namesake.is_some() && wanted != name {
        return Err(Problem::new(format!("`{name}` has one service's name, and replaces another"))
            .hint("give the process another name"));
    }
    Ok(Some(service))
}

fn port_of_key(config: &Config, key: &str) -> Result<u16, Problem> {
    let ports = &config.sandbox().ports;
    ports.get(key).map(|port| port.get_ref().get()).ok_or_else(|| {
        let problem =
            Problem::new(format!("`port` names `{key}`, which is no key of [sandbox.ports]"))
                .hint("add the variable there, with the port that the project uses: PORT = 3000");
        suggest(problem, key, ports.keys())
    })
}

/// The first host port that a service publishes. `None` for a service that takes no connections.
fn port_of_service(service: &Service) -> Result<Option<u16>, Problem> {
    let published = tcp_ports(service).find_map(|port| Some(port.published?.start));
    if published.is_none() && !(service.ports.is_empty() && service.expose.is_empty()) {
        let name = &service.name;
        return Err(Problem::new(format!("`{name}` publishes no fixed TCP port to take over"))
            .hint("add the process's port to [sandbox.ports], and name its key with `port`"));
    }
    Ok(published)
}

/// The port on which other containers expect `service`, for a process on the `original` port.
fn container_port(service: &Service, original: u16) -> Option<u16> {
    if let Some(port) = publishing(service, original) {
        return Some(port.target);
    }
    let exposed = service.expose.iter().filter_map(|port| port.split('/').next()?.parse().ok());
    let known: Vec<u16> = tcp_ports(service).map(|port| port.target).chain(exposed).collect();
    known.iter().find(|port| **port == original).or(known.first()).copied()
}

/// The entry of `ports` that publishes the host port `original`.
fn publishing(service: &Service, original: u16) -> Option<&Port> {
    tcp_ports(service).find(|port| port.published_numbers().any(|number| number == original))
}

fn tcp_ports(service: &Service) -> impl Iterator<Item = &Port> {
    service.ports.iter().filter(|port| port.protocol == Protocol::Tcp)
}

/// Why two processes cannot both run, if they cannot.
fn clash(first: &str, a: &PlannedProcess, second: &str, b: &PlannedProcess) -> Option<String> {
    let both = format!("the processes `{first}` and `{second}` both");
    if let Some((ours, theirs)) = a.port.zip(b.port)
        && ours.original == theirs.original
    {
        return Some(format!("{both} have the port {}", ours.original));
    }
    let service = a.replaces.intersection(&b.replaces).next()?;
    Some(format!("{both} replace `{service}`"))
}

fn suggest<'a>(problem: Problem, typed: &str, known: impl Iterator<Item = &'a String>) -> Problem {
    match closest(typed, known.map(String::as_str)) {
        Some(meant) => problem.hint(format!("did you mean `{meant}`?")),
        None => problem,
    }
}
