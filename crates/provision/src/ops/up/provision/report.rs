//! Sorting what provisioning found into problems, which fail it, and warnings and notices.

use super::claim::Claimed;
use super::files::ProvidedFiles;
use super::{Provisioner, findings};
use crate::isolate::{MountPolicy, Plan};
use crate::model::Event;
use crate::project::used_variables::used_variables;
use crate::state::Phase;

impl Provisioner<'_> {
    /// Collects the problems, and sends the warnings and notices to the observer.
    pub(super) fn report_findings(
        &mut self,
        claimed: &Claimed,
        files: &ProvidedFiles,
        mount_policy: &MountPolicy,
        plan: &mut Plan,
    ) {
        let Self { checkout, config, options, observer, .. } = *self;
        let Claimed { slot, enabled, variables, secrets, .. } = claimed;
        let ProvidedFiles { provided, localized, project, .. } = files;

        self.problems.extend(findings::in_project(project, config, secrets, enabled, provided));
        self.problems.extend_from_slice(&provided.problems);
        self.problems.append(&mut plan.problems);

        // A hazard does no harm until the stack starts.
        plan.hazards.extend(findings::in_main_checkout(checkout, provided, mount_policy));
        for hazard in plan.hazards.iter().cloned() {
            if options.no_start {
                observer(Event::Warning(hazard));
            } else {
                self.problems.push(hazard);
            }
        }

        if let Some(warning) = localized.warning() {
            observer(Event::Warning(warning));
        }

        for notice in plan.notices.drain(..) {
            observer(notice.into());
        }
        // What plain Compose does in the worktree is said only until the sandbox has been ready.
        let is_own = |name: &String| variables.contains_key(name) || secrets.get(name).is_some();
        if slot.record.phase == Phase::Claimed
            && self.stack.has_project()
            && let Some(notice) = localized.notice(used_variables(project).iter().any(is_own))
        {
            observer(notice.into());
        }
    }
}
