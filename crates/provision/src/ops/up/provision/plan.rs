//! Planning the isolation, and writing it to the slot as a Compose override.

use super::Provisioner;
use super::claim::Claimed;
use super::files::ProvidedFiles;
use crate::isolate::{MountPolicy, Plan, PlanInput, apply_stand_ins};
use crate::model::{Event, Problem, Result};
use crate::relay::relay_image;

impl Provisioner<'_> {
    /// Makes and saves the plan, and keeps plain Compose in the worktree away from the main stack.
    pub(super) fn plan_isolation(
        &self,
        claimed: &mut Claimed,
        files: &mut ProvidedFiles,
        mount_policy: &MountPolicy,
    ) -> Result<Plan> {
        let env = self.host.env();
        let slot = &claimed.slot;
        let processes = &self.stack.processes;
        let replaced = processes.replaced_by(processes.names());
        let input = PlanInput {
            env,
            is_podman: self.host.is_podman(),
            project: &files.project,
            as_read: &files.as_read,
            edited_files: &files.localized.files,
            addresses: &files.addresses,
            main: claimed.main_project.as_ref(),
            // Nothing is built or refused for a service that will not run.
            enabled: &(&claimed.enabled - &replaced),
            config: self.config,
            checkout: self.checkout,
            mount_policy,
            generated: &slot.dir.generated_folder(),
            name: slot.project(),
            labels: &slot.labels(),
            ports: &claimed.ports,
            subnets: &slot.record.subnets,
            secrets: &claimed.secrets,
            redactor: &claimed.secrets.redactor(),
            relay_image: &|| relay_image(self.host, slot),
        };
        let mut plan = Plan::new(&input);
        for (name, process) in &processes.0 {
            plan.replace_services(&input, &slot.dir, name, process);
        }
        if !replaced.is_empty() && !self.shares_sockets() {
            let names = Vec::from_iter(replaced.iter().cloned()).join(", ");
            let message = format!(
                "containers cannot reach the process that replaces {names}, as the engine is not \
                 on this Linux machine"
            );
            (self.observer)(Event::Warning(Problem::new(message)));
        }
        plan.relax_dependencies(&input, &replaced);
        for warning in plan.leave_ports_to(&input, &claimed.held.by_servers) {
            (self.observer)(Event::Warning(warning));
        }
        apply_stand_ins(&mut files.project, &replaced);
        plan.set_hostnames(&files.project, slot.project(), &self.stack.hostnames);

        // The override refers to these values by name, so they are stored before it is.
        for (name, value) in plan.hidden.exposed() {
            claimed.secrets.insert(name, value);
        }
        claimed.secrets.store(&slot.dir)?;
        plan.save(&slot.dir)?;

        files.localized.guard_plain_compose(
            env,
            slot,
            self.checkout,
            &self.stack,
            &plan.override_text(),
        )?;
        Ok(plan)
    }

    /// Whether a container can use a socket that is mounted from this machine.
    fn shares_sockets(&self) -> bool {
        cfg!(target_os = "linux") && self.host.endpoint().map_or(true, |at| at.is_local())
    }
}
