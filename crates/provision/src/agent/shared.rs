//! The default container: one for the whole installation, with nothing of the host in it.

use std::path::Path;

use runtime::Labels;
use runtime::agent::{DefaultContainer, NetworkMode, Settings};

use super::image::image_name;
use super::proxy::ProxySettings;
use super::proxy_log::ProxyLog;
use super::{Agent, AgentOptions, Container};
use crate::base::names::InstallationId;
use crate::config::Config;
use crate::config::agent::Network;
use crate::model::{Problem, Result};
use crate::project::secrets::Secrets;
use crate::relay::relay_image_for;
use crate::state::{Host, Registry};

/// The label that the default container's objects have in place of a sandbox's label.
const SHARED_LABEL: &str = "berth.shared";
/// How the names of the default container and of its relay's image begin.
const NAME_PREFIX: &str = "berth-default-";

/// Prepares the shared container, in which each session has a scratch folder that the others cannot
/// read. Relative paths in references to secrets start from `dir`.
pub(crate) fn default_agent(host: &Host, dir: &Path, options: &AgentOptions) -> Result<Agent> {
    let config = Config::first_in([host.home()])?;
    refuse_host_access(&config, host.home())?;
    let table = config.agent();
    let network = options.network.or(table.network()).unwrap_or(Network::None);
    let mode = match network {
        Network::None | Network::Allow => NetworkMode::None,
        Network::Open => NetworkMode::Open(None),
        Network::Stack => {
            let problem = Problem::new("the default container belongs to no stack");
            return Err(problem.hint("its network is `none`, `allow` or `open`").invalid());
        }
    };
    let env = constant_variables(&config)?;

    // An update, so that the registry and its id are created if there is none yet.
    let installation = Registry::update(host.home(), |registry| Ok(registry.installation.clone()))?;
    let settings = Settings::new(image_name(table, options), labels(&installation));
    let mut settings = settings.limits(table.limits()).network(mode);
    let name = format!("{NAME_PREFIX}{installation}");
    let mut proxy = None;
    if network == Network::Allow {
        let relay =
            relay_image_for(host, &name, labels(&installation)).map_err(Problem::refused)?;
        settings = settings.proxy_relay(relay);
        let none = Secrets::default();
        let log = ProxyLog::in_folder(host.home(), none.redactor());
        proxy = Some(ProxySettings::new(&config, &none, &name, log)?);
    }
    let shared = DefaultContainer::new(name, settings);
    Ok(Agent {
        host: host.clone(),
        container: Container::Shared(Box::new(shared)),
        git: None,
        network,
        proxy,
        config: config.into(),
        env,
        workdir: None,
        secrets_root: dir.to_owned(),
    })
}

/// Removes the shared container, with every session's folder and whatever runs in it.
pub(crate) async fn remove_default_agent(host: &Host) -> Result<()> {
    let Some(registry) = Registry::read(host.home())? else { return Ok(()) };
    let labels = labels(&registry.installation);
    let engine = host.engine().await?;
    engine.remove(&labels).await?;
    Ok(engine.remove_tags(&labels, NAME_PREFIX).await?)
}

/// Fails if `[agent]` has a setting that would bring something of the host into the container.
fn refuse_host_access(config: &Config, home: &Path) -> Result<()> {
    let table = config.agent();
    if table.build.is_none()
        && table.devcontainer.is_none()
        && table.like.is_none()
        && table.mounts.is_empty()
        && table.plugins.is_empty()
        && table.secrets.is_empty()
        && table.credentials.is_empty()
    {
        return Ok(());
    }
    let message = "the default container takes no `build`, `devcontainer`, `like`, `mounts`, \
                   `plugins`, `secrets` or `credentials`";
    let file = config.path.as_deref().unwrap_or(home).display();
    Err(Problem::new(message).hint(format!("remove them from {file}")).invalid())
}

/// The variables of `[agent.env]`. Fails if one has a placeholder, which only a sandbox can fill.
fn constant_variables(config: &Config) -> Result<Secrets> {
    let mut env = Secrets::default();
    for (name, template) in &config.agent().env {
        let Some(value) = template.get_ref().constant() else {
            return Err(config.problem(template, "there is no sandbox to fill this in").invalid());
        };
        env.insert(name, value);
    }
    Ok(env)
}

fn labels(installation: &InstallationId) -> Labels {
    installation.labels().with(SHARED_LABEL, "agent")
}
