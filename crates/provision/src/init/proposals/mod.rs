//! The set-up steps and processes that a project's files suggest.
//!
//! [`packages`], [`devcontainer`], [`migrations`], [`dev_servers`] and [`procfile`] each make
//! [`Candidate`]s. They ask [`services`] where the code runs, and [`database`] which data it would
//! reach. A candidate that could fail or do harm has an obstacle, and is written as a comment.

mod candidate;
mod database;
mod dev_servers;
mod devcontainer;
mod frameworks;
mod host_checks;
mod language;
mod migrations;
mod node;
mod node_server;
mod packages;
mod ports;
mod procfile;
mod proposal;
mod services;
mod sources;
mod start_scripts;

use std::collections::BTreeSet;
use std::path::Path;

use self::candidate::Candidate;
use self::database::Client;
use self::frameworks::App;
use self::language::Language;
use self::packages::Packages;
pub use self::proposal::{Proposal, ProposalKind};
use self::services::Services;
use self::sources::Sources;
use super::survey::Survey;
use crate::base::environment::Environment;
use crate::base::names::first_unused;
use crate::base::pattern::pattern;
use crate::base::quote::shell_path;
use crate::config::Config;
use crate::model::{Problem, Result};

/// A repository with more lock files is a collection of projects, which nobody needs all of.
const MOST_LOCK_FILES: usize = 8;

/// What is known of a project when its migrations and servers are looked for.
struct Facts<'a> {
    env: &'a Environment,
    survey: &'a Survey,
    sources: &'a Sources<'a>,
    services: Services<'a>,
    packages: Vec<Packages>,
    apps: Vec<App>,
}

/// The service that runs the project's own code.
pub(super) struct AppService {
    pub(super) name: String,
    /// Whether its image is known to have apt.
    pub(super) has_apt: bool,
}

pub(super) fn app_service(env: &Environment, survey: &Survey) -> Option<AppService> {
    let services = Services::of(survey, &Sources::of(env, survey).ok()?);
    let app = services.app()?;
    Some(AppService { name: app.service.name.clone(), has_apt: app.has_apt() })
}

/// The proposals that would change the project's `infra.toml`, with the steps in their order, and
/// warnings about its apps' own settings.
pub(super) fn propose(env: &Environment, survey: &Survey) -> Result<(Vec<Proposal>, Vec<Problem>)> {
    let mut sources = Sources::of(env, survey)?;
    if packages::find(&sources).len() > MOST_LOCK_FILES {
        sources.keep_to_the_project();
    }
    let sources = &sources;
    let facts = Facts {
        env,
        survey,
        sources,
        services: Services::of(survey, sources),
        packages: packages::find(sources),
        apps: frameworks::find(sources),
    };

    let mut candidates = packages::steps(&facts)?;
    candidates.extend(devcontainer::step(&facts));
    candidates.extend(migrations::steps(&facts));
    let servers = dev_servers::processes(&facts);
    candidates.extend(procfile::merge(&facts, servers));

    name_apart(&mut candidates, survey);
    ports::assign(&mut candidates, &facts);
    let warnings = host_checks::warnings(sources, &facts.apps, &survey.config.text);
    Ok((hold_against(&survey.config, candidates), warnings))
}

impl Facts<'_> {
    /// The packages that the code of `language` in `dir` uses.
    fn packages_for(&self, dir: &Path, language: Language) -> Option<&Packages> {
        let above = self.packages.iter().filter(|packages| dir.starts_with(&packages.dir));
        let fitting = above.filter(|packages| packages.manager.language() == language);
        fitting.max_by_key(|packages| packages.dir.iter().count())
    }

    /// Adds to `candidate` what it takes to run the code of `language` in `dir` on the host.
    fn on_host(&self, mut candidate: Candidate, dir: &Path, language: Language) -> Candidate {
        let packages = self.packages_for(dir, language);
        candidate.needs.extend(packages.map(Packages::step_name));
        let lacks_packages = || match packages {
            Some(_) => None,
            None if language == Language::Node && !node::has_dependencies(self.sources, dir) => {
                language.obstacle(self, dir)
            }
            None => Some("no lock file says how to install its packages".to_owned()),
        };
        candidate
            .in_folder(dir)
            .unless(self.services.keep_from_host(dir, language))
            .unless(lacks_packages())
            .unless(self.missing_dotenv(dir))
    }

    /// Adds to `candidate` what it takes to run code of no known language in `dir` on the host.
    fn in_any_language(&self, candidate: Candidate, dir: &Path) -> Candidate {
        let mut languages = Language::ALL.into_iter();
        candidate
            .in_folder(dir)
            .unless(languages.find_map(|language| self.services.keep_from_host(dir, language)))
            .unless(self.missing_dotenv(dir))
            .unless(Client { facts: self, dir, runner: None }.obstacle_to_serving(""))
    }

    /// The Python that has the packages of the code in `dir`, from there.
    fn python(&self, dir: &Path) -> String {
        match self.packages_for(dir, Language::Python) {
            Some(packages) => format!("{}/python", packages.python_programs_from(dir)),
            None => Language::Python.runtime().to_owned(),
        }
    }

    /// Says how to make the `.env` for `dir`, if the project has only its sample.
    fn missing_dotenv(&self, dir: &Path) -> Option<String> {
        let has = |name: &str| dir.ancestors().any(|dir| self.sources.exists(&dir.join(name)));
        if has(".env") || has(".env.local") {
            return None;
        }
        dir.ancestors().find_map(|dir| self.only_sample_of(&dir.join(".env")))
    }

    /// Says how to make `file`, if the project has only its sample.
    fn only_sample_of(&self, file: &Path) -> Option<String> {
        let root = &self.survey.checkout.root;
        let sample =
            detect::sample_beside(root.join(file)).filter(|_| !self.sources.exists(file))?;
        let (sample, file) = (shell_path(sample.strip_prefix(root).ok()?), shell_path(file));
        Some(format!("the main checkout has no {file} yet: cp {sample} {file}"))
    }
}

/// Gives each candidate a name of its own. A process with a service's name would replace that.
fn name_apart(candidates: &mut [Candidate], survey: &Survey) {
    let mut taken = BTreeSet::new();
    for candidate in candidates {
        let is_service = |name: &str| {
            candidate.kind == ProposalKind::Process && survey.project.services.contains_key(name)
        };
        let suffix = if is_service(&candidate.name) { "-host" } else { "" };
        let wanted = format!("{}{suffix}", candidate.name);
        candidate.name = first_unused(&wanted, |name| taken.contains(name) || is_service(name));
        taken.insert(candidate.name.clone());
    }
}

/// Turns into proposals the candidates that `config` neither has nor has commented out by hand.
fn hold_against(config: &Config, candidates: Vec<Candidate>) -> Vec<Proposal> {
    let text = config.text.replace("\r\n", "\n");
    let steps = config.steps().iter().map(|step| (&step.get_ref().name, &step.get_ref().run));
    let processes = config.processes().iter().map(|(name, entry)| (name, &entry.get_ref().run));
    let present: Vec<_> =
        steps.chain(processes).map(|(name, run)| (name, run.to_string())).collect();
    let is_known = |name: &String| candidates.iter().any(|candidate| candidate.name == *name);
    // Nothing can be appended to a list or a table that is written inline.
    let has_own_setup = !present.iter().all(|(name, _)| is_known(name))
        || pattern(r"(?m)^\s*(setup|processes)\s*=").is_match(&text);

    let mut switched_off = BTreeSet::new();
    let mut proposals = Vec::new();
    for candidate in candidates {
        if present.iter().any(|(name, run)| **name == candidate.name || *run == candidate.run) {
            continue;
        }
        let missing = candidate.needs.iter().find(|step| switched_off.contains(*step));
        let missing = missing.map(|step| format!("it needs the step `{step}`"));
        let own = "infra.toml has a set-up of its own, which may cover this";
        let candidate = candidate.unless(missing).unless(has_own_setup.then(|| own.to_owned()));

        let proposal = Proposal::from(candidate);
        let is_declined = proposal.is_declined_in(&text);
        if is_declined || proposal.left_out.is_some() {
            switched_off.insert(proposal.name.clone());
        }
        if !is_declined && proposal.added_to(&text) != text {
            proposals.push(proposal);
        }
    }
    proposals
}

/// The Compose files of the checkout that are not in its root, where Compose would not find them.
pub(super) fn compose_files_below(env: &Environment, survey: &Survey) -> Result<Vec<String>> {
    let is_compose_file = pattern(r"/(docker-)?compose\.ya?ml$");
    let sources = Sources::of(env, survey)?;
    let files = sources.own_files().map(|file| file.display().to_string());
    Ok(files.filter(|file| is_compose_file.is_match(file)).collect())
}
