//! Reading the Compose project, as plain Compose would find it in the worktree.

use detect::Project;

use super::Provisioner;
use crate::agent::copy_shows_keys;
use crate::git::Git;
use crate::isolate::adopt_stray_ports;
use crate::model::{Event, NoticeKind, Problem, Result};
use crate::processes::plan_processes;
use crate::project::files::{is_env_file, refuse_block_in_main};
use crate::project::remote_files::fetch_all;
use crate::project::secrets::Secrets;

impl Provisioner<'_> {
    /// Reads the project. This comes first, so that a project that cannot be read gets no slot.
    pub(super) fn read_project(
        &mut self,
        require_trust: &dyn Fn() -> Result<()>,
    ) -> Result<Project> {
        let Self { host, checkout, config, observer, .. } = *self;
        self.report_config();
        self.check_out_submodules(require_trust)?;

        let fallbacks = [self.stack.start_dir.as_path(), &checkout.asked_in];
        // A sandbox may be for the host or an agent alone. One that has lost its Compose file is not.
        let has_commands = config.has_commands();
        let is_for_agent = self.options.is_stack_optional || config.agent().names_an_image();
        let may_lack_stack =
            !self.stack.has_project() && (!self.is_new || has_commands || is_for_agent);
        let shows_keys = &copy_shows_keys(host, &checkout.root)?;
        let plain = match self.reader.find_and_copy(
            &fallbacks,
            &mut self.ledger,
            require_trust,
            shows_keys,
            observer,
        ) {
            Err(error) if error.is_no_compose_file() && may_lack_stack => {
                if self.is_new && !has_commands {
                    let mut problem =
                        Problem::new("there is no Compose file, so there are no services");
                    problem.hint = error.hints().pop();
                    observer(Event::Warning(problem));
                }
                self.reader.without_stack(&self.ledger)?
            }
            outcome => outcome?,
        };
        let reload = || {
            self.reader.find_and_copy(
                &fallbacks,
                &mut self.ledger,
                require_trust,
                shows_keys,
                observer,
            )
        };
        let mut plain = fetch_all(host, &checkout.repository, plain, reload)?;

        // A sandbox's port in a variable of `ports` must not be claimed as an original.
        let named = self.reader.env_files(&checkout.root);
        let env_files = plain.sources.iter().filter(|file| is_env_file(file)).chain(&named);
        if checkout.is_main() {
            env_files.clone().try_for_each(|file| refuse_block_in_main(file))?;
        }
        let env_files = env_files.filter_map(|file| file.strip_prefix(&checkout.root).ok());
        if adopt_stray_ports(host, checkout, config, env_files, |_| true, &mut self.ledger)? {
            plain = self.reader.plain(&Secrets::default(), &self.ledger)?;
        }

        self.stack.services = plain.services.keys().cloned().collect();
        self.stack.processes = plan_processes(config, &plain).map_err(Problem::invalid)?;
        self.stack.check_services(&self.options.services)?;
        Ok(plain)
    }

    /// Names the config file if it is another than last time, and passes on its warnings.
    fn report_config(&self) {
        if let Some(path) = &self.config.path
            && self.config.path != self.stack.config
        {
            (self.observer)(NoticeKind::Config { path: path.clone() }.into());
        }
        for warning in self.config.warnings() {
            (self.observer)(Event::Warning(warning));
        }
    }

    /// Checks out a linked worktree's submodules, which may hold Compose files.
    fn check_out_submodules(&mut self, require_trust: &dyn Fn() -> Result<()>) -> Result<()> {
        let checkout = self.checkout;
        if checkout.is_main() || !checkout.root.join(".gitmodules").exists() {
            return Ok(());
        }
        require_trust()?;

        let git = Git::new(self.host.env(), &checkout.root);
        if let Err(error) = git.check_out_submodules(checkout.main_checkout()) {
            self.problems.push(Problem::new(error.to_string()));
        }
        Ok(())
    }
}
