//! `[sandbox.health]`: an HTTP request that must succeed before the sandbox counts as ready.

use std::error::Error as _;
use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use detect::Project;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout_at};

use crate::config::{Config, Health};
use crate::model::{Event, Observer, Problem, PublishedPort, Result, Step};

/// The time between two requests.
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// The request that must succeed, and how long that may take.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HealthGate {
    /// The service or the process that is asked.
    pub(super) service: String,
    address: SocketAddr,
    endpoint: String,
    /// A process may listen on either of the addresses of `localhost`.
    is_process: bool,
    timeout_seconds: u64,
}

impl HealthGate {
    /// The config's gate, if it has one.
    pub(super) fn of(
        config: &Config,
        project: &Project,
        ports: &[PublishedPort],
    ) -> Result<Option<Self>, Problem> {
        let Some(entry) = &config.sandbox().health else { return Ok(None) };
        let Health { endpoint, port_var, service, timeout } = entry.get_ref();

        let is_meant = |port: &&PublishedPort| match port_var {
            None => service.as_ref() == Some(&port.service),
            Some(name) => {
                let number = port_in_variable(project, name);
                number.is_some() && [port.published, port.original].contains(&number)
            }
        };
        let mut meant = ports.iter().filter(|port| port.protocol == "tcp").filter(is_meant);
        let Some((port, address)) = meant.find_map(|port| Some((port, port.address()?))) else {
            let subject = port_var.as_ref().or(service.as_ref()).map_or("", String::as_str);
            let message = format!("`{subject}` leads to no fixed, published TCP port");
            return Err(config.problem(entry, message));
        };

        let gate = Self {
            service: port.service.clone(),
            address,
            endpoint: endpoint.to_string(),
            is_process: config.processes().contains_key(&port.service),
            timeout_seconds: (*timeout).into(),
        };
        gate.url_at(address).map_err(|problem| config.problem(entry, problem.message))?;
        Ok(Some(gate))
    }

    fn url_at(&self, address: SocketAddr) -> Result<hyper::Uri, Problem> {
        let url = format!("http://{address}{}", self.endpoint).parse();
        url.map_err(|_| Problem::new("the health endpoint is not a URL's path"))
    }

    /// Repeats the request until it gets a success or a redirection, or the time is up.
    pub(super) async fn wait(&self, observer: Observer<'_>) -> Result<(), Problem> {
        observer(Event::Step(Step::Health));
        let Self { address, is_process, timeout_seconds, .. } = self;
        let url = self.url_at(*address)?;
        let ipv6_url = self.url_at((Ipv6Addr::LOCALHOST, address.port()).into())?;
        let client: Client<_, String> = Client::builder(TokioExecutor::new()).build_http();
        let deadline = Instant::now() + Duration::from_secs(*timeout_seconds);

        let request = async || match client.get(url.clone()).await {
            Err(error) if *is_process && error.is_connect() => client.get(ipv6_url.clone()).await,
            answer => answer,
        };

        let mut last_answer = "no answer".to_owned();
        while let Ok(answer) = timeout_at(deadline, request()).await {
            last_answer = match answer.map(|response| response.status()) {
                Ok(status) if status.is_success() || status.is_redirection() => return Ok(()),
                Ok(status) => status.to_string(),
                Err(error) => error.source().map_or(error.to_string(), ToString::to_string),
            };
            if Instant::now() >= deadline {
                break;
            }
            sleep(RETRY_DELAY).await;
        }
        Err(Problem::new(format!(
            "{url} did not answer with success within {timeout_seconds} s: {last_answer}"
        )))
    }
}

/// The port that a variable, or else its default, holds as `PORT` or `ADDRESS:PORT`.
fn port_in_variable(project: &Project, name: &str) -> Option<u16> {
    let variable = project.variables.iter().find(|variable| variable.name == name);
    let default = variable.and_then(|variable| variable.default.as_deref());
    let value = project.value(name).or(default)?;
    value.rsplit(':').next()?.parse().ok()
}
