//! Runs the program on the host, confined as far as the system can.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;

use redirect::{Confinement, Supervision, WriteLimit};
use smoke::{Exit, Invocation, Output, SandboxError};

use crate::reach::Reach;
use crate::writable::Writable;

/// A proxy would carry a connection anywhere, and takes `localhost` for its own machine.
const PROXY_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "all_proxy", "http_proxy", "https_proxy"];

/// The host, and the limits of the programs that run there. At first there are none.
pub(crate) struct Host {
    host: smoke::Host,
    network: Option<Confinement>,
    reads_help: bool,
    writes: Option<(WriteLimit, Writable)>,
}

impl Host {
    pub(crate) fn new(dir: &Path, variables: BTreeMap<String, String>) -> Self {
        let host = smoke::Host::new(dir).env(variables);
        Self { host, network: None, reads_help: false, writes: None }
    }

    /// Lets programs connect only to `reach`, if the system can see to that.
    pub(crate) fn confine_to(&mut self, reach: Reach) {
        self.network = Confinement::new(Arc::new(reach)).ok();
    }

    /// Lets programs connect to nothing and write only to `writable`, if the system can see to that.
    pub(crate) fn confine_for_help(&mut self, writable: Writable) {
        self.confine_to(Reach::default());
        self.reads_help = true;
        self.writes = WriteLimit::new(&writable.paths).map(|limit| (limit, writable));
    }

    /// Lets no daemon of an earlier call connect again, if programs are confined.
    pub(crate) fn cut_off_daemons(&self) {
        if let Some(network) = &self.network {
            network.cut_off_daemons();
        }
    }

    fn spawn(&self, command: &mut Command) -> io::Result<(Child, Option<Supervision>)> {
        let Some(network) = &self.network else { return Ok((command.spawn()?, None)) };
        for name in PROXY_VARIABLES {
            // Only the shell's are dropped. A matrix may set one, and allow that proxy.
            if command.get_envs().all(|(set, _)| set != name) {
                command.env_remove(name);
            }
        }
        let (child, supervision) = network.spawn(command)?;
        Ok((child, Some(supervision)))
    }
}

impl smoke::Sandbox for Host {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        let mut supervision = None;
        let output = self.host.run_with(invocation, |command| {
            let child;
            (child, supervision) = match &self.writes {
                Some((limit, writable)) => {
                    limit.apply(|| self.spawn(command.env("TMPDIR", writable.temp_dir.path())))?
                }
                None => self.spawn(command)?,
            };
            Ok(child)
        })?;

        let Some((network, supervision)) = self.network.as_ref().zip(supervision) else {
            return Ok(output);
        };
        let refused = network.finish(supervision);
        // Help is no less right for a look for updates that failed.
        if self.reads_help && output.exit() == Exit::Code(0) {
            return Ok(output);
        }
        Ok(output.refused(refused))
    }

    fn is_confined(&self) -> bool {
        self.network.is_some() && (!self.reads_help || self.writes.is_some())
    }
}
