//! Giving the worktree the git-ignored files that it lacks, and aiming its env files at the
//! sandbox.

use std::path::{Path, PathBuf};

use detect::Project;

use super::Provisioner;
use super::claim::Claimed;
use crate::agent::copy_shows_keys;
use crate::isolate::{AddressRewriter, EditedEnvFiles, EnvFileEditor, adopt_stray_ports};
use crate::model::{Isolation, Problem, Result};
use crate::project::files;
use crate::project::files::Provided;

/// A worktree with its files, and its project.
pub(super) struct ProvidedFiles {
    pub(super) provided: Provided,
    pub(super) localized: EditedEnvFiles,
    pub(super) addresses: AddressRewriter,
    /// The project as the containers should get it.
    pub(super) project: Project,
    /// What was rewritten in `project`.
    pub(super) report: Isolation,
    /// The project in each of the ways that Compose may read it.
    pub(super) as_read: Vec<Project>,
}

impl Provisioner<'_> {
    /// Provides the files. They come before the plan, which depends on the env files.
    pub(super) fn provide_files(&mut self, claimed: &Claimed) -> Result<ProvidedFiles> {
        let Self { host, checkout, config, observer, .. } = *self;
        let slot = &claimed.slot;

        let without_files = self.reader.pristine(&self.ledger)?;
        let wanted = files::FileInputs {
            env: host.env(),
            checkout,
            config,
            project: &without_files,
            main_project: claimed.main_project.as_ref(),
            env_files: &self.reader.env_files(&checkout.root),
            enabled: &claimed.enabled,
            is_new: self.is_new,
            shows_keys: &copy_shows_keys(host, &checkout.root)?,
        };
        let provided = files::provide(&wanted, &mut self.ledger, observer);
        // What was copied before a failure belongs in the ledger too.
        self.ledger.save(&slot.dir)?;
        let provided = provided?;

        let editable = provided.env_files.iter().chain(&provided.settings_files);
        let is_env_file = |file: &Path| provided.env_files.contains(file);
        let editable = editable.map(PathBuf::as_path);
        if adopt_stray_ports(host, checkout, config, editable, is_env_file, &mut self.ledger)? {
            self.ledger.save(&slot.dir)?;
        }

        let pristine = self.reader.pristine(&self.ledger)?;
        self.reader.record_in_stack(&pristine, &mut self.stack);
        let addresses = AddressRewriter::new(&pristine, config, &claimed.ports);
        let localizer = EnvFileEditor {
            host,
            slot,
            checkout,
            project: &pristine,
            stack: &self.stack,
            config,
            addresses: &addresses,
        };
        let localized = localizer.run(&provided, &mut self.ledger)?;

        let mut as_read = Vec::new();
        for exported in self.exported_for_compose(claimed, &addresses) {
            let is_pristine = localized.files.is_empty() && exported.is_empty();
            let project =
                if is_pristine { pristine.clone() } else { self.reader.as_written(&exported)? };
            refuse_other_sources(&pristine, &project)?;
            as_read.push(project);
        }
        let rewritten = addresses.in_project(&pristine, &claimed.enabled);
        let project = rewritten.project;
        Ok(ProvidedFiles {
            provided,
            localized,
            addresses,
            project,
            report: rewritten.report,
            as_read,
        })
    }
}

/// Fails if rewriting has Compose read other files than those that were checked and planned for.
fn refuse_other_sources(pristine: &Project, as_read: &Project) -> Result<()> {
    let Some(other) = as_read.sources.iter().find(|file| !pristine.sources.contains(file)) else {
        return Ok(());
    };
    Err(Problem::new(format!("a rewritten variable has Compose read {}", other.display()))
        .hint("set that variable to false under [sandbox.rewrite]")
        .refused())
}
