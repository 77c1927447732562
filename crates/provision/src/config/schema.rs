//! The shape of `infra.toml`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::{MountSpec, Template};
use crate::data::Source;
use crate::secrets::Reference;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) project: Project,
    pub(crate) sandbox: Sandbox,
    pub(crate) agent: super::agent::Agent,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Project {
    pub(crate) name: Option<String>,
    /// Of worktree folders.
    pub(crate) prefix: Option<Spanned<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Sandbox {
    pub(crate) project_dir: Option<Spanned<PathBuf>>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) compose_file: Vec<PathBuf>,
    pub(crate) profiles: Vec<String>,
    /// The address of published ports for which the Compose file names none.
    pub(crate) bind: Option<IpAddr>,
    /// How many seconds the services may take to become ready.
    pub(crate) start_timeout: Option<u32>,
    /// How many seconds a program may take to give a secret.
    pub(crate) secret_timeout: Option<u32>,
    /// Where a sandbox's first start takes its data from.
    pub(crate) from: Option<Spanned<Source>>,
    pub(crate) data: Data,
    pub(crate) ports: BTreeMap<String, Spanned<NonZeroU16>>,
    pub(crate) env: BTreeMap<String, Spanned<Template>>,
    pub(crate) secrets: BTreeMap<String, Spanned<Reference>>,
    /// From the path in the worktree to the path in the main checkout.
    pub(crate) files: BTreeMap<PathBuf, Spanned<PathBuf>>,
    /// Whether `VARIABLE` or `service.VARIABLE` follows a moved port, where berth must not guess.
    pub(crate) rewrite: BTreeMap<String, bool>,
    pub(crate) health: Option<Spanned<Health>>,
    pub(crate) mounts: Mounts,
    pub(crate) share: Share,
    /// kinfra's shared telemetry stack, which berth does not run.
    pub(crate) otel: Option<Spanned<toml::Table>>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Health {
    pub(crate) endpoint: String,
    pub(crate) port_var: Option<String>,
    pub(crate) service: Option<String>,
    /// In seconds.
    pub(crate) timeout: u32,
}

impl Default for Health {
    fn default() -> Self {
        Self { endpoint: "/".to_owned(), port_var: None, service: None, timeout: 60 }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Mounts {
    /// From the worktree.
    pub(crate) code: Vec<Spanned<MountSpec>>,
    pub(crate) code_targets: Vec<Spanned<String>>,
    /// From the main checkout.
    pub(crate) shared: Vec<Spanned<MountSpec>>,
    pub(crate) shared_targets: Vec<Spanned<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Share {
    pub(crate) volumes: Vec<String>,
    pub(crate) networks: Vec<String>,
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Data {
    /// What is neither copied nor replaced: `volume`, `./folder` or `service:/path`.
    pub(crate) exclude: Vec<String>,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path or a list of paths")]
    enum Paths {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(match Paths::deserialize(deserializer)? {
        Paths::One(path) => vec![path],
        Paths::Many(paths) => paths,
    })
}
