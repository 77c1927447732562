//! What becomes of the proxy's decisions: a line in `network.log`, and for a refusal an event.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use egress::{Refusal, Report};
use runtime::Redactor;
use runtime::agent::Refused;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::base::clock::unix_time;
use crate::base::disk;
use crate::base::rotating_log::RotatingLog;

/// How many different refusals of one run become events. The log has them all.
const EVENT_LIMIT: usize = 100;
/// How many of the log's last refusals count as recent.
const RECENT_REFUSALS: usize = 20;
const FILE_NAME: &str = "network.log";

/// The log of an agent container's connections.
#[derive(Clone, Debug)]
pub(super) struct ProxyLog {
    file: RotatingLog,
    /// A command can put what it knows into the name that it asks for.
    redactor: Redactor,
}

impl ProxyLog {
    pub(super) fn in_folder(folder: &Path, redactor: Redactor) -> Self {
        Self { file: RotatingLog::at(folder.join(FILE_NAME)), redactor }
    }

    /// What takes one run's reports, and where each different refusal among them arrives.
    pub(super) fn observer(&self) -> (impl Fn(Report) + use<>, UnboundedReceiver<Refused>) {
        let log = self.clone();
        let (sender, refusals) = unbounded_channel();
        let told = Mutex::new(BTreeSet::new());
        let observe = move |report: Report| {
            log.append(entry(&report));
            let Report::Refused(refusal) = report else { return };
            let message = log.redactor.redact(&refusal.to_string());
            let mut told = told.lock().unwrap_or_else(PoisonError::into_inner);
            if told.len() < EVENT_LIMIT && told.insert(message.clone()) {
                let hint = hint(&refusal).map(|hint| log.redactor.redact(&hint));
                let _ = sender.send(Refused::new(message, hint));
            }
        };
        (observe, refusals)
    }

    fn append(&self, mut entry: Value) {
        entry["time"] = unix_time().as_secs().into();
        let line = self.redactor.redact(&format!("{entry}\n"));
        self.file.append(line.as_bytes());
    }
}

/// The hosts of the last refusals in the log that `folder` has.
pub(crate) fn refused_hosts(folder: &Path) -> BTreeSet<String> {
    let log = disk::read_text(&folder.join(FILE_NAME)).ok().flatten().unwrap_or_default();
    let refusals = log.lines().rev().filter(|line| line.contains(r#""decision":"refused""#));
    let host_of =
        |line| Some(serde_json::from_str::<Value>(line).ok()?["host"].as_str()?.to_owned());
    refusals.take(RECENT_REFUSALS).filter_map(host_of).collect()
}

fn entry(report: &Report) -> Value {
    match report {
        Report::Closed { destination, sent, received } => {
            let host = destination.to_string();
            json!({ "decision": "allowed", "host": host, "sent": sent, "received": received })
        }
        Report::CredentialUsed { destination, name } => {
            json!({ "decision": "credential", "host": destination.to_string(), "name": name })
        }
        Report::Refused(refusal) => {
            let host = refusal.destination().map(ToString::to_string);
            json!({ "decision": "refused", "host": host, "reason": refusal.to_string() })
        }
    }
}

/// What the user can do about it.
fn hint(refusal: &Refusal) -> Option<String> {
    Some(match refusal {
        Refusal::NotListed(destination) => {
            format!("to allow it, add under [agent]: allow = [\"{}\"]", destination.entry())
        }
        Refusal::PrivateAddress { destination, address } => {
            format!(
                "to allow it, add under [agent.hosts]: \"{}\" = \"{address}\"",
                destination.name
            )
        }
        Refusal::BareAddress => {
            "give the address a name under [agent.hosts], and allow that".into()
        }
        Refusal::CertificateRejected(_) => {
            "have the program trust the file in $SSL_CERT_FILE".into()
        }
        _ => return None,
    })
}
