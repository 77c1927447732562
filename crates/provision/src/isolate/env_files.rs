//! Points the worktree's git-ignored env files at the sandbox. Addresses follow their ports, and a
//! marked block in `.env` makes plain `docker compose` act on the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use detect::Project;

use super::addresses::{AddressRewriter, LocalFile, Reader};
use crate::base::environment::Environment;
use crate::config::Config;
use crate::git::{Checkout, Git};
use crate::model::{Doubt, Isolation, NoticeKind, Problem, Result};
use crate::project::compose_settings::compose_settings;
use crate::project::files::{Ledger, Provided, with_block};
use crate::project::plain_compose;
use crate::project::plain_compose::PlainCompose;
use crate::state::{Host, Slot, Stack, slots_sharing_worktree};

/// Edits one worktree's env files and local settings files, so that they lead to its sandbox.
pub(crate) struct EnvFileEditor<'a> {
    pub(crate) host: &'a Host,
    pub(crate) slot: &'a Slot,
    pub(crate) checkout: &'a Checkout,
    pub(crate) project: &'a Project,
    pub(crate) stack: &'a Stack,
    pub(crate) config: &'a Config,
    pub(crate) addresses: &'a AddressRewriter,
}

/// A file in which addresses were rewritten for the host.
pub(crate) struct EditedFile {
    pub(super) pristine: LocalFile,
    /// What it holds now.
    pub(super) text: String,
    /// The lines of berth's block, if it has one.
    block: Option<String>,
}

/// What a [`EnvFileEditor`] did, and what plain Compose does in the worktree as a result.
#[derive(Default)]
pub(crate) struct EditedEnvFiles {
    pub(crate) files: Vec<EditedFile>,
    report: Isolation,
    /// Whether `.env` has berth's block.
    has_block: bool,
    /// Whether the block makes plain Compose fail.
    block_refuses: bool,
    /// Set by [`Self::guard_plain_compose`], unless the worktree needs no guard.
    plain_compose: Option<PlainCompose>,
}

impl EnvFileEditor<'_> {
    /// Edits the files. The main checkout's are left alone.
    ///
    /// Each edit is in the ledger before it is in the file, so that it can always be taken back.
    pub(crate) fn run(&self, provided: &Provided, ledger: &mut Ledger) -> Result<EditedEnvFiles> {
        let mut localized = EditedEnvFiles::default();
        if self.checkout.is_main() {
            return Ok(localized);
        }

        let root = &self.checkout.root;
        let dotenv = self.dotenv();
        if plain_compose::needs_dotenv(self.checkout, &self.stack.start_dir) {
            self.checkout.exclude(&dotenv)?;
        }
        let may_edit_dotenv = provided.env_files.contains(&dotenv)
            || !Git::new(self.host.env(), root).ignored_among([&dotenv])?.is_empty();

        let folder = root.join(&self.stack.start_dir);
        localized.block_refuses =
            plain_compose::must_be_refused(&folder, self.project, self.config);
        let block = self.block(localized.block_refuses);

        let mut files = self.own_files(provided)?;
        if may_edit_dotenv {
            files.insert(&dotenv);
        }

        let mut edits = BTreeMap::new();
        let mut texts = BTreeMap::new();
        for relative in files {
            let is_env_file = !provided.settings_files.contains(relative);
            let Some(pristine) = LocalFile::read(ledger, root, relative, is_env_file) else {
                localized.report.doubts.extend(self.addresses.doubt_about_skipped(root, relative));
                continue;
            };
            let mut rewritten = self.addresses.in_file(&pristine, &Reader::HOST, None);
            localized.report.rewrites.append(&mut rewritten.report.rewrites);
            localized.report.doubts.append(&mut rewritten.report.doubts);

            let block = self.gets_block(relative).then(|| block.clone());
            if block.is_none() && rewritten.substitutions.is_empty() {
                continue;
            }
            localized.has_block |= block.is_some() && *relative == dotenv;
            let mut file = EditedFile { pristine, text: String::new(), block };
            file.text = file.with_block(&rewritten.text);
            texts.insert(relative, file.text.clone());
            if !rewritten.substitutions.is_empty() {
                localized.files.push(file);
            }
            edits.insert(relative.clone(), rewritten.substitutions);
        }

        if edits != ledger.edits {
            self.take_back_edits(ledger, &block)?;
            ledger.edits = edits;
            ledger.save(&self.slot.dir)?;
        }
        for (relative, text) in texts {
            Ledger::rewrite(root, relative, Some(text.as_bytes()))?;
        }
        Ok(localized)
    }

    /// The project's `.env`, relative to the worktree.
    fn dotenv(&self) -> PathBuf {
        self.stack.start_dir.join(".env")
    }

    /// The provided files, less those that belong to another project of the same worktree.
    fn own_files<'p>(&self, provided: &'p Provided) -> Result<BTreeSet<&'p PathBuf>> {
        let mut others = slots_sharing_worktree(self.host, self.slot)?;
        others.retain(|other| other.project() != self.slot.project());
        let other_folders: Vec<_> = others.iter().map(Slot::project_folder).collect();

        let files = provided.env_files.iter().chain(&provided.settings_files);
        let is_own =
            |file: &&PathBuf| !belongs_to_another(file, &self.stack.start_dir, &other_folders);
        Ok(files.filter(is_own).collect())
    }

    /// Whether plain Compose takes its settings from this file. With `--env-file`, it reads that
    /// file and not `.env`.
    fn gets_block(&self, relative: &Path) -> bool {
        let chosen = self.stack.env_files.last();
        let chosen = chosen.and_then(|file| file.strip_prefix(&self.checkout.root).ok());
        relative == self.dotenv() || Some(relative) == chosen
    }

    /// The lines that point plain Compose at the sandbox, or that make it fail. They hold only
    /// Compose's own settings, because a service may have this file as its `env_file`.
    fn block(&self, refuses: bool) -> String {
        let mut settings = compose_settings(self.slot, self.stack);
        settings.remove("COMPOSE_ENV_FILES");
        if refuses {
            settings.insert("COMPOSE_PROJECT_NAME".into(), plain_compose::REFUSED_NAME.into());
        }
        settings.iter().map(|(name, value)| detect::dotenv::line(name, value)).collect()
    }

    /// Takes the ledger's edits out of their files.
    fn take_back_edits(&self, ledger: &Ledger, block: &str) -> Result<()> {
        let root = &self.checkout.root;
        for relative in ledger.edits.keys() {
            // Plain Compose must not find `.env` without a block, not even after a kill.
            if let Some(text) = ledger.editable_text(root, relative)
                && self.gets_block(relative)
            {
                Ledger::rewrite(root, relative, Some(with_block(&text, block).as_bytes()))?;
            } else {
                ledger.restore(root, relative)?;
            }
        }
        Ok(())
    }
}

impl EditedFile {
    /// `text` with this file's block, if it has one.
    pub(super) fn with_block(&self, text: &str) -> String {
        self.block.as_ref().map_or_else(|| text.to_owned(), |block| with_block(text, block))
    }
}

impl EditedEnvFiles {
    /// Completes the guard against plain Compose, once the override is known.
    pub(crate) fn guard_plain_compose(
        &mut self,
        env: &Environment,
        slot: &Slot,
        checkout: &Checkout,
        stack: &Stack,
        override_text: &str,
    ) -> Result<()> {
        if checkout.is_main() || !stack.has_project() {
            return Ok(());
        }
        let isolation = format!("name: {}\n{override_text}", slot.project());
        let outcome = plain_compose::guard(env, checkout, stack, &isolation, self.has_block)?;

        let is_refused = self.has_block && self.block_refuses;
        self.plain_compose = Some(if is_refused { PlainCompose::Fails } else { outcome });
        Ok(())
    }

    /// A notice if plain Compose will not act on the sandbox as berth does. `uses_values` says
    /// whether the project uses a variable or a secret that only berth supplies.
    pub(crate) fn notice(&self, uses_values: bool) -> Option<NoticeKind> {
        let reason = match self.plain_compose {
            None => "does not reach this sandbox",
            Some(PlainCompose::Fails) => "is made to fail",
            Some(PlainCompose::ActsOnTheSandbox) if uses_values => {
                "lacks this sandbox's variables and secrets"
            }
            Some(_) => return None,
        };
        Some(NoticeKind::PlainCompose { reason })
    }

    /// The warning for a layout in which nothing can keep plain Compose from the main stack.
    pub(crate) fn warning(&self) -> Option<Problem> {
        let message = "in this worktree, plain `docker compose` can reach the main stack: \
                       files that berth may not edit name its project or its files";
        let hint = "use `berth compose`; berth can mend this once git ignores .env";
        (self.plain_compose == Some(PlainCompose::ReachesTheMainStack))
            .then(|| Problem::new(message).hint(hint))
    }

    /// The files' report, followed by the `others`. A doubt about a variable that both a file and a
    /// service have is listed once, for the file.
    pub(crate) fn merged_with(&self, others: [&Isolation; 2]) -> Isolation {
        let mut merged = self.report.clone();
        for other in others {
            merged.rewrites.extend_from_slice(&other.rewrites);
            let is_new =
                |doubt: &&Doubt| !self.report.doubts.iter().any(|it| it.variable == doubt.variable);
            merged.doubts.extend(other.doubts.iter().filter(is_new).cloned());
            merged.shared.extend_from_slice(&other.shared);
        }
        merged
    }
}

/// Whether another project of the worktree has its folder nearer to `file` than this one has.
fn belongs_to_another(file: &Path, own: &Path, others: &[PathBuf]) -> bool {
    let nearest =
        file.ancestors().find(|folder| *folder == own || others.iter().any(|o| o == folder));
    nearest.is_some_and(|folder| folder != own)
}
