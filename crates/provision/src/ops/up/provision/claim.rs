//! Claiming a slot, and giving it secrets, ports, subnets and variables.

use std::collections::{BTreeMap, BTreeSet};

use detect::Project;

use super::Provisioner;
use super::resources::{EngineState, ResourceNeeds, claim_resources};
use super::selection::Selection;
use crate::model::{Problem, Result};
use crate::processes::{HeldPorts, plan_processes, stop_outdated_processes};
use crate::project::secrets::{SecretResolver, Secrets};
use crate::project::unpublished::{AskedPort, asked_ports};
use crate::project::variables;
use crate::relay::{is_lost_port, ports_relay, require_relay};
use crate::state::{PortMap, Slot, SlotDir, claim_relayed_ports, claim_slot};

/// A slot with its ports, subnets, variables and secrets.
pub(super) struct Claimed {
    pub(super) slot: Slot,
    pub(super) engine_state: Option<EngineState>,
    /// The project as the main checkout has it.
    pub(super) main_project: Option<Project>,
    /// The services that this command is about.
    pub(super) enabled: BTreeSet<String>,
    /// The processes that this command is about.
    pub(super) processes: BTreeSet<String>,
    pub(super) for_compose: Vec<String>,
    pub(super) held: HeldPorts,
    /// The sandbox's own port for each of the project's.
    pub(super) ports: PortMap,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) secrets: Secrets,
}

impl Claimed {
    /// The services and the processes that this command is about.
    pub(super) fn all_enabled(&self) -> BTreeSet<String> {
        &self.enabled | &self.processes
    }
}

impl Provisioner<'_> {
    /// Claims what the `plain` project needs. Secrets come before ports, as one may be part of a
    /// port.
    pub(super) async fn claim(&mut self, mut plain: Project) -> Result<Claimed> {
        let Self { host, checkout, config, options, observer, .. } = *self;
        let mut slot = claim_slot(host, checkout, config, observer)?;
        self.ledger.save(&slot.dir)?;

        let root = checkout.main_checkout().unwrap_or(&checkout.root);
        let mut sources = SecretResolver::new(host.env(), root, self.reader.start_dir(), config);
        sources.dotenvs.splice(..0, self.reader.env_files(root).into_iter().rev());
        let secrets = Secrets::fetch_and_store(config, &slot.dir, &sources, options.refresh);
        let (secrets, engine_state) = tokio::join!(secrets, EngineState::of(host, &slot));
        let (secrets, unresolved) = secrets?;
        let runs_only_on_host = plain.services.is_empty() && config.has_commands();
        let needs_engine = !options.no_start && !runs_only_on_host;
        let engine_state = if needs_engine { Some(engine_state?) } else { engine_state.ok() };
        if engine_state.is_some() {
            slot.record_engine(host).await?;
        }
        if !secrets.is_empty() {
            plain = self.reader.plain(&secrets, &self.ledger)?;
            self.stack.processes = plan_processes(config, &plain).map_err(Problem::invalid)?;
        }

        let main_project = self.reader.main_project(&secrets);
        let plan = &self.stack.processes;
        if !options.no_start {
            stop_outdated_processes(&slot, plan).await?;
        }
        let Selection { services: enabled, processes, for_compose } =
            Selection::of(&plain, config, plan, &options.services);
        let process_ports =
            processes.iter().filter_map(|name| Some(plan.get(name)?.port?.original));
        let needs = ResourceNeeds {
            plain: &plain,
            main: main_project.as_ref(),
            config,
            enabled: &enabled,
            process_ports: process_ports.collect(),
            taken_ports: &options.taken_ports,
        };
        let (ports, held) =
            claim_resources(host, &mut slot, &needs, engine_state.as_ref(), observer)?;

        self.claim_asked_ports(&mut slot, &plain, engine_state.as_ref())?;

        let (variables, unfilled) = variables::render(config, &slot, &plain);
        let pairs = variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        SlotDir::write_env(&slot.dir.variables_file(), pairs)?;

        self.problems.extend(unresolved);
        self.problems.extend(unfilled);
        self.reader.set_sandbox(slot.project(), &variables, &secrets);
        Ok(Claimed {
            slot,
            engine_state,
            main_project,
            enabled,
            processes,
            for_compose,
            held,
            ports,
            variables,
            secrets,
        })
    }

    /// Gives a number to each port that `[sandbox.env]` names of a service that publishes none.
    fn claim_asked_ports(
        &mut self,
        slot: &mut Slot,
        plain: &Project,
        engine_state: Option<&EngineState>,
    ) -> Result<()> {
        let asked = asked_ports(self.config, plain);
        if let Some(port) = asked.first()
            && let Err(mut lack) = require_relay(self.host)
        {
            lack.message += &format!(", without which `{}` has no port on the host", port.service);
            self.problems.push(lack.at(&port.at));
        }

        let relay = engine_state.and_then(|state| ports_relay(slot, &state.own.containers));
        let is_lost = |port| engine_state.is_some() && is_lost_port(relay, port);
        let names = asked.iter().map(AskedPort::name).collect();
        claim_relayed_ports(self.host, slot, &names, is_lost, self.observer)
    }
}
