//! A run's way out: an HTTP proxy that the caller serves, on the container's loopback.
//!
//! The relay beside the container listens there, and carries each connection to this process. So the
//! container needs no route out, the services cannot reach the proxy, and it closes with this process.

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::sync::{mpsc, oneshot};

use super::barrier::Barrier;
use super::container_spec::ContainerSpec;
use super::event::{Event, Refused};
use super::home::Account;
use super::localhost::relay_name;
use super::network::service_names;
use crate::relay::{Line, Serve};
use crate::{Engine, Error, ExecSpec, Result};

/// The variables by which programs find a proxy.
const ADDRESS_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
/// The variables by which programs find the certificates to trust. `run.sh` removes the first's file.
const CERTIFICATE_VARIABLES: [&str; 11] = [
    "BERTH_CERTIFICATES",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CODEX_CA_CERTIFICATE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub(super) type Variables = Vec<(&'static str, String)>;

/// An HTTP proxy for one run, in a container whose settings have [a relay for that].
///
/// [a relay for that]: super::Settings::proxy_relay
pub struct RunProxy {
    certificates: String,
    serve: Arc<Serve>,
    refusals: mpsc::UnboundedReceiver<Refused>,
}

impl RunProxy {
    /// `serve` gets each connection. The command trusts `certificates`, in PEM, and no others.
    /// Whatever arrives on `refusals` becomes an event of the run.
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        certificates: String,
        serve: impl Fn(DuplexStream) -> F + Send + Sync + 'static,
        refusals: mpsc::UnboundedReceiver<Refused>,
    ) -> Self {
        Self { certificates, serve: Arc::new(move |stream| serve(stream).boxed()), refusals }
    }

    /// Opens the proxy's port in `container`, and gives that the certificates.
    /// Returns the variables that lead a command to both.
    pub(super) async fn open(
        &self,
        engine: &Engine,
        spec: &ContainerSpec,
        container: &str,
        account: &Account,
    ) -> Result<(Line, Variables)> {
        let file = format!("/tmp/.berth-certificates-{:016x}.pem", fastrand::u64(..));
        let relay = relay_name(&spec.name, container);
        let direct = async {
            let Some(stack) = spec.settings.network.stack() else { return Ok(Vec::new()) };
            service_names(engine, stack).await
        };
        let (line, direct, ()) = tokio::try_join!(
            Line::open(engine, &relay),
            direct,
            self.write_certificates(engine, container, account, &file),
        )?;

        let address = format!("http://127.0.0.1:{}", line.port);
        let direct = [LOOPBACK.map(str::to_owned).to_vec(), direct].concat().join(",");
        let mut variables = vec![("NODE_USE_ENV_PROXY", "1".to_owned())];
        variables.extend(ADDRESS_VARIABLES.map(|name| (name, address.clone())));
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, direct.clone())));
        variables.extend(CERTIFICATE_VARIABLES.map(|name| (name, file.clone())));
        Ok((line, variables))
    }

    /// Serves `line` for as long as `run` takes, and reports each refusal before it returns.
    /// Only what passes `barrier` reaches the proxy.
    pub(super) async fn serve_during<T>(
        mut self,
        line: Line,
        barrier: &Arc<Barrier>,
        run: impl Future<Output = T>,
        events: &mpsc::Sender<Event>,
    ) -> T {
        // It is a task of its own, so that the network goes on while nobody reads the events.
        let serve = self.serve;
        let barrier = barrier.clone();
        let serving = tokio::spawn(async move { line.run(&*serve, || barrier.is_open()).await });
        let (end, mut ended) = oneshot::channel();
        let run = async {
            let outcome = run.await;
            serving.abort();
            let _ = end.send(());
            outcome
        };
        let report = async {
            loop {
                tokio::select! {
                    biased;
                    Some(refused) = self.refusals.recv() => drop(events.send(Event::Refused(refused)).await),
                    _ = &mut ended => return,
                }
            }
        };
        tokio::join!(run, report).0
    }

    async fn write_certificates(
        &self,
        engine: &Engine,
        container: &str,
        account: &Account,
        file: &str,
    ) -> Result<()> {
        let write =
            ExecSpec::new(["sh", "-c", r#"cat >"$0""#, file]).user(account.user.to_string());
        let mut exec = engine.exec(container, &write).await?;
        // If this fails, so has the command.
        let _ = exec.input.write_all(self.certificates.as_bytes()).await;
        match exec.finish().await? {
            (exit, _) if exit.code() == Some(0) => Ok(()),
            _ => Err(Error::AgentUnavailable { reason: "its /tmp is full".to_owned() }),
        }
    }
}

impl fmt::Debug for RunProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunProxy").finish_non_exhaustive()
    }
}
