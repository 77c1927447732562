//! The variables that Compose would look up for a project.

use std::cell::RefCell;
use std::collections::BTreeSet;

use detect::{FileSource, Project, Role, dotenv};

use super::files::is_env_file;

/// Every variable that the project or its env files ask for.
pub(crate) fn used_variables(project: &Project) -> BTreeSet<String> {
    let mut names = asked_by_env_files(project);
    names.extend(project.variables.iter().map(|variable| variable.name.clone()));
    names.extend(project.passthrough.iter().map(|bare| bare.name.clone()));
    for object in project.secrets.values().chain(project.configs.values()) {
        if let FileSource::Environment(name) = &object.source {
            names.insert(name.clone());
        }
    }
    names
}

/// The names that env files refer to, or list without a value.
fn asked_by_env_files(project: &Project) -> BTreeSet<String> {
    let read = project.host_paths.iter().filter(|used| matches!(used.role, Role::EnvFile { .. }));
    let sources = project.sources.iter().filter(|path| is_env_file(path));
    let files: BTreeSet<_> = read.map(|used| &used.path).chain(sources).collect();
    let asked = RefCell::new(BTreeSet::new());
    for file in files {
        // What is wrong with a file is reported from the project's problems.
        let _ = dotenv::read(file, |name| {
            asked.borrow_mut().insert(name.to_owned());
            None
        });
    }
    asked.into_inner()
}
