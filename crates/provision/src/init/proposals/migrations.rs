//! The step that applies an app's migrations: in the service that runs its code, or on the host.

use std::sync::LazyLock;

use regex::Regex;

use super::Facts;
use super::candidate::{Candidate, input_in, name_in};
use super::database::Client;
use super::frameworks::{App, Framework};
use super::packages::Manager;
use super::services::Runner;
use super::sources::folder_of;
use super::{devcontainer, node};
use crate::base::pattern::pattern;

const SETTINGS_MODULE: &str = "DJANGO_SETTINGS_MODULE";

static MIGRATES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bmigrate\b|db:(prepare|setup|reset|schema:load)|\bdb push\b"));
static INSTALLS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)^\s*RUN\s.*(pip3?.* install|uv sync|(poetry|pipenv|npm|bundle|bun).install|npm ci|\byarn\b|\bbundle\b)",
    )
});
static COPIES_ALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^\s*(COPY|ADD)\s(.*\s)?\./?\s"));
static EXPORTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*(export\s+\w*(DATABASE|DB_|SECRET)|(\.|source)\s)"));

/// The steps of each app.
pub(super) fn steps(facts: &Facts) -> Vec<Candidate> {
    let mut steps = Vec::new();
    for app in &facts.apps {
        let runner = facts.services.running(&app.dir, app.language());
        if app.framework == Framework::Prisma && runner.is_none() {
            steps.push(prisma_client(facts, app));
        }
        let Some(step) = migration(facts, app, runner) else { continue };
        let is_in_service = runner.is_some() && step.obstacle.is_none();
        let twin = if is_in_service { twin_on_host(facts, app, &step) } else { None };
        steps.push(step);
        steps.extend(twin);
    }
    steps
}

/// The step that takes the place of `in_service` for a user who moves the app to the host. It is
/// left out, as the packages and the server are.
fn twin_on_host(facts: &Facts, app: &App, in_service: &Candidate) -> Option<Candidate> {
    let name = &in_service.name;
    let mut reason = format!("the step `{name}` does this in a service; keep one of the two");
    if let Some(obstacle) = database_obstacle(facts, app, None) {
        reason += &format!(". On the host, {obstacle}");
    }
    let step = migration(facts, app, None)?;
    Some(Candidate { name: format!("{name}-host"), obstacle: Some(reason), ..step })
}

/// Why `app` might not get a database of the sandbox's own, in `runner` or else on the host.
pub(super) fn database_obstacle(
    facts: &Facts,
    app: &App,
    runner: Option<&Runner>,
) -> Option<String> {
    let module = settings_module(facts, runner);
    let client = Client { facts, dir: &app.dir, runner };
    let missing = facts.only_sample_of(&app.dir.join("config/database.yml"));
    missing.or_else(|| client.obstacle(&app.settings(facts.sources, module)))
}

/// The module of settings that Django is told to use, in `runner` or else on the host.
fn settings_module<'a>(facts: &'a Facts, runner: Option<&'a Runner>) -> Option<&'a str> {
    match runner {
        Some(runner) => runner.service.environment.get(SETTINGS_MODULE)?.value.as_deref(),
        None => facts.env.get(SETTINGS_MODULE),
    }
}

/// The pattern for a Django app's settings, and for the files beside them that they may import.
fn settings_input(facts: &Facts, app: &App, runner: Option<&Runner>) -> String {
    match app.django_settings_file(facts.sources, settings_module(facts, runner)) {
        Some(file) if file.ends_with("settings.py") => input_in(folder_of(&file), "*settings*.py"),
        Some(file) => input_in(folder_of(&file), "*.py"),
        None => input_in(&app.dir, "**/*settings*"),
    }
}

fn migration(facts: &Facts, app: &App, runner: Option<&Runner>) -> Option<Candidate> {
    let has = |path: &str| facts.sources.below(&app.dir.join(path)).next().is_some();
    let globs = match app.framework {
        Framework::Django => vec!["**/migrations/*.py"],
        Framework::Rails => ["db/migrate/", "db/schema.rb", "db/structure.sql", "db/seeds.rb"]
            .into_iter()
            .filter(|path| has(path))
            .collect(),
        Framework::Prisma => {
            Vec::from_iter(has("prisma/migrations").then_some("prisma/migrations/"))
        }
    };
    let mut inputs: Vec<_> = globs.iter().map(|glob| input_in(&app.dir, glob)).collect();
    if inputs.is_empty() {
        return None;
    }
    // Django's packages bring migrations of their own, and its settings say which of them apply.
    if app.framework == Framework::Django {
        inputs.push(settings_input(facts, app, runner));
        let packages = facts.packages_for(&app.dir, app.language());
        inputs
            .extend(packages.into_iter().flat_map(|packages| packages.lock_inputs(facts.sources)));
    }

    let step =
        Candidate::step(name_in(&app.dir, "migrate"), &app.file, command(facts, app, runner));
    let step = Candidate { inputs, ..step }.unless(already_run(facts, app));
    let step = match runner {
        Some(runner) => in_service(step, app, runner),
        None => facts.on_host(step, &app.dir, app.language()),
    };
    Some(step.unless(database_obstacle(facts, app, runner)))
}

fn command(facts: &Facts, app: &App, runner: Option<&Runner>) -> String {
    let manager = facts.packages_for(&app.dir, app.language()).map(|packages| packages.manager);
    match (app.framework, runner) {
        (Framework::Django, Some(runner)) => {
            let wrappers = ["uv run ", "poetry run ", "pipenv run "];
            let wrapper = wrappers.into_iter().find(|wrapper| runner.start.contains(wrapper));
            let python = if runner.start.contains("python3") { "python3" } else { "python" };
            format!("{}{python} manage.py migrate --noinput", wrapper.unwrap_or_default())
        }
        (Framework::Django, None) => {
            format!("{} manage.py migrate --noinput", facts.python(&app.dir))
        }
        (Framework::Rails, _) => "bin/rails db:prepare".to_owned(),
        (Framework::Prisma, _) => {
            let manager = manager.filter(|_| runner.is_none()).unwrap_or(Manager::Npm);
            format!("{} prisma migrate deploy", node::exec_prefix(manager))
        }
    }
}

/// Says what applies the migrations of `app` already, if anything does.
fn already_run(facts: &Facts, app: &App) -> Option<String> {
    let services = &facts.services;
    let has_namesake = |runner: &&Runner| runner.service.name.contains("migrat");
    let migrates = |runner: &&Runner| {
        MIGRATES.is_match(&runner.start) && runner.runs(&app.dir, app.language())
    };
    if let Some(runner) = services.iter().find(|it| migrates(it) || has_namesake(it)) {
        return Some(format!("the service `{}` migrates when it starts", runner.service.name));
    }
    let step = devcontainer::step(facts).filter(|step| step.obstacle.is_none())?;
    MIGRATES.is_match(&step.run).then(|| format!("the step `{}` migrates", step.name))
}

fn in_service(step: Candidate, app: &App, runner: &Runner) -> Candidate {
    let name = &runner.service.name;
    let mounted = runner.mounted_at(&app.dir);
    // An image for production lacks Prisma's program, which is a package for development.
    let is_working_folder = app.framework != Framework::Prisma
        && runner.context.as_ref() == Some(&app.dir)
        && COPIES_ALL.is_match(&runner.dockerfile);

    let obstacle = if runner.is_job {
        Some(format!("the service `{name}`, which has this code, does not keep running"))
    } else if mounted.is_none() && !is_working_folder {
        Some(format!("it is not clear where the service `{name}` has this code and its tools"))
    } else if !INSTALLS.is_match(&runner.dockerfile) {
        Some(format!("the image of the service `{name}` may lack the packages"))
    } else if EXPORTS.is_match(&runner.start) {
        Some(format!("the service `{name}` sets variables as it starts, which a step would lack"))
    } else {
        None
    };
    let step = Candidate { service: Some(name.clone()), ..step };
    step.in_folder(&mounted.unwrap_or_default()).unless(obstacle)
}

/// The step that writes Prisma's client, which a new schema outdates and a new install removes.
fn prisma_client(facts: &Facts, app: &App) -> Candidate {
    let packages = facts.packages_for(&app.dir, app.language());
    let prefix = node::exec_prefix(packages.map_or(Manager::Npm, |packages| packages.manager));
    let mut inputs = vec![input_in(&app.dir, "prisma/**/*.prisma")];
    inputs.extend(packages.into_iter().flat_map(|packages| packages.inputs(facts.sources)));

    let name = name_in(&app.dir, "prisma-client");
    let step = Candidate::step(name, &app.file, format!("{prefix} prisma generate"));
    facts.on_host(Candidate { inputs, ..step }, &app.dir, app.language())
}
