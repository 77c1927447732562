//! `init --agent`: the settings and the Dockerfile for a well-known coding agent.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::document;
use super::draft::Draft;
use super::proposals::{AppService, app_service};
use super::survey::Survey;
use crate::agent::{DEFAULT_IMAGE, devcontainer_image};
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::config::Config;
use crate::config::agent::Network;
use crate::model::{Problem, Result};
use crate::state::{Host, checkout_at};

const BUILD_FOLDER: &str = ".berth/agent";
const DEVCONTAINERS: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];

/// A coding agent that berth can set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodingAgent {
    /// Anthropic's Claude Code.
    Claude,
    /// OpenAI's Codex CLI.
    Codex,
}

/// What one agent needs.
struct Needs {
    install: &'static str,
    preset: &'static str,
    /// The variables in which it takes a key, and the host that gets that.
    keys: &'static [&'static str],
    host: &'static str,
}

impl CodingAgent {
    /// The command that starts it in `berth run`.
    pub fn command(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            // Its own sandbox cannot start inside a container.
            Self::Codex => "codex --sandbox danger-full-access",
        }
    }

    fn needs(self) -> Needs {
        match self {
            Self::Claude => Needs {
                install: include_str!("claude.Dockerfile"),
                preset: "@anthropic",
                keys: &["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"],
                host: "api.anthropic.com",
            },
            Self::Codex => Needs {
                install: include_str!("codex.Dockerfile"),
                preset: "@openai",
                keys: &["OPENAI_API_KEY"],
                host: "api.openai.com",
            },
        }
    }
}

/// The files that set an agent up, which have not been written yet.
#[derive(Debug)]
pub struct AgentDraft {
    settings: Draft,
    dockerfile: PathBuf,
    /// `None` if there is a Dockerfile already.
    instructions: Option<String>,
    /// What is added to the settings, as a file of its own.
    additions: String,
    warnings: Vec<Problem>,
}

impl AgentDraft {
    /// The files that writing it changes.
    pub fn paths(&self) -> Vec<&Path> {
        let settings = self.settings.is_change().then(|| self.settings.path());
        let dockerfile = self.instructions.as_ref().map(|_| self.dockerfile.as_path());
        settings.into_iter().chain(dockerfile).collect()
    }

    /// What is left for the user to do.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// The agent's settings, without the rest of the file, and then the Dockerfile.
    pub fn preview(&self) -> String {
        format!("{}\n{}", self.additions, self.instructions.as_deref().unwrap_or_default())
    }

    /// Writes the files.
    ///
    /// # Errors
    ///
    /// If `infra.toml` has changed since the draft was made, or a file cannot be written.
    pub fn write(&self) -> Result<()> {
        if let (Some(text), Some(folder)) = (&self.instructions, self.dockerfile.parent()) {
            fs::create_dir_all(folder).on("create", folder)?;
            disk::write(&self.dockerfile, text.as_bytes(), Permissions::from_mode(0o644))?;
        }
        self.settings.write()
    }
}

/// Drafts the set-up of `agent` for the checkout that `dir` is in. What its files have stays.
pub(crate) fn draft_agent(host: &Host, dir: &Path, agent: CodingAgent) -> Result<AgentDraft> {
    let checkout = checkout_at(host, dir)?;
    let config = Config::of(&checkout)?;
    let (root, table, needs) = (&checkout.root, config.agent(), agent.needs());

    let has_base = table.names_an_image() || table.like.is_some();
    let is_usable = |file: &&str| !has_base && devcontainer_image(root, file.as_ref()).is_ok();
    let devcontainer = DEVCONTAINERS.into_iter().find(is_usable);
    let mut base = devcontainer.map(|file| ("devcontainer", file));

    // Without the app's packages and variables, its tests fail, or pass against SQLite.
    let mut warnings = Vec::new();
    let survey = Survey::in_repository(host, dir).ok().filter(|_| !has_base);
    let app = survey.and_then(|survey| app_service(host.env(), &survey));
    match &app {
        Some(app) if base.is_none() && app.has_apt => base = Some(("like", &app.name)),
        Some(AppService { name, .. }) => {
            let problem = Problem::new(format!("the agent lacks the variables of `{name}`"));
            let hint = format!("add `like = {name:?}` under [agent]; its base image needs apt");
            warnings.push(problem.hint(hint));
        }
        None => {}
    }
    let edit =
        |text: &str| document::edit(text, |document| add_settings(document, &config, &needs, base));

    let folder = table.build.as_ref().map_or(BUILD_FOLDER.as_ref(), |it| it.get_ref().as_path());
    let dockerfile = root.join(host.env().expand_home(folder)).join("Dockerfile");
    let instructions = disk::is_absent(&dockerfile).then(|| {
        let base = table.image.as_deref().unwrap_or(DEFAULT_IMAGE);
        include_str!("base.Dockerfile").replace("{install}", needs.install).replace("{base}", base)
    });

    let program = agent.command().split(' ').next().unwrap_or_default();
    if disk::read_text(&dockerfile)?.is_some_and(|text| !text.contains(program)) {
        let problem = Problem::new(format!("{} is left as it is", dockerfile.display()));
        warnings.push(problem.hint(format!("to install {program}, add:\n{}", needs.install)));
    }
    if let Some(network) = table.network.as_ref().filter(|it| *it.get_ref() < Network::Allow) {
        let problem = config.problem(network, format!("{program} cannot reach its model"));
        warnings.push(problem.hint("write `network = \"allow\"`, and run this command again"));
    }
    let settings = Draft::edited(root, &config, edit)?;
    Ok(AgentDraft { settings, dockerfile, instructions, additions: edit("")?, warnings })
}

/// Adds what `config` lacks to its document, and the setting `base`, which gives the Dockerfile its
/// first image. `None` if the document has something else for a table.
fn add_settings(
    document: &mut DocumentMut,
    config: &Config,
    needs: &Needs,
    base: Option<(&str, &str)>,
) -> Option<()> {
    let old = config.agent();
    let agent = table_at(document, &["agent"])?;
    // The Dockerfile starts from it.
    agent.remove("image");
    if let Some((key, value)) = base {
        agent.insert(key, toml_edit::value(value));
    }
    agent.entry("build").or_insert(toml_edit::value(BUILD_FOLDER));
    agent.entry("git").or_insert(toml_edit::value("commit"));
    if !old.allow.iter().any(|entry| entry.get_ref() == needs.preset) {
        let allow = agent.entry("allow").or_insert(toml_edit::value(Array::new()));
        allow.as_array_mut()?.push(needs.preset);
    }

    let takes_credentials = old.network().is_none_or(|network| network == Network::Allow);
    for &key in needs.keys {
        let is_given =
            old.env.contains_key(key) || old.secrets.iter().any(|it| it.get_ref() == key);
        if is_given || !takes_credentials || old.credentials.contains_key(key) {
            continue;
        }
        let hosts = Value::from_iter([needs.host]);
        let credential = InlineTable::from_iter([("secret", key.into()), ("hosts", hosts)]);
        table_at(document, &["agent", "credentials"])?.insert(key, toml_edit::value(credential));
        let secrets = table_at(document, &["sandbox", "secrets"])?;
        secrets.entry(key).or_insert(toml_edit::value(format!("${key}?")));
    }
    Some(())
}

/// The table at `path`, in whichever form the file has it, or a new one.
fn table_at<'a>(document: &'a mut DocumentMut, path: &[&str]) -> Option<&'a mut dyn TableLike> {
    let mut item = document.as_item_mut();
    for key in path {
        let mut table = Table::new();
        table.set_implicit(true);
        let new = if item.is_inline_table() {
            toml_edit::value(InlineTable::new())
        } else {
            Item::Table(table)
        };
        item = item.as_table_like_mut()?.entry(key).or_insert(new);
    }
    item.as_table_like_mut()
}
