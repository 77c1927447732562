//! Which database a project's code would reach, and whether that is the sandbox's own.
//!
//! The settings are read as text, and never run. What cannot be told from them counts as a
//! stranger's database. No value gets into a reason, as it may hold a password.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use detect::dotenv;
use regex::Regex;

use super::services::Runner;
use super::{Facts, node};
use crate::base::pattern::pattern;
use crate::project::variables::APP_ENV_FILES;

/// The port of each kind of server, by a part of its name.
const DEFAULT_PORTS: [(&str, u16); 8] = [
    ("postg", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("trilogy", 3306),
    ("mongo", 27017),
    ("sqlserver", 1433),
    ("redis", 6379),
    ("amqp", 5672),
];
/// Node's drivers, each with the port of this machine that it connects to by default.
const NODE_DRIVERS: [(&str, u16); 9] = [
    ("pg", 5432),
    ("pg-promise", 5432),
    ("postgres", 5432),
    ("mysql", 3306),
    ("mysql2", 3306),
    ("mongodb", 27017),
    ("mongoose", 27017),
    ("redis", 6379),
    ("ioredis", 6379),
];

static URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b((?:postg|mysql|mariadb|trilogy|mongo|sqlserver|redis|amqp)[\w+]*)://",
        r#"(?:[^/\s"']*@)?(\[[0-9a-f:]+\]|[^:/\s"'?;]*)(?::([0-9]+))?"#
    ))
});
static HOST_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(.*(?:DB|DATABASE|POSTGRES|PG|SQL).*)(?:HOST|HOSTNAME|SERVER)$"));
static HOST_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)(?:["']HOST["']|^\s*host)\s*:(.*)"#));
static PORT_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)(?:["']PORT["']|^\s*port)\s*:(?:.*\belse\b)?.*?\b([0-9]{4,5})\b"#)
});
static QUOTED_HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["']([a-z0-9][\w.-]*)["']"#));
static FIXED_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)sqlite3?:////|^file:/|["']NAME["']\s*:\s*["'][/~]|^\s*database:\s*["']?[/~]"#)
});

/// What an app's code says about its database.
pub(super) struct Settings {
    /// The text of its settings for development, without comments.
    pub(super) text: String,
    /// Whether it reads `DATABASE_URL` without naming it.
    pub(super) reads_url: bool,
    /// Whether it reads env files by itself.
    pub(super) reads_env_files: bool,
}

/// A server that a variable or the settings name.
struct Address {
    /// What names it, for a reason.
    named_by: String,
    /// Empty for the local socket.
    host: String,
    port: Option<u16>,
}

/// Code in `dir`, which runs in a service or on the host.
#[derive(Clone, Copy)]
pub(super) struct Client<'a> {
    pub(super) facts: &'a Facts<'a>,
    pub(super) dir: &'a Path,
    pub(super) runner: Option<&'a Runner<'a>>,
}

impl Client<'_> {
    /// Why code with these `settings` might not get a database of the sandbox's own.
    pub(super) fn obstacle(self, settings: &Settings) -> Option<String> {
        let text = &settings.text;
        let is_read = |name: &str| {
            text.contains(name)
                || name == "PGHOST"
                || (settings.reads_url && name == "DATABASE_URL")
        };
        let mut variables = self.variables(settings.reads_env_files);
        variables.retain(|name, _| is_read(name) || name.ends_with("PORT"));
        let mut exported = self.exported();
        exported.retain(|name, _| is_read(name));

        let is_set = |line: &&str| variables.keys().any(|name| line.contains(name));
        let defaults = text.lines().filter(|line| !is_set(line)).collect::<Vec<_>>().join("\n");
        let port = PORT_SETTING.captures(&defaults).and_then(|found| found[1].parse().ok());
        let port = port.or_else(|| default_port(text));
        let mut addresses = addresses_in_variables(&variables, port);
        let has_variable = !addresses.is_empty();
        // A variable beats the settings, but one that names another machine is a second database.
        let is_remote =
            |address: &Address| address.host.contains('.') && !is_loopback(&address.host);
        let in_settings = addresses_in_settings(&defaults, port).into_iter();
        addresses.extend(in_settings.filter(|address| !has_variable || is_remote(address)));

        let is_named = !addresses.is_empty();
        addresses.extend(addresses_in_variables(&exported, port));
        if let Some(reason) = addresses.iter().find_map(|address| self.refuse(address)) {
            return Some(reason);
        }
        if is_named {
            return None;
        }

        let mut values = variables.values().chain(exported.values());
        if !text.contains("sqlite") || values.clone().any(|value| default_port(value).is_some()) {
            return Some("its settings do not show that its database is the sandbox's".to_owned());
        }
        let is_outside = FIXED_FILE.is_match(text) || values.any(|it| FIXED_FILE.is_match(it));
        if is_outside && self.runner.is_none() {
            return Some("its database is a file outside the worktree".to_owned());
        }
        let is_database = |file: &&Path| {
            file.extension().is_some_and(|ending| ending.to_string_lossy().starts_with("sqlite"))
                && file.file_name().is_some_and(|name| text.contains(&*name.to_string_lossy()))
        };
        let tracked = self.facts.sources.below(self.dir).find(is_database)?;
        Some(format!("it would change {}, which git tracks", tracked.display()))
    }

    /// Why a server or a worker would not keep to the sandbox's databases and queues, as far as
    /// its variables tell, or else the URLs in its `code`, or else its drivers.
    pub(super) fn obstacle_to_serving(self, code: &str) -> Option<String> {
        let mut variables = self.variables(true);
        variables.extend(self.exported());
        variables.retain(|name, _| !["PROD", "STAGING", "TEST"].iter().any(|it| name.contains(it)));
        let mut addresses = addresses_in_variables(&variables, None);
        if addresses.is_empty() {
            addresses.extend(urls_in(code, "its code").filter(|url| !url.host.contains('$')));
        }
        if addresses.is_empty() {
            addresses = self.defaults_of_drivers();
        }
        addresses.iter().find_map(|address| self.refuse(address))
    }

    /// Where its packages connect when nothing says otherwise. An app that has SQLite too is taken
    /// to use that.
    fn defaults_of_drivers(self) -> Vec<Address> {
        let packages = node::dependencies(self.facts.sources, self.dir);
        if packages.iter().any(|name| name.contains("sqlite")) {
            return Vec::new();
        }
        let drivers = NODE_DRIVERS.iter().filter(|(name, _)| packages.iter().any(|it| it == name));
        let address = |(name, port): &(&str, u16)| Address {
            named_by: format!("the package `{name}`"),
            host: "localhost".to_owned(),
            port: Some(*port),
        };
        drivers.map(address).collect()
    }

    /// Why `address` is no service of the sandbox, if it is not.
    fn refuse(self, address: &Address) -> Option<String> {
        let Address { named_by, host, port } = address;
        let services = &self.facts.services;
        let is_service = services.iter().any(|runner| {
            let service = runner.service;
            let aliases = service.networks.values().flat_map(|network| &network.aliases);
            let mut names = aliases.chain(&service.container_name).chain(&service.hostname);
            service.name == *host || names.any(|name| name == host)
        });
        let is_published = match port {
            Some(port) => services.publishing(*port).is_some(),
            None => DEFAULT_PORTS.iter().any(|(_, port)| services.publishing(*port).is_some()),
        };

        match (self.runner, port) {
            (Some(_), _) if is_service => None,
            (None, _) if is_loopback(host) && is_published => None,
            (None, Some(port)) if is_loopback(host) => Some(format!(
                "{named_by} leads to localhost:{port}, which all branches would share: add a \
                 Compose service that publishes that port"
            )),
            (None, _) if is_service => {
                Some(format!("{named_by} names a host that only containers find"))
            }
            _ => Some(format!("{named_by} leads to a database that is not the sandbox's")),
        }
    }

    /// The variables that the project gives the code.
    fn variables(self, reads_env_files: bool) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        let mut folders: Vec<_> = self.dir.ancestors().filter(|_| reads_env_files).collect();
        folders.reverse();
        for file in folders.iter().flat_map(|dir| APP_ENV_FILES.map(|name| dir.join(name))) {
            let text = self.facts.sources.read(&file);
            let entries = dotenv::parse(&text, |name| variables.get(name).cloned());
            variables.extend(entries.into_iter().flatten().map(|entry| (entry.key, entry.value)));
        }

        match self.runner {
            Some(runner) => {
                let own = runner.service.environment.iter();
                variables
                    .extend(own.filter_map(|(name, it)| Some((name.clone(), it.value.clone()?))));
            }
            None => {
                for (name, template) in &self.facts.survey.config.sandbox().env {
                    variables.insert(name.clone(), template.get_ref().text().to_owned());
                }
            }
        }
        variables.retain(|_, value| !value.is_empty());
        variables
    }

    /// The variables of this shell. They can lead code on the host astray, but prove nothing of
    /// the next shell.
    fn exported(self) -> BTreeMap<String, String> {
        let pairs = self.facts.env.pairs().filter(|(_, value)| !value.is_empty());
        let replaced = &self.facts.survey.config.sandbox().env;
        let pairs =
            pairs.filter(|(name, _)| self.runner.is_none() && !replaced.contains_key(*name));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

fn addresses_in_variables(variables: &BTreeMap<String, String>, port: Option<u16>) -> Vec<Address> {
    let mut addresses = Vec::new();
    for (name, value) in variables {
        if let Some(found) = HOST_VARIABLE.captures(name) {
            let own_port = variables.get(&format!("{}PORT", &found[1]));
            let port = own_port.and_then(|port| port.parse().ok()).or(port);
            addresses.push(Address { named_by: name.clone(), host: value.clone(), port });
        }
        addresses.extend(urls_in(value, name));
    }
    addresses
}

fn addresses_in_settings(text: &str, port: Option<u16>) -> Vec<Address> {
    let named_by = "a setting";
    let hosts = HOST_SETTING.captures_iter(text).filter_map(|found| {
        let value = found[1].split(" #").next()?.trim();
        // In code that reads a variable, the last string is its default.
        let quoted = QUOTED_HOST.captures_iter(value).last().map(|host| host[1].to_owned());
        let is_bare = value.chars().all(|c| c.is_ascii_lowercase() || "0123456789._-".contains(c));
        quoted.or_else(|| (is_bare && !value.is_empty()).then(|| value.to_owned()))
    });
    let hosts = hosts.map(|host| Address { named_by: named_by.to_owned(), host, port });
    // The settings have their caches and queues too, which a migration leaves alone.
    let urls = urls_in(text, named_by).filter(|url| ![Some(6379), Some(5672)].contains(&url.port));
    hosts.chain(urls).collect()
}

fn urls_in<'a>(text: &'a str, named_by: &'a str) -> impl Iterator<Item = Address> + 'a {
    URL.captures_iter(text).map(|url| {
        let port = url.get(3).and_then(|port| port.as_str().parse().ok());
        let port = port.or_else(|| default_port(&url[1]));
        Address { named_by: named_by.to_owned(), host: url[2].to_owned(), port }
    })
}

fn default_port(text: &str) -> Option<u16> {
    DEFAULT_PORTS.iter().find(|(kind, _)| text.contains(kind)).map(|(_, port)| *port)
}

fn is_loopback(host: &str) -> bool {
    ["localhost", "127.0.0.1", "0.0.0.0", "[::1]", "::1"].contains(&host)
}
