//! The dev servers of Django and Rails, and those that a `package.json` names.

use std::path::Path;

use super::candidate::{Candidate, folder_name};
use super::database::Client;
use super::frameworks::Framework;
use super::language::Language;
use super::node_server::{NodeServer, UNKNOWN_PORT, UsualPort, entry_code};
use super::packages::Manager;
use super::sources::{Sources, folder_of, without_comments};
use super::{Facts, migrations, node};
use crate::base::quote::shell_path;

/// The scripts that start a dev server, in order of preference.
const SCRIPTS: [&str; 5] = ["dev", "start:dev", "devstart", "serve", "start"];

/// A process for each dev server.
pub(super) fn processes(facts: &Facts) -> Vec<Candidate> {
    let mut servers = Vec::new();
    for app in &facts.apps {
        let (run, port) = match app.framework {
            Framework::Django => {
                (format!("{} manage.py runserver $PORT", facts.python(&app.dir)), 8000)
            }
            Framework::Rails => ("bin/rails server -p $PORT".to_owned(), 3000),
            Framework::Prisma => continue,
        };
        let server = Candidate::process(name_for(&app.dir), &app.file, run);
        servers.push(serving(
            facts,
            Candidate { port: Some(port), ..server },
            &app.dir,
            app.language(),
        ));
    }

    for manifest in facts.sources.named("package.json") {
        let dir = folder_of(manifest);
        // A `dev` script further up starts the members of its workspace.
        let is_started_above = facts.packages_for(dir, Language::Node).is_some_and(|packages| {
            packages.dir != dir
                && node::manifest(facts.sources, &packages.dir)["scripts"]["dev"].is_string()
        });
        if let Some(mut server) = node_server(facts, manifest).filter(|_| !is_started_above) {
            if servers.iter().any(|other| other.name == server.name) {
                server.name += "-assets";
            }
            servers.push(server);
        }
    }
    servers
}

/// Adds to `process` what it takes to keep the code of `language` in `dir` running on the host.
pub(super) fn serving(
    facts: &Facts,
    process: Candidate,
    dir: &Path,
    language: Language,
) -> Candidate {
    let mut process = facts.on_host(process, dir, language);
    for app in facts.apps.iter().filter(|app| app.dir == dir && app.language() == language) {
        process = process.unless(migrations::database_obstacle(facts, app, None));
    }
    let code =
        if language == Language::Node { entry_code(facts.sources, dir) } else { String::new() };
    process.unless(Client { facts, dir, runner: None }.obstacle_to_serving(&code))
}

fn node_server(facts: &Facts, file: &Path) -> Option<Candidate> {
    let dir = folder_of(file);
    let packages = facts.packages_for(dir, Language::Node);
    let manager = packages.map_or(Manager::Npm, |packages| packages.manager);
    let (run, port) =
        script_server(facts.sources, dir, manager).or_else(|| main_server(facts.sources, dir))?;
    let is_stray = packages.is_some_and(|packages| {
        packages.dir != dir && !packages.members(facts.sources).iter().any(|member| member == dir)
    });

    let process = Candidate::process(name_for(dir), file, run);
    let process = Candidate { port: port.ok(), ..process };
    let process = serving(facts, process, dir, Language::Node)
        .unless(is_stray.then(|| "no lock file says how to install its packages".to_owned()))
        .unless(port.err().map(str::to_owned));
    Some(process)
}

/// The line that starts the server in the scripts of `dir`, and its port.
fn script_server(sources: &Sources, dir: &Path, manager: Manager) -> Option<(String, UsualPort)> {
    let manifest = node::manifest(sources, dir);
    let name = SCRIPTS.into_iter().find(|name| manifest["scripts"][name].is_string())?;
    match NodeServer::of(sources, dir, name) {
        Some(server) => Some((node::run_script(manager, name, server.arguments), server.port)),
        // Scripts with the other names are as often something else.
        None => (name == "dev").then(|| (node::run_script(manager, name, ""), Err(UNKNOWN_PORT))),
    }
}

/// The line that runs `server.js`, as `npm start` does with no script, or else the package's
/// `main`, and its port. `None` unless that is a server.
fn main_server(sources: &Sources, dir: &Path) -> Option<(String, UsualPort)> {
    let manifest = node::manifest(sources, dir);
    let files = ["server.js", manifest["main"].as_str().unwrap_or("index.js")].map(Path::new);
    // A library's other files may listen too.
    let listens = |file: &&Path| {
        let path = detect::clean_path(&dir.join(file));
        sources.is_tracked(&path) && without_comments(&sources.read(&path)).contains(".listen(")
    };
    let run = format!("node {}", shell_path(files.into_iter().find(listens)?));
    let server = NodeServer::of_command(sources, dir, &run)?;
    Some((run, server.port))
}

fn name_for(dir: &Path) -> String {
    folder_name(dir).filter(|name| name != "src").unwrap_or_else(|| "web".to_owned())
}
