//! The processes of a `Procfile.dev`, or else of a `Procfile`.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::Facts;
use super::candidate::{Candidate, name_in};
use super::dev_servers::serving;
use super::language::Language;
use super::node_server::{NodeServer, UNKNOWN_PORT, called_script, last_command, port_in_command};
use super::sources::folder_of;
use crate::base::pattern::pattern;

/// The port that Foreman and Heroku give `web`.
const FOREMAN_PORT: u16 = 5000;

static LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^([A-Za-z0-9][A-Za-z0-9_-]{0,19})[ \t]*:[ \t]*(\S.*)$"));
static LISTENS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{?PORT\b|\b(vite|serve|server|runserver|flower)\b"));
/// The servers that listen on `PORT` unasked. A script of the project is taken to do so too.
static READS_PORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\$\{?PORT\b|\b(gunicorn|puma|rails s(erver)?|node|npm|pnpm|yarn)\b")
});

/// The dev `servers` with the processes of each Procfile. `Procfile.dev` takes the place of its
/// folder's servers, and those take the place of `web` in a `Procfile`, which is for production.
pub(super) fn merge(facts: &Facts, mut servers: Vec<Candidate>) -> Vec<Candidate> {
    let sources = facts.sources;
    for file in sources.named("Procfile.dev") {
        servers.retain(|server| server.dir != folder_of(file));
        servers.extend(processes(facts, file));
    }
    for file in sources.named("Procfile") {
        let dir = folder_of(file);
        if sources.is_tracked(&file.with_extension("dev")) {
            continue;
        }
        let has_server = servers.iter().any(|server| server.dir == dir && server.port.is_some());
        let mut processes = processes(facts, file);
        processes.retain(|process| !has_server || process.name != name_in(dir, "web"));
        servers.retain(|server| processes.iter().all(|process| process.name != server.name));
        servers.extend(processes);
    }
    servers
}

fn processes(facts: &Facts, file: &Path) -> Vec<Candidate> {
    let text = facts.sources.read(file);
    let lines = LINE.captures_iter(&text).map(|line| line.extract::<2>().1);
    // These run once, when the app is deployed.
    let lasting = lines.filter(|[name, _]| !["release", "postdeploy", "console"].contains(name));
    lasting.map(|[name, command]| process(facts, file, name, command.trim())).collect()
}

fn process(facts: &Facts, file: &Path, name: &str, command: &str) -> Candidate {
    let dir = folder_of(file);
    let script = called_script(command).and_then(|name| NodeServer::of(facts.sources, dir, name));
    let fixed = port_in_command(command);
    let usual = if command.contains("rails") { 3000 } else { FOREMAN_PORT };
    let given = (name == "web" && READS_PORT.is_match(command)).then_some(usual);
    let port = fixed.or(script.and_then(|server| server.port.ok())).or(given);
    let is_unclear = port.is_none() && (name == "web" || LISTENS.is_match(command));

    let run = match fixed {
        Some(port) => command.replace(&port.to_string(), "$PORT"),
        None => command.to_owned(),
    };
    let mut process = Candidate { port, ..Candidate::process(name_in(dir, name), file, run) };
    let has_packages = |language: &Language| facts.packages_for(dir, *language).is_some();
    let spoken = Language::ALL.into_iter().find(|language| language.is_in(command));
    let language = spoken.or_else(|| Language::ALL.into_iter().rfind(has_packages));

    let packages = language.and_then(|language| facts.packages_for(dir, language));
    if let Some(packages) = packages.filter(|_| language == Some(Language::Python)) {
        let programs = packages.python_programs_from(dir);
        process.run = format!(". {programs}/activate && {}", process.run);
    }
    let program = last_command(command).first().copied().unwrap_or_default();
    let is_there = facts.sources.is_tracked(&detect::clean_path(&dir.join(program)))
        || facts.env.find_program(program).is_some()
        || (language == Some(Language::Python)
            && packages
                .is_some_and(|it| program == "python" || it.mentions(facts.sources, program)));

    let process = match language {
        Some(language) => serving(facts, process, dir, language),
        None => facts.in_any_language(process, dir),
    };
    process
        .unless((!is_there).then(|| format!("{program} is not installed")))
        .unless(is_unclear.then(|| UNKNOWN_PORT.to_owned()))
}
