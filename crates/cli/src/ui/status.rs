//! A sandbox's status, for people.

use std::fmt::Display;

use provision::{
    PublishedPort, ServiceState, ServiceStatus, SetupState, SetupStatus, State, Status,
    TrackedAddress,
};

/// How many URLs a service shows. A published range would otherwise fill the screen.
const URLS_SHOWN: usize = 4;
/// How many addresses of tracked files a summary shows.
pub(crate) const ADDRESSES_SHOWN: usize = 10;

/// What `new` and `up` end with: the services' URLs, and whatever needs attention.
pub(crate) fn summary(status: &Status) -> String {
    overview(status, false)
}

fn overview(status: &Status, is_full: bool) -> String {
    let most_addresses = if is_full { usize::MAX } else { ADDRESSES_SHOWN };
    let isolation = &status.isolation;
    let mut addresses = status.tracked_addresses.clone().unwrap_or_default();
    if let Some(focus) = &status.focus {
        addresses.retain(|address| !focus.ports.contains(&address.port));
    }
    let gone = if status.worktree_missing { " (worktree missing)" } else { "" };
    paragraphs([
        format!("`{}` is {}{gone}", status.name, state(status)),
        services(status),
        status.focus.as_ref().map(super::focus::paragraph).unwrap_or_default(),
        steps(status, is_full),
        section("Shared with other stacks", &isolation.shared),
        section("May still lead to another stack", &isolation.doubts),
        tracked_addresses(&addresses, most_addresses),
    ])
}

/// The sandbox's state. One that runs without what was stopped on purpose says so.
fn state(status: &Status) -> String {
    let stopped = status.services.iter().filter(|service| service.state == ServiceState::Stopped);
    let stopped: Vec<_> = stopped.map(|service| format!("`{}`", service.name)).collect();
    if status.state == State::Running && !stopped.is_empty() {
        return format!("partly running, with {} stopped", stopped.join(", "));
    }
    status.state.to_string()
}

/// The summary, and everything else that is known.
pub(crate) fn full(status: &Status) -> String {
    let config = status.config.as_ref().map_or("none".into(), |path| path.display().to_string());
    let mut facts = vec![
        format!("worktree  {}", status.worktree.display()),
        format!("project   {}", status.project),
        format!("slot      {} in {}", status.slot, status.slot_dir.display()),
        format!("config    {config}"),
    ];
    facts.extend(status.engine.iter().map(|engine| format!("engine    {engine}")));
    paragraphs([
        overview(status, true),
        section("Rewritten", &status.isolation.rewrites),
        facts.join("\n"),
    ])
}

/// The first `most` addresses of tracked files under their title, or nothing if there are none.
pub(crate) fn tracked_addresses(addresses: &[TrackedAddress], most: usize) -> String {
    let title = "Tracked files that lead to the main stack, outside `berth shell`";
    section(title, &address_lines(addresses, most))
}

/// A line for each of the first `most` addresses, with samples last, and one that counts the rest.
pub(crate) fn address_lines(addresses: &[TrackedAddress], most: usize) -> Vec<String> {
    let mut addresses: Vec<_> = addresses.iter().collect();
    addresses.sort_by_key(|address| address.is_in_sample());
    let mut lines: Vec<_> = addresses.iter().take(most).map(ToString::to_string).collect();
    if addresses.len() > most {
        lines.push(format!("and {} more, which `berth status` lists", addresses.len() - most));
    }
    lines
}

/// Joins the parts that are not empty, with a blank line between them.
pub(super) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn urls<'a>(status: &Status, ports: impl Iterator<Item = &'a PublishedPort>) -> Vec<String> {
    let mut urls: Vec<_> =
        ports.flat_map(|port| [status.named_url(port), port.url()]).flatten().collect();
    if urls.len() > URLS_SHOWN {
        let more = urls.drain(URLS_SHOWN - 1..).count();
        urls.push(format!("and {more} more"));
    }
    urls
}

fn services(status: &Status) -> String {
    let row = |service: &ServiceStatus| {
        let state = match (service.state, service.exit_code) {
            (ServiceState::Exited, Some(code)) => format!("exited ({code})"),
            (ServiceState::Missing, _) if service.process.is_some() => "not started".into(),
            (ServiceState::Missing, _) if status.state != State::Degraded => "not created".into(),
            // A service that berth has found ready is `Running` until the engine's own first check.
            (ServiceState::Healthy, _) => ServiceState::Running.to_string(),
            (state, _) => state.to_string(),
        };
        let ports = status.ports.iter().filter(|port| port.service == service.name);
        let place = match service.process.as_ref().map(|process| process.replaces.join(", ")) {
            None => String::new(),
            Some(replaced) if replaced.is_empty() || replaced == service.name => " (host)".into(),
            Some(replaced) => format!(" (host, for {replaced})"),
        };
        [format!("{}{place}", service.name), state, urls(status, ports).join("\n")]
    };
    if status.services.is_empty() {
        return String::new();
    }
    super::table(["SERVICE", "STATE", "URL"], status.services.iter().map(row))
}

/// The set-up steps with their logs. A summary has only their states, and those only if one needs
/// attention.
fn steps(status: &Status, is_full: bool) -> String {
    let steps = status.steps.iter();
    if is_full && !status.steps.is_empty() {
        let row = |step: &SetupStatus| {
            let log = step.log.as_deref().map(super::short_path).unwrap_or_default();
            [step.name.clone(), step.state.to_string(), log]
        };
        super::table(["STEP", "STATE", "LOG"], steps.map(row))
    } else if status.steps.iter().any(|step| step.state > SetupState::Skipped) {
        super::table(
            ["STEP", "STATE"],
            steps.map(|step| [step.name.clone(), step.state.to_string()]),
        )
    } else {
        String::new()
    }
}

/// A title and its indented items, or nothing if there are no items.
fn section(title: &str, items: &[impl Display]) -> String {
    let lines: String = items.iter().map(|item| format!("\n  {item}")).collect();
    if lines.is_empty() { lines } else { format!("{title}:{lines}") }
}
