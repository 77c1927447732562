//! What a container's environment holds, and why.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::dotenv::{self, Evaluated};
use crate::limits::Budget;
use crate::load::{Environment, Load};
use crate::template::Lookup;
use crate::text::Wanted;
use crate::value::Hidden;
use crate::yaml::Node;
use crate::{Error, ErrorKind, Location, Problem, ProblemKind, Result, Value};

/// One variable of a container or of a build. `Debug` hides the value.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct EnvValue {
    /// `None` for a bare name that nothing supplies.
    pub value: Option<String>,
    /// How it got its value.
    pub origin: Origin,
    /// The variables that the Compose file substitutes into it, sorted.
    pub variables: Vec<String>,
    /// Where it is set, in a Compose file or an env file.
    pub at: Location,
}

/// How an [`EnvValue`] got its value.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The Compose file spells it out.
    Literal,
    /// The Compose file makes it from variables.
    Interpolated,
    /// The Compose file gives the name alone, so it comes from the environment or `.env`.
    Inherited,
    /// This `env_file` sets it.
    File(PathBuf),
}

/// One entry of a service's `env_file`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct EnvFile {
    /// The file.
    pub path: PathBuf,
    /// Whether Compose stops if it is missing.
    pub required: bool,
    /// Whether it has `format: raw`, where quotes and `$` mean nothing.
    pub raw: bool,
    /// Where the entry is written.
    pub at: Location,
}

impl EnvFile {
    /// Reads an entry of `env_file`, or the bare path that `label_file` has.
    pub(super) fn read(node: &Node) -> Option<Self> {
        Some(Self {
            path: node.get("path").unwrap_or(node).text()?.into(),
            required: node.flag_of("required").unwrap_or(true),
            raw: node.text_of("format") == Some("raw"),
            at: node.location(),
        })
    }
}

impl EnvValue {
    /// The pairs under `key`.
    pub(super) fn read_all(parent: &Node, key: &str) -> BTreeMap<String, Self> {
        let named = parent.entries_of(key).filter(|(name, _)| !name.is_empty());
        named.map(|(name, node)| (name.clone(), Self::read(node))).collect()
    }

    fn read(node: &Node) -> Self {
        let variables = node.variables();
        let origin = match node.text() {
            None => Origin::Inherited,
            Some(_) if variables.is_empty() => Origin::Literal,
            Some(_) => Origin::Interpolated,
        };
        let inherited = node.inherited.as_ref().map(|setting| setting.value.as_str());
        let value = node.text().or(inherited).map(str::to_owned);
        Self { value, origin, variables, at: node.location() }
    }
}

impl fmt::Debug for EnvValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnvValue")
            .field("value", &self.value.as_ref().map(|_| Hidden))
            .field("origin", &self.origin)
            .field("variables", &self.variables)
            .field("at", &self.at)
            .finish()
    }
}

/// The two attributes that files can add to.
#[derive(Clone, Copy)]
pub(super) enum Layer<'a> {
    /// With the project's environment, which label files do not see.
    Environment(&'a Environment<'a>),
    Labels,
}

/// The service's own pairs, over those of its files. References in a file ask the project's
/// environment, then the service's own pairs, then what the files have set so far.
pub(super) fn effective(
    name: &str,
    service: &Node,
    layer: Layer,
    load: &mut Load,
) -> Result<BTreeMap<String, EnvValue>> {
    let (pairs, files, env) = match layer {
        Layer::Environment(env) => ("environment", "env_file", env),
        Layer::Labels => ("labels", "label_file", &Environment::default()),
    };
    let mut own = EnvValue::read_all(service, pairs);
    let mut all: BTreeMap<String, EnvValue> = BTreeMap::new();
    for node in service.items_of(files) {
        let Some(file) = EnvFile::read(node) else { continue };
        let wanted = node.get("path").unwrap_or(node).wants(file.path.clone());
        let above = |name: &str| env.lookup(name).or_else(|| own.get(name)?.value.clone());
        let beneath = |name: &str| all.get(name)?.value.clone();
        let evaluated = match evaluate(&file, &wanted, &above, &beneath, load) {
            Ok(evaluated) => evaluated,
            Err(error) => {
                let problem = tolerate(error, &file)?;
                load.ledger.problems.extend(problem.map(|problem| problem.of_service(name)));
                continue;
            }
        };
        for (variable, at) in evaluated.unmet {
            let kind = ProblemKind::RequiredVariable { name: variable, message: None };
            load.ledger.problems.push(kind.at(at).of_service(name));
        }
        for entry in evaluated.entries {
            let at = Location::new(&file.path, entry.line, 1);
            load.ledger.budget.spend(Budget::price(&entry.value)).map_err(|l| l.at(&node.at))?;
            let (value, origin) = (Some(entry.value), Origin::File(file.path.clone()));
            all.insert(entry.key, EnvValue { value, origin, variables: Vec::new(), at });
        }
    }
    all.append(&mut own);
    Ok(all)
}

fn evaluate(
    file: &EnvFile,
    wanted: &Wanted,
    above: Lookup,
    beneath: Lookup,
    load: &mut Load,
) -> Result<Evaluated> {
    let text = load.reader.text(wanted)?;
    let spent = load.ledger.budget.spend(Budget::price_of_reading(&text));
    spent.map_err(|limit| limit.at(file.at.clone()))?;
    if file.raw {
        Ok(dotenv::evaluate_raw(&text, above))
    } else {
        dotenv::evaluate(&text, &file.path, above, beneath)
    }
}

/// Compose reads only the files of enabled services, so a bad one must not stop loading.
fn tolerate(error: Error, file: &EnvFile) -> Result<Option<Problem>> {
    let path = file.path.clone();
    let kind = match error.kind() {
        ErrorKind::Limit(_) => return Err(error),
        ErrorKind::MissingFile { .. } if !file.required => return Ok(None),
        ErrorKind::MissingFile { shown, .. } => {
            ProblemKind::MissingEnvFile { path, shown: shown.clone() }
        }
        other => ProblemKind::InvalidEnvFile { path, reason: other.to_string() },
    };
    Ok(Some(kind.at(error.location().unwrap_or(&file.at).clone())))
}

pub(super) fn to_value(pairs: &BTreeMap<String, EnvValue>) -> Value {
    let value = |entry: &EnvValue| entry.value.clone().map_or(Value::Null, Value::String);
    Value::Map(pairs.iter().map(|(name, entry)| (name.clone(), value(entry))).collect())
}
