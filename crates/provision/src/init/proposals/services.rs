//! Which services run a project's code, and what they do when they start.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use detect::{Condition, MountKind, Service, Value, clean_path};
use regex::Regex;

use super::language::Language;
use super::sources::{Sources, without_comments};
use super::start_scripts::with_scripts;
use crate::base::pattern::pattern;
use crate::init::survey::Survey;
use crate::processes::plan_processes;

/// The names that projects give the service of their own code.
const APP_NAMES: [&str; 7] = ["web", "app", "api", "backend", "server", "frontend", "django"];

/// The images that run no code of the project, whatever they mount.
static STOCK_IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)postg|pgvector|timescale|mysql|mariadb|mongo|redis|valkey|memcached|rabbitmq|kafka|\
         search|minio|localstack|mail|nginx|caddy|traefik|haproxy|adminer|admin|selenium|clickhouse",
    )
});
static FROM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^\s*FROM\s.*"));
/// Docker's official images of languages are Debian, unless their tag says otherwise.
static WITH_APT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)\bapt(-get)?\s|^\s*FROM\s.*\b(debian|ubuntu|python|node|ruby|php|golang|rust)[:\s]",
    )
});
static WITHOUT_APT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)alpine|distroless|chainguard|\b(apk|dnf|yum|scratch|ubi\d*)\b"));
static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^\s*(?:CMD|ENTRYPOINT)\s.*"));

/// The services that a sandbox starts, less those that a process replaces.
pub(super) struct Services<'a> {
    all: Vec<Runner<'a>>,
    /// The name of the main checkout's folder.
    repository_name: String,
}

/// A service, with what its files say of it. Paths are relative to the checkout.
pub(super) struct Runner<'a> {
    pub(super) service: &'a Service,
    /// Its Dockerfile, without comments.
    pub(super) dockerfile: String,
    /// The context of its build.
    pub(super) context: Option<PathBuf>,
    /// The folders and files that it mounts, each with its path in the container.
    mounts: Vec<(PathBuf, &'a Path)>,
    /// Its command and entrypoint, with the scripts that they name.
    pub(super) start: String,
    /// Whether another service waits for it to end.
    pub(super) is_job: bool,
}

impl<'a> Services<'a> {
    pub(super) fn of(survey: &'a Survey, sources: &Sources) -> Self {
        let project = &survey.project;
        let enabled = project.enabled_services(&survey.config.sandbox().profiles, &[]);
        let plan = plan_processes(&survey.config, project).unwrap_or_default();
        let services = project.services.values().filter(|service| {
            enabled.contains(&service.name) && plan.process_for(&service.name).is_none()
        });
        let name = survey.main().file_name().unwrap_or_default();
        Self {
            all: services.map(|service| Runner::new(service, survey, sources)).collect(),
            repository_name: name.to_string_lossy().to_lowercase(),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Runner<'a>> {
        self.all.iter()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Runner<'a>> {
        self.iter().find(|runner| runner.service.name == name)
    }

    /// The service that publishes this port of the host.
    pub(super) fn publishing(&self, number: u16) -> Option<&'a Service> {
        self.all.iter().map(|runner| runner.service).find(|service| {
            service.ports.iter().flat_map(detect::Port::published_numbers).any(|it| it == number)
        })
    }

    /// The service that is best fit to run a command on the code of `language` in `dir`.
    pub(super) fn running(&self, dir: &Path, language: Language) -> Option<&Runner<'a>> {
        let runners = self.iter().filter(|runner| runner.runs(dir, language));
        runners.min_by_key(|runner| {
            let is_app = APP_NAMES.contains(&runner.service.name.as_str());
            (
                runner.is_job,
                !language.is_in(&runner.start),
                !is_app,
                runner.service.ports.is_empty(),
            )
        })
    }

    /// The service that is most likely the app: one that is built from the checkout, and stays up.
    pub(super) fn app(&self) -> Option<&Runner<'a>> {
        let built = self.iter().filter(|runner| runner.context.is_some() && !runner.is_job);
        built.filter(|runner| !STOCK_IMAGE.is_match(runner.base())).min_by_key(|runner| {
            let rank = APP_NAMES.iter().position(|name| *name == runner.service.name);
            (rank.unwrap_or(APP_NAMES.len()), runner.service.ports.is_empty())
        })
    }

    /// Why the code of `language` in `dir` is not for the host, if a service runs it or may do so.
    pub(super) fn keep_from_host(&self, dir: &Path, language: Language) -> Option<String> {
        if let Some(runner) = self.running(dir, language) {
            return Some(format!("the service `{}` runs this code", runner.service.name));
        }
        // It may be an image that was made from this repository elsewhere.
        let is_release = |runner: &&Runner| {
            let Service { name, image, .. } = runner.service;
            let image = image.as_deref().unwrap_or_default().to_lowercase();
            runner.context.is_none()
                && !runner.mounts.iter().any(|(source, _)| source.extension().is_none())
                && runner.may_run(language)
                && (APP_NAMES.contains(&name.as_str())
                    || image.split(['/', ':']).any(|part| part == self.repository_name))
        };
        let name = &self.iter().find(is_release)?.service.name;
        Some(format!("the image of the service `{name}` may hold this code"))
    }
}

impl<'a> Runner<'a> {
    fn new(service: &'a Service, survey: &Survey, sources: &Sources) -> Self {
        let inside = |path: &Path| Some(path.strip_prefix(&survey.checkout.root).ok()?.to_owned());
        // Of several services with one image, often only one builds it.
        let has_image = |other: &&Service| other.image.is_some() && other.image == service.image;
        let builders =
            [service].into_iter().chain(survey.project.services.values().filter(has_image));
        let builder = builders.into_iter().find(|service| service.build.is_some());
        let build = builder.and_then(|service| service.build.as_ref());

        let dockerfile = match build.and_then(|it| Some((&it.context, it.dockerfile.as_ref()?))) {
            Some((context, file)) => sources.read(&clean_path(&Path::new(context).join(file))),
            None => {
                words(builder.and_then(|it| it.attributes.get("build")?.get("dockerfile_inline")))
            }
        };
        let dockerfile = without_comments(&dockerfile).replace("\\\n", " ");
        let binds = service.mounts.iter().filter(|mount| mount.kind == MountKind::Bind);
        let mounts = binds.filter_map(|mount| {
            Some((inside(mount.source.as_ref()?.as_ref())?, Path::new(&mount.target)))
        });
        let mut waits = survey.project.services.values().flat_map(|other| &other.depends_on);

        let mut runner = Self {
            service,
            context: build.and_then(|build| inside(build.context.as_ref())),
            mounts: mounts.collect(),
            is_job: waits
                .any(|on| on.service == service.name && on.condition == Condition::Completed),
            dockerfile,
            start: String::new(),
        };
        runner.start = runner.read_start(sources);
        runner
    }

    /// Where its container has `dir` mounted.
    pub(super) fn mounted_at(&self, dir: &Path) -> Option<PathBuf> {
        let mounts = self.mounts.iter();
        let places =
            mounts.filter_map(|(source, target)| Some((dir.strip_prefix(source).ok()?, target)));
        let (below, target) = places.min_by_key(|(below, _)| below.iter().count())?;
        Some(clean_path(&target.join(below)))
    }

    /// Whether the code of `language` in `dir` gets into its container, and may run there.
    pub(super) fn runs(&self, dir: &Path, language: Language) -> bool {
        let is_built_in = self.context.as_ref().is_some_and(|context| dir.starts_with(context));
        let mounts_sources = self.mounts.iter().any(|(source, _)| *source == dir.join("src"));
        (is_built_in || mounts_sources || self.mounted_at(dir).is_some()) && self.may_run(language)
    }

    /// Whether it has `language`, or could have it for all that its files say.
    fn may_run(&self, language: Language) -> bool {
        let image = self.service.image.as_deref().unwrap_or_default();
        let text = format!("{image}\n{}\n{}", self.dockerfile, self.start);
        language.is_in(&text)
            || !(STOCK_IMAGE.is_match(self.base())
                || Language::ALL.iter().any(|other| other.is_in(&text)))
    }

    /// The line that names its last stage's base, or else its image.
    fn base(&self) -> &str {
        let image = self.service.image.as_deref().unwrap_or_default();
        FROM.find_iter(&self.dockerfile).last().map_or(image, |line| line.as_str())
    }

    /// Whether its files speak of apt or a system that has it, and of no system that lacks it.
    pub(super) fn has_apt(&self) -> bool {
        WITH_APT.is_match(&self.dockerfile) && !WITHOUT_APT.is_match(&self.dockerfile)
    }

    fn read_start(&self, sources: &Sources) -> String {
        let attributes = &self.service.attributes;
        let has_command = attributes.get("command").is_some();
        let of_image = START.find_iter(&self.dockerfile).map(|line| line.as_str().trim());
        let of_image =
            of_image.filter(|line| !(has_command && line.to_uppercase().starts_with("CMD")));
        let own = ["entrypoint", "command", "post_start"].map(|key| words(attributes.get(key)));
        let lines: Vec<_> = own.into_iter().chain(of_image.map(str::to_owned)).collect();

        let roots = self.context.iter().chain(self.mounts.iter().map(|(source, _)| source));
        with_scripts(lines.join("\n"), &roots.map(PathBuf::as_path).collect(), sources)
    }
}

/// All the text in an attribute, such as a command in either of its forms.
fn words(value: Option<&Value>) -> String {
    let Some(value) = value else { return String::new() };
    let list = value.as_list().into_iter().flatten();
    let inner = list.chain(value.as_map().into_iter().flat_map(|map| map.values()));
    let inner: Vec<_> = inner.map(|value| words(Some(value))).collect();
    value.as_str().map_or_else(|| inner.join(" "), str::to_owned)
}
