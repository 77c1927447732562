//! The focus of a sandbox, for people.

use std::collections::{BTreeMap, BTreeSet};

use provision::{Focus, Focused, LeftPort};

use super::status::paragraphs;

/// What `focus` ends with: where each original port leads now.
pub(crate) fn summary(Focused { status, unfocused, .. }: &Focused) -> String {
    let Some(focus) = &status.focus else {
        return format!("`{}` has lost the focus again", status.name);
    };
    let mut headline = format!("`{}` has the focus", status.name);
    for former in unfocused {
        headline += &format!("\n`{}` ({}) has lost it", former.name, former.project);
    }

    let mut by_service: BTreeMap<&str, BTreeSet<u16>> = BTreeMap::new();
    for &port in &focus.ports {
        let mut published = status.ports.iter().filter(|each| each.protocol == "tcp");
        let service = published.find(|each| each.original == Some(port));
        by_service.entry(service.map_or("(host)", |each| &each.service)).or_default().insert(port);
    }
    let row = |(service, ports): (&str, BTreeSet<u16>)| {
        let addresses: Vec<_> =
            spans(&ports).iter().map(|span| format!("localhost:{span}")).collect();
        [service.to_owned(), addresses.join("\n")]
    };
    let table = super::table(["SERVICE", "ADDRESS"], by_service.into_iter().map(row));
    paragraphs([headline, table, left_ports(focus)])
}

/// What `status` says of a focus.
pub(crate) fn paragraph(focus: &Focus) -> String {
    let lines = [format!("It has the focus, on {}", port_list(&focus.ports)), left_ports(focus)];
    lines.join("\n").trim_end().to_owned()
}

/// `port 80`, or `ports 80, 7000-7009`.
pub(crate) fn port_list(ports: &BTreeSet<u16>) -> String {
    match ports.len() {
        0 => "no port".to_owned(),
        1 => format!("port {}", spans(ports).concat()),
        _ => format!("ports {}", spans(ports).join(", ")),
    }
}

/// A line for each reason for which ports were left.
fn left_ports(focus: &Focus) -> String {
    let reasons: BTreeSet<_> = focus.left.iter().map(|LeftPort { reason, .. }| *reason).collect();
    let line = |reason| format!("Left alone: {} ({reason})", port_list(&focus.left_as(reason)));
    reasons.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The ports, with those in a row as one range.
fn spans(ports: &BTreeSet<u16>) -> Vec<String> {
    let ports: Vec<_> = ports.iter().collect();
    let span = |run: &[&u16]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(ToString::to_string).collect(),
    };
    ports.chunk_by(|one, next| **next - **one == 1).map(span).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_in_a_row_are_one_range() {
        assert_eq!(port_list(&[80].into()), "port 80");
        let ports = [80, 7000, 7001, 7002, 7004, 65_535].into();
        assert_eq!(port_list(&ports), "ports 80, 7000-7002, 7004, 65535");
    }
}
