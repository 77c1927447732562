//! The implementation of [`smoke::Sandbox`] over a berth sandbox.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use provision::{AddressMap, Berth, Observer, Reveal, Sandbox, Target};
use smoke::{Address, Invocation, Matrix, Output, Place, SandboxError, Variables};

use crate::addresses::Addresses;
use crate::checkpoint::Checkpoint;
use crate::container::{Agent, Container, ExecTarget, Service};
use crate::error::means_no_sandbox;
use crate::host::Host;
use crate::reach::Reach;
use crate::writable::Writable;
use crate::{AllowedFolders, Error, Result};

/// Where the program under test runs, and what it is given there.
///
/// Once opened it can run commands, with no limits. [`SmokeSandbox::for_help`] and
/// [`SmokeSandbox::confine`] set those, and [`SmokeSandbox::for_run`] adds what writes need.
pub(crate) struct SmokeSandbox {
    runner: Runner,
    /// The variables that the sandbox sets where the program runs.
    variables: BTreeMap<String, String>,
    /// The values to redact from all output.
    secrets: Vec<String>,
    addresses: Addresses,
    checkpoint: Option<Checkpoint>,
    allowed: AllowedFolders,
}

/// What starts the program's processes.
enum Runner {
    Host(Box<Host>),
    Container(Box<Container>),
}

impl SmokeSandbox {
    /// Prepares to run commands in `place`. They start in `dir`, except in a service, which has its
    /// own working directory.
    pub(crate) async fn open(
        berth: &Berth,
        target: &Target,
        place: &Place,
        dir: &Path,
        observer: Observer<'_>,
    ) -> Result<Self> {
        match place {
            Place::Remote => Ok(Self::without_sandbox(dir)),
            Place::Host => match berth.find(target) {
                Ok(sandbox) => Self::on_host(&sandbox.open_ports(observer).await?, dir),
                // Help can be read without a sandbox.
                Err(error) if means_no_sandbox(&error) => Ok(Self::without_sandbox(dir)),
                Err(error) => Err(error.into()),
            },
            Place::Service(name) => {
                let sandbox = berth.find(target)?;
                let service = Service::find(sandbox.engine().await?, &sandbox, name).await?;
                Self::in_container(&sandbox, ExecTarget::Service(Box::new(service))).await
            }
            Place::Agent => {
                let agent = Agent::prepare(berth, target, dir, observer).await?;
                Self::in_container(&berth.find(target)?, ExecTarget::Agent(Box::new(agent))).await
            }
            _ => Err(Error::UnsupportedPlace),
        }
    }

    fn without_sandbox(dir: &Path) -> Self {
        let host = Box::new(Host::new(dir, BTreeMap::new()));
        Self::new(Runner::Host(host), BTreeMap::new(), Vec::new())
    }

    fn on_host(sandbox: &Sandbox, dir: &Path) -> Result<Self> {
        sandbox.require_trust_if_edited()?;
        let variables = sandbox.variables(Reveal::Secrets)?;
        let host = Box::new(Host::new(dir, variables.clone()));
        Ok(Self::new(Runner::Host(host), variables, sandbox.masked_values()?))
    }

    async fn in_container(sandbox: &Sandbox, exec_target: ExecTarget) -> Result<Self> {
        let container = Box::new(Container::new(exec_target));
        let variables = container.environment().await.map_err(Error::Container)?;
        Ok(Self::new(Runner::Container(container), variables, sandbox.masked_values()?))
    }

    fn new(runner: Runner, variables: BTreeMap<String, String>, secrets: Vec<String>) -> Self {
        Self {
            runner,
            variables,
            secrets,
            addresses: Addresses::default(),
            checkpoint: None,
            allowed: AllowedFolders::All,
        }
    }

    /// Keeps a program on the host, which starts in `dir` with the variables of `shell`, from doing
    /// harm if it ignores `--help`.
    pub(crate) fn for_help(
        mut self,
        berth: &Berth,
        dir: &Path,
        shell: &BTreeMap<String, String>,
    ) -> Result<Self> {
        if let Runner::Host(host) = &mut self.runner {
            let mut variables = shell.clone();
            variables.extend(self.variables.clone());
            host.confine_for_help(Writable::find(dir, berth.home(), &variables)?);
        }
        Ok(self)
    }

    /// Keeps a program on the host to the addresses of [`for_run`](Self::for_run) and those that
    /// `matrix` lists, and leads the original ports to the sandbox's.
    pub(crate) fn confine(&mut self, matrix: &Matrix) -> Result<()> {
        let (Runner::Host(host), Some(checkpoint)) = (&mut self.runner, &self.checkpoint) else {
            return Ok(());
        };
        let original_ports = AddressMap::read(checkpoint.sandbox().slot_dir())?;
        host.confine_to(Reach::new(original_ports.clone(), self.addresses.sockets(), matrix));
        if smoke::Sandbox::is_confined(host.as_ref()) {
            self.addresses.add_original_ports(original_ports);
        }
        Ok(())
    }

    /// Adds the checkpoint, the addresses that prove a target to be this sandbox, and the folders
    /// whose files the program may be given.
    pub(crate) fn for_run(
        self,
        checkpoint: Checkpoint,
        addresses: Addresses,
        allowed: AllowedFolders,
    ) -> Self {
        Self { checkpoint: Some(checkpoint), addresses, allowed, ..self }
    }

    /// Adds the sandbox's own variables to `variables`, and marks its secrets for redaction.
    pub(crate) fn add_variables(&self, variables: Variables) -> Variables {
        variables.sandbox(self.variables.clone()).redact(self.secrets.clone())
    }

    /// Runs `work` on a blocking thread, and then removes the files that it copied to a container.
    pub(crate) async fn run_blocking<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T, smoke::Error> + Send + 'static,
    ) -> Result<T> {
        let task = tokio::task::spawn_blocking(move || (work(&self), self));
        let (result, sandbox) = task.await?;
        if let Runner::Container(container) = &sandbox.runner {
            container.remove_copies().await;
        }
        Ok(result?)
    }

    fn runner(&self) -> &dyn smoke::Sandbox {
        match &self.runner {
            Runner::Host(host) => host.as_ref(),
            Runner::Container(container) => container.as_ref(),
        }
    }
}

impl smoke::Sandbox for SmokeSandbox {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        self.runner().run(invocation)
    }

    fn owns(&self, address: &Address) -> bool {
        self.addresses.contains(address)
    }

    fn is_confined(&self) -> bool {
        self.runner().is_confined()
    }

    fn share(&self, file: &Path) -> Result<String, SandboxError> {
        self.runner().share(&self.allowed.resolve(file)?)
    }

    fn checkpoint(&self) -> Result<bool, SandboxError> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(false) };
        Ok(checkpoint.take()?)
    }

    fn reset(&self) -> Result<(), SandboxError> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        // The run cannot find a daemon that has dropped its environment. The reset closes that one's
        // connections, and this keeps it from making others.
        if let Runner::Host(host) = &self.runner {
            host.cut_off_daemons();
        }
        Ok(checkpoint.reset()?)
    }

    fn preserve(&self) -> Result<(), SandboxError> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        Ok(checkpoint.save_present_data()?)
    }
}

/// Leaves out the variables, which hold secrets.
impl fmt::Debug for SmokeSandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SmokeSandbox").finish_non_exhaustive()
    }
}
