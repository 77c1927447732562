//! The apps that would refuse the host names of `berth serve`, and the setting that each lacks.

use std::sync::LazyLock;

use regex::Regex;

use super::frameworks::{App, Framework};
use super::sources::{Sources, without_comments};
use crate::base::pattern::pattern;
use crate::model::Problem;

const RAILS_SETTINGS: &str = "config/environments/development.rb";

/// The check is switched off, or has a pattern for `localhost`. A string allows only one label.
static RAILS_ALLOWS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"config\.hosts(\.clear|\s*=\s*(nil|\[\])|.*/.*(localhost|\.[*+]/))"));
static RAILS_BEFORE_6: LazyLock<Regex> = LazyLock::new(|| pattern(r" railties \([2-5]\."));
static DJANGO_HOSTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*ALLOWED_HOSTS[^=\n]*=\s*(\[\s*\])?"));
static DJANGO_ALLOWS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"ALLOWED_HOSTS[^\]]*["', ](\.localhost|\*)["', ]"#));

/// A warning for each of `apps` that needs a setting. `config` is the text of `infra.toml`.
pub(super) fn warnings(sources: &Sources, apps: &[App], config: &str) -> Vec<Problem> {
    // It hands the app its name.
    if without_comments(config).contains("{host.") {
        return Vec::new();
    }
    let warning = |app: &App| match app.framework {
        Framework::Rails => for_rails(sources, app),
        Framework::Django => for_django(sources, app),
        Framework::Prisma => None,
    };
    apps.iter().filter_map(warning).collect()
}

fn for_rails(sources: &Sources, app: &App) -> Option<Problem> {
    let read = |name: &str| without_comments(&sources.read(&app.dir.join(name)));
    let settings = read("config/application.rb") + &read(RAILS_SETTINGS);
    if RAILS_ALLOWS.is_match(&settings) || RAILS_BEFORE_6.is_match(&read("Gemfile.lock")) {
        return None;
    }
    let file = app.dir.join(RAILS_SETTINGS);
    let hint =
        format!(r"if you use it, add to {}: config.hosts << /.+\.localhost/", file.display());
    Some(Problem::new("Rails blocks the host names of `berth serve`").hint(hint))
}

fn for_django(sources: &Sources, app: &App) -> Option<Problem> {
    let settings = app.settings(sources, None).text;
    // An empty list stands for every name under `.localhost`, but not to Channels' origin check.
    let has_channels = settings.contains("ASGI_APPLICATION");
    let has_list = DJANGO_HOSTS.captures_iter(&settings).any(|found| found.get(1).is_none());
    ((has_list || has_channels) && !DJANGO_ALLOWS.is_match(&settings)).then(|| {
        Problem::new("Django's ALLOWED_HOSTS may refuse the host names of `berth serve`")
            .hint(r#"if you use it, add ".localhost" to that list"#)
    })
}
