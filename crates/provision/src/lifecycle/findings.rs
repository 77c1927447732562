//! What would stop a provisioned project, put in the user's terms and each said once.

use std::collections::BTreeSet;
use std::path::PathBuf;

use detect::{ProblemKind, Project};

use crate::config::{Config, toml_string};
use crate::error::Problem;
use crate::files::Provided;
use crate::git::Checkout;
use crate::isolate::Boundary;
use crate::secrets::Secrets;

/// What would stop Compose, less what a problem with a secret or a file says better.
pub(super) fn in_project(
    project: &Project,
    config: &Config,
    secrets: &Secrets,
    enabled: &BTreeSet<String>,
    provided: &Provided,
) -> Vec<Problem> {
    let mut named = BTreeSet::new();
    let mut problems = Vec::new();
    for problem in &project.problems {
        let found = Problem::new(problem.kind.to_string()).at(&problem.at);
        problems.extend(match &problem.kind {
            _ if problem.service.as_ref().is_some_and(|service| !enabled.contains(service)) => None,
            ProblemKind::RequiredVariable { name, .. } => {
                let reference = config.sandbox().secrets.get(name).map(toml::Spanned::get_ref);
                let failed =
                    reference.is_some_and(|r| !r.is_optional()) && secrets.get(name).is_none();
                let hint = format!("export {name}=…, or set it in the main checkout's .env");
                (!failed && named.insert(name)).then(|| found.hint(hint))
            }
            ProblemKind::MissingEnvFile { path, .. } => {
                let mut places = provided.problems.iter().filter_map(|other| other.at.as_ref());
                let uses = || project.host_paths.iter().filter(|used| used.path == *path);
                (!places.any(|at| uses().any(|used| used.at == *at))).then_some(found)
            }
            _ => Some(found),
        });
    }
    problems
}

/// In the main checkout, a data folder is the very one that the plain stack uses.
pub(super) fn in_main_checkout(
    checkout: &Checkout,
    provided: &Provided,
    boundary: &Boundary,
) -> Vec<Problem> {
    let folders = provided.data_folders.iter().filter(|_| checkout.is_main());
    let hazard = |folder: &PathBuf| {
        let line = format!("paths = [{}]", toml_string(folder.to_string_lossy()));
        Problem::new(format!(
            "{} is the data folder of the main checkout's own stack",
            folder.display()
        ))
        .hint(format!("use `berth new BRANCH`, or share it under [sandbox.share]: {line}"))
    };
    folders.filter(|folder| !boundary.is_listed(&checkout.root.join(folder))).map(hazard).collect()
}
