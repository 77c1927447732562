//! The addresses of a sandbox that a browser can open, and the choice of one.

use crate::base::quote::shell_word;
use crate::config::Config;
use crate::model::{Problem, PublishedPort, Result, ServiceState, Status};
use crate::state::{Host, Slot};

/// Parts of the names that people give to what a browser opens, the likeliest first.
const FRONT_END_NAMES: [&str; 10] =
    ["front", "web", "client", "site", "vite", "proxy", "nginx", "traefik", "caddy", "app"];

/// One HTTP port of a service, or of a server on the host.
pub(super) struct Page {
    /// The service, or the key of `[sandbox.ports]`.
    pub(super) name: String,
    pub(super) own_port: u16,
    pub(super) own_url: String,
    /// Its address in the main stack, unless the engine picks the port.
    pub(super) original_url: Option<String>,
    /// Its address through `berth serve`, while that runs.
    pub(super) named_url: Option<String>,
}

impl Page {
    /// The pages of the services, and then those of `[sandbox.ports]`.
    pub(super) fn all(host: &Host, slot: &Slot, status: &Status) -> Result<Vec<Self>> {
        let mut pages: Vec<_> =
            status.ports.iter().filter_map(|port| Self::of_service(port, status)).collect();
        for (name, original) in &Config::of(&slot.checkout(host)?)?.sandbox().ports {
            let original = original.get_ref().get();
            let Some(own_port) = slot.record.ports.get(original) else { continue };
            if status.ports.iter().all(|port| port.published != Some(own_port)) {
                pages.push(Self {
                    name: name.clone(),
                    own_port,
                    own_url: format!("http://localhost:{own_port}"),
                    original_url: Some(local_url("http", original)),
                    named_url: None,
                });
            }
        }
        Ok(pages)
    }

    fn of_service(port: &PublishedPort, status: &Status) -> Option<Self> {
        let own_url = port.url()?;
        let scheme = own_url.split(':').next().filter(|scheme| scheme.starts_with("http"))?;
        let original_url = port.original.map(|original| local_url(scheme, original));
        Some(Self {
            name: port.service.clone(),
            own_port: port.published?,
            own_url,
            original_url,
            named_url: status.named_url(port),
        })
    }

    /// The first page of `wanted`, or else the likeliest front end.
    pub(super) fn choose<'a>(
        pages: &'a [Self],
        wanted: Option<&str>,
        status: &Status,
    ) -> Result<&'a Self> {
        let chosen = match wanted {
            Some(wanted) => pages.iter().find(|page| page.name == wanted),
            None => pages.iter().min_by_key(|page| (page.is_down(status), page.rank(status))),
        };
        chosen.ok_or_else(|| {
            let mut names: Vec<_> = pages.iter().map(|page| page.name.as_str()).collect();
            names.dedup();
            match wanted {
                Some(wanted) if !names.is_empty() => {
                    Problem::new(format!("`{wanted}` is nothing that publishes an HTTP port"))
                        .hint(format!("these can be opened: {}", names.join(", ")))
                        .invalid()
                }
                _ => Problem::new(format!("`{}` publishes no HTTP port", status.name))
                    .hint("list the port of a server on the host under [sandbox.ports]")
                    .refused(),
            }
        })
    }

    /// This page under another name for loopback, if there is one.
    pub(super) fn at_host(&self, host: Option<&str>) -> Self {
        let start = format!("://{}", host.unwrap_or("localhost"));
        let moved = |url: &String| url.replacen("://localhost", &start, 1);
        Self {
            name: self.name.clone(),
            own_port: self.own_port,
            own_url: moved(&self.own_url),
            original_url: self.original_url.as_ref().map(moved),
            named_url: self.named_url.clone().filter(|_| host.is_none()),
        }
    }

    /// A warning if its service does not run.
    pub(super) fn warning(&self, status: &Status) -> Option<Problem> {
        let will_wake = status.parked && self.named_url.is_some();
        (self.is_down(status) && !will_wake).then(|| {
            Problem::new(format!("`{}` is not running", self.name))
                .hint(format!("start it: berth up {}", shell_word(&self.name)))
        })
    }

    fn is_service(&self, status: &Status) -> bool {
        status.ports.iter().any(|port| port.service == self.name)
    }

    fn is_down(&self, status: &Status) -> bool {
        use ServiceState::{Healthy, Running, Unhealthy};
        let service = status.services.iter().find(|service| service.name == self.name);
        let runs = service.is_some_and(|each| matches!(each.state, Healthy | Running | Unhealthy));
        self.is_service(status) && !runs
    }

    /// Lower for a likelier front end. A server on the host is one more often than a service is.
    fn rank(&self, status: &Status) -> (usize, bool) {
        (name_rank(&self.name), self.is_service(status))
    }
}

/// Lower for a name that is likelier a front end's.
pub(super) fn name_rank(name: &str) -> usize {
    let name = name.to_lowercase();
    FRONT_END_NAMES.iter().position(|part| name.contains(part)).unwrap_or(FRONT_END_NAMES.len())
}

/// An address on `localhost` as a browser writes its origin, without the port that is implied.
fn local_url(scheme: &str, port: u16) -> String {
    match (scheme, port) {
        ("http", 80) | ("https", 443) => format!("{scheme}://localhost"),
        _ => format!("{scheme}://localhost:{port}"),
    }
}
