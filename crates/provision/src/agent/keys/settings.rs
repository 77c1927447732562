//! What a sandbox's settings and its stack say about which secrets are keys.

use std::collections::BTreeSet;
use std::path::Path;

use runtime::ServiceContainer;

use super::files::Format;
use super::record::KeyRecord;
use super::replace::Rules;
use super::scan::{Found, Opens, scan};
use super::source::{Source, searchable_text};
use super::{KeyInputs, assignment, servers};
use crate::base::paths;
use crate::config::SecretSource;
use crate::model::{Event, Observer};
use crate::project::secrets::Secrets;

/// The files beside an env file from which it is usually copied.
const EXAMPLES: [&str; 4] = [".env.example", ".env.sample", ".env.template", ".env.dist"];

impl KeyInputs {
    /// The secrets in `variables`, and those from a password manager or the like, which are secret
    /// whatever they look like.
    pub(super) fn scan_variables(
        &self,
        variables: &Secrets,
        own_hosts: &BTreeSet<String>,
    ) -> Vec<Found> {
        let lines = variables.exposed().map(|(name, value)| assignment(name, value) + "\n");
        let mut found = scan(Path::new(""), &String::from_iter(lines), Format::Env, own_hosts);
        for (name, value) in self.secrets_from(|source| {
            matches!(
                source,
                SecretSource::OnePassword(_) | SecretSource::Command(_) | SecretSource::File(_)
            )
        }) {
            if !value.contains("://") && !value.is_empty() {
                found.push(Found { name: name.into(), value: value.into(), opens: Opens::Unknown });
            }
        }
        found
    }

    fn secrets_from(
        &self,
        is_wanted: impl Fn(&SecretSource) -> bool,
    ) -> impl Iterator<Item = (&str, &str)> {
        let declared = &self.config.sandbox().secrets;
        self.secrets.exposed().filter(move |(name, _)| {
            declared.get(*name).is_some_and(|entry| is_wanted(&entry.get_ref().source))
        })
    }

    pub(super) fn rules(
        &self,
        sources: &[Source],
        elsewhere: &[Found],
        services: &[ServiceContainer],
        record: &KeyRecord,
    ) -> Rules {
        let mut rules = Rules {
            seed: self.slot.project().to_string(),
            public: self.public_text(sources),
            own: servers::own_passwords(services),
            known: record.keys.keys().cloned().collect(),
            ..Rules::default()
        };
        let generated = self.secrets_from(|source| *source == SecretSource::Generate);
        rules.own.extend(generated.map(|(_, value)| value.to_owned()));

        for (variable, entry) in &self.config.agent().credentials {
            let value = self.secrets.get(entry.get_ref().secret.get_ref()).unwrap_or_default();
            if !value.trim().is_empty() {
                rules.credentials.entry(value.trim().into()).or_insert_with(|| variable.clone());
            }
        }

        let (whole, others): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| self.lists(&source.relative));
        let by_name = others.iter().flat_map(|source| &source.found).chain(elsewhere);
        let by_name = by_name.filter(|found| self.lists(found.name.as_ref()));
        let given = whole.iter().flat_map(|source| &source.found).chain(by_name);
        rules.given.extend(given.map(|found| found.value.clone()));
        let declared = self.secrets.exposed().filter(|(name, _)| self.lists(name.as_ref()));
        rules.given.extend(declared.map(|(_, value)| value.to_owned()));
        rules
    }

    /// The text of the Compose files and examples that the agent reads as they are.
    fn public_text(&self, sources: &[Source]) -> String {
        let root = &self.checkout.root;
        let paths: BTreeSet<_> = sources.iter().map(|it| root.join(&it.relative)).collect();
        let examples = paths.iter().flat_map(|path| EXAMPLES.map(|it| path.with_file_name(it)));
        let files: BTreeSet<_> = examples.chain(self.stack.files.iter().cloned()).collect();
        let public =
            files.difference(&paths).filter(|file| file.starts_with(root) && file.exists());
        let texts = public.filter(|file| paths::resolve(file) == **file);
        texts.filter_map(|file| searchable_text(file)).collect::<Vec<_>>().join("\n")
    }

    /// Warns of each entry of `[agent] secrets` that names nothing. The entry is not quoted: it may
    /// be the secret itself, written in the wrong place.
    pub(super) fn warn_of_unused_entries(
        &self,
        sources: &[Source],
        others: &[Found],
        observer: Observer<'_>,
    ) {
        let found = sources.iter().flat_map(|source| &source.found).chain(others);
        let declared = self.config.sandbox().secrets.keys();
        let names: BTreeSet<_> = found.map(|each| &each.name).chain(declared).collect();
        for entry in &self.config.agent().secrets {
            if !names.contains(entry.get_ref())
                && !self.checkout.root.join(entry.get_ref()).exists()
            {
                let message = "this names no secret of [sandbox.secrets] or of a git-ignored file";
                observer(Event::Warning(self.config.problem(entry, message)));
            }
        }
    }
}
