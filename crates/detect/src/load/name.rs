//! The project's name.

use std::path::Path;

use super::{Environment, Supplier};
use crate::template;
use crate::yaml::Node;

const VARIABLE: &str = "COMPOSE_PROJECT_NAME";

/// Takes the first there is of `-p`, the variable, the last top-level `name` and the folder's
/// name, and sets the variable to it.
pub(super) fn choose(
    given: Option<&str>,
    env: &mut Environment,
    documents: &[Node],
    dir: &Path,
) -> String {
    let declared = || {
        let written = documents.iter().rev().find_map(|document| document.text_of("name"))?;
        let name = tidy(&template::expand(written, &|name| env.lookup(name)).ok()?.text);
        (!name.is_empty()).then_some(name)
    };
    let name = (given.filter(|name| !name.is_empty()).or(env.option(VARIABLE)).map(str::to_owned))
        .or_else(declared)
        .unwrap_or_else(|| tidy(&dir.file_name().unwrap_or_default().to_string_lossy()));
    if env.option(VARIABLE) != Some(&name) {
        env.set(VARIABLE, &name, Supplier::Compose);
    }
    name
}

fn tidy(name: &str) -> String {
    let mut name = name.to_lowercase();
    name.retain(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    name.trim_start_matches(['_', '-']).to_owned()
}
