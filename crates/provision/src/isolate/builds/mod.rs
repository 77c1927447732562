//! Plans a service's `build`. A tag in it that another service builds becomes the sandbox's tag,
//! and a path into the main checkout becomes the worktree's.

mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use detect::{FileSource, Service, Value};

use super::addresses::Reader;
use super::document::Node;
use super::sharing::{Refusal, ShareKey};
use super::tags::Tags;
use super::{Plan, PlanInput, attributes, main_checkout};
use crate::base::digest::digest;
use crate::base::disk;
use crate::base::labels::INSTALLATION_LABEL;
use crate::model::Problem;
use crate::project::build::{Build, Dockerfile, RewrittenFile, ignore_file_beside};

/// Follows the references to paths and images in one service's `build`.
struct BuildPlanner<'a> {
    input: &'a PlanInput<'a>,
    service: &'a Service,
    /// The `build` as the project gives it.
    written: &'a detect::Build,
    tags: &'a Tags<'a>,
}

/// Adds a service's `build` to the override, and returns what goes into its image. A service that
/// is not built has none.
pub(super) fn isolate(
    input: &PlanInput,
    service: &Service,
    tags: &Tags,
    plan: &mut Plan,
) -> Option<Build> {
    let written = service.build.as_ref()?;
    let planner = BuildPlanner { input, service, written, tags };

    // A label of the sandbox's own would cost every new sandbox a build step that no cache has.
    if let Some(installation) = input.labels.get(INSTALLATION_LABEL) {
        plan.set(service, &["build", "labels", INSTALLATION_LABEL], installation);
    }
    if !written.tags.is_empty() {
        plan.set(service, &["build", "tags"], Node::Reset);
    }

    let context = planner.follow_path(&["context"], &written.context, plan);
    let dockerfile_path = planner.follow_dockerfile_path(context.as_deref(), plan);
    let dockerfile = planner.read_dockerfile(dockerfile_path.as_deref(), plan);
    let generated_path = planner.rewrite_dockerfile(&dockerfile, dockerfile_path.as_deref(), plan);

    let mut bases = planner.follow_image_contexts(plan);
    bases.extend(planner.follow_args(plan));
    let in_dockerfile =
        dockerfile.images.iter().filter_map(|image| planner.base_in_dockerfile(&image.name));
    bases.extend(in_dockerfile.map(|base| base.name.clone()));
    // No registry has the sandbox's tags.
    if !bases.is_empty() && planner.setting("pull").and_then(Value::as_bool) == Some(true) {
        plan.set(service, &["build", "pull"], Node::Bool(false));
    }

    let named_contexts = planner.follow_folder_contexts(plan);
    let base_images = planner.base_images(&dockerfile, &bases);
    let is_repeatable = !dockerfile.images.is_empty()
        && !dockerfile.downloads
        && base_images
            .iter()
            .all(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "._/:@-".contains(c)))
        && settings::are_repeatable(service, bases.is_empty());
    let settings = settings::text(service, &planner.args(), |tag| planner.base(tag));
    let mut build = Build {
        tag: tags.own(service),
        main_tag: planner.main_tag(),
        settings_without_ports: digest(settings::with_original_ports(&settings, input.ports)),
        settings: digest(settings + &planner.secret_flag().unwrap_or_default()),
        is_repeatable,
        context,
        named_contexts,
        dockerfile,
        dockerfile_path,
        generated_path,
        bases,
        context_services: planner.context_services().map(str::to_owned).collect(),
        base_images,
        mounts: Vec::new(),
        rewritten_files: BTreeMap::new(),
        is_always_built: attributes::is_always_built(service),
    };
    build.rewritten_files = planner.rewritten_files(&build);
    Some(build)
}

impl BuildPlanner<'_> {
    /// One key of the `build`.
    fn setting(&self, key: &str) -> Option<&Value> {
        self.service.attributes.get("build")?.get(key)
    }

    /// The tag that plain Compose gives the service's image in the main checkout.
    fn main_tag(&self) -> Option<String> {
        let name = &self.service.name;
        let image = self.input.main?.services.get(name)?.image.clone();
        Some(image.unwrap_or_else(|| format!("{}-{name}", self.input.main_name()).to_lowercase()))
    }

    /// The engine's names of the images that the build is made from: those of the services in
    /// `bases`, and the others that `dockerfile` or an additional context names.
    fn base_images(&self, dockerfile: &Dockerfile, bases: &BTreeSet<String>) -> Vec<String> {
        let contexts = &self.written.additional_contexts;
        let named = dockerfile.images.iter().map(|image| image.name.as_str());
        let named = named.filter(|name| *name != "scratch" && !contexts.contains_key(*name));
        let in_contexts = contexts.values().filter_map(|it| it.strip_prefix("docker-image://"));
        let others = named.chain(in_contexts).filter(|name| self.base(name).is_none());

        let built = bases.iter().filter_map(|base| self.input.project.services.get(base));
        built.map(|base| self.tags.own(base)).chain(others.map(str::to_owned)).collect()
    }

    /// The services that the additional contexts name.
    fn context_services(&self) -> impl Iterator<Item = &str> {
        self.written.additional_contexts.values().filter_map(|it| it.strip_prefix("service:"))
    }

    /// The versions of each file that was rewritten for the host, and that `build` copies.
    fn rewritten_files(&self, build: &Build) -> BTreeMap<PathBuf, RewrittenFile> {
        let Self { input, service, .. } = *self;
        let mut files = BTreeMap::new();
        for file in input.edited_files.iter().map(|file| &file.pristine) {
            let path = input.checkout.root.join(&file.relative);
            if build.copies(&path) {
                let reader = Reader::container(input.project, service);
                let own = input.addresses.in_file(file, &reader, Some(service)).text;
                files.insert(path, RewrittenFile { original: file.text.clone(), own });
            }
        }
        files
    }

    /// The path that the setting at `key` is to have: the worktree's in place of the main
    /// checkout's. It is `None` if `written` is remote, an image or a service.
    fn follow_path(&self, key: &[&str], written: &str, plan: &mut Plan) -> Option<PathBuf> {
        let path = Some(PathBuf::from(written)).filter(|path| path.is_absolute())?;
        if let Some(own) = main_checkout::counterpart(self.input, &path) {
            plan.set(self.service, &[&["build"], key].concat(), &*own.to_string_lossy());
            return Some(own);
        }
        if main_checkout::is_below(self.input, &path) {
            let refusal = Refusal {
                description: format!("builds from {written}, which holds the main checkout's code"),
                at: Some(self.written.at.clone()),
                key: ShareKey::Paths,
                entry: written.to_owned(),
            };
            plan.refuse(self.input, self.service, refusal);
        }
        Some(path)
    }

    /// The Dockerfile's path, if the build has a local one.
    fn follow_dockerfile_path(&self, context: Option<&Path>, plan: &mut Plan) -> Option<PathBuf> {
        let path = context?.join(self.written.dockerfile.as_ref()?);
        self.follow_path(&["dockerfile"], &path.to_string_lossy(), plan)
    }

    /// The additional contexts that are local folders, by name.
    fn follow_folder_contexts(&self, plan: &mut Plan) -> BTreeMap<String, PathBuf> {
        let mut folders = BTreeMap::new();
        for (name, source) in &self.written.additional_contexts {
            if let Some(folder) = self.follow_path(&["additional_contexts", name], source, plan) {
                folders.insert(name.clone(), folder);
            }
        }
        folders
    }

    /// The build arguments that have a value.
    fn args(&self) -> BTreeMap<String, String> {
        let args = self.written.args.iter();
        args.filter_map(|(name, arg)| Some((name.clone(), arg.value.clone()?))).collect()
    }

    /// The other service that builds `tag`. A build that starts from its own tag, as in
    /// `FROM nginx` with `image: nginx`, means the image that was there before.
    fn base(&self, tag: &str) -> Option<&Service> {
        self.tags.builder(tag).filter(|base| self.tags.own(base) != self.tags.own(self.service))
    }

    /// The service that an image's name in the Dockerfile leads to. An additional context of that
    /// name hides the tag.
    fn base_in_dockerfile(&self, name: &str) -> Option<&Service> {
        if self.written.additional_contexts.contains_key(name) {
            return None;
        }
        self.base(name)
    }

    /// Parses the Dockerfile. One that cannot be parsed is a problem only if it seems to name a tag
    /// that another service builds.
    fn read_dockerfile(&self, path: Option<&Path>, plan: &mut Plan) -> Dockerfile {
        let inline = self.setting("dockerfile_inline").and_then(Value::as_str).map(str::to_owned);
        let Some(text) = inline.or_else(|| text_of(path?)) else { return Dockerfile::default() };
        let target = self.setting("target").and_then(Value::as_str);
        let error = match Dockerfile::parse(&text, &self.args(), target) {
            Ok(dockerfile) => return dockerfile,
            Err(error) => error,
        };

        let mut words = text.split(|c: char| c.is_whitespace() || "=,\"".contains(c));
        let tag = words.find(|word| self.base_in_dockerfile(word).is_some());
        if let Some(tag) = tag
            && self.input.is_enabled(self.service)
        {
            let message = format!(
                "the Dockerfile of {} names {tag}, which another service builds, and cannot be \
                 given this sandbox's build of it: {error}",
                self.service.name
            );
            let problem = Problem::new(message).at(&self.written.at);
            plan.problems.push(problem.hint("mend that line of the Dockerfile"));
        }
        Dockerfile::unparsed(text)
    }

    /// Has Compose build a copy of the Dockerfile with the sandbox's tags, flag and labels, if it
    /// needs any, and returns the copy's path. Unlike an additional context, that works with every
    /// builder.
    fn rewrite_dockerfile(
        &self,
        dockerfile: &Dockerfile,
        path: Option<&Path>,
        plan: &mut Plan,
    ) -> Option<PathBuf> {
        let renamed = |name: &str| {
            Some(self.tags.own(self.base_in_dockerfile(name)?)).filter(|own| own != name)
        };
        let text = dockerfile
            .rewritten(renamed, self.secret_flag().as_deref(), |value| self.argument_label(value));
        if text == dockerfile.text {
            return None;
        }

        let name = format!("{}.Dockerfile", self.service.name);
        if let Some(rules) = path.and_then(|path| text_of(&ignore_file_beside(path))) {
            plan.add_file(self.input, &format!("{name}.dockerignore"), rules);
        }
        let generated = plan.add_file(self.input, &name, text);
        plan.set(self.service, &["build", "dockerfile"], &*generated.to_string_lossy());
        if self.setting("dockerfile_inline").is_some() {
            plan.set(self.service, &["build", "dockerfile_inline"], Node::Reset);
        }
        Some(generated)
    }

    /// A line that keeps the steps after an `ARG` from the cache of a build with another `value`.
    /// Podman reuses an `ENV` whatever the arguments in it are.
    fn argument_label(&self, value: &str) -> Option<String> {
        self.input.is_podman.then(|| format!("LABEL berth.argument={:.12}", digest(value)))
    }

    /// A flag of no effect that keeps a `RUN` from another sandbox's cache, if one of the build's
    /// secrets has this sandbox's ports. BuildKit does not look at what a secret holds.
    fn secret_flag(&self) -> Option<String> {
        let Self { input, .. } = *self;
        let grants = self.setting("secrets").and_then(Value::as_list).unwrap_or_default();
        let keys = grants.iter().filter_map(|grant| grant.get("source").unwrap_or(grant).as_str());
        let mut texts = keys.filter_map(|key| match &input.project.secrets.get(key)?.source {
            FileSource::File(path) => text_of(path),
            FileSource::Environment(name) => {
                let mut values = input.as_read.iter().filter_map(|project| project.value(name));
                values.next_back().map(str::to_owned)
            }
            _ => None,
        });
        if texts.all(|text| settings::with_original_ports(&text, input.ports) == text) {
            return None;
        }
        let ports = digest(format!("{:?}", input.ports));
        Some(format!("--mount=type=tmpfs,target=/run/berth-{ports:.12}"))
    }

    /// Gives the sandbox's tags to the additional contexts that name built images. Returns the
    /// services that the contexts lead to.
    fn follow_image_contexts(&self, plan: &mut Plan) -> BTreeSet<String> {
        let mut bases: BTreeSet<_> = self.context_services().map(str::to_owned).collect();
        for (name, context) in &self.written.additional_contexts {
            if let Some(tag) = context.strip_prefix("docker-image://")
                && let Some(base) = self.base(tag)
            {
                let own = format!("docker-image://{}", self.tags.own(base));
                plan.set(self.service, &["build", "additional_contexts", name], own);
                bases.insert(base.name.clone());
            }
        }
        bases
    }

    /// Gives the sandbox's tags to the arguments that name built images. Returns the services that
    /// those lead to.
    ///
    /// A remote Dockerfile cannot be read, so an argument's name has to tell whether it is used as
    /// in `FROM ${BASE_IMAGE}`. Under another name, a value that equals a tag is taken for chance.
    fn follow_args(&self, plan: &mut Plan) -> BTreeSet<String> {
        let mut bases = BTreeSet::new();
        for (name, value) in self.args() {
            if names_an_image(&name)
                && let Some(base) = self.base(&value)
            {
                plan.set(self.service, &["build", "args", &name], self.tags.own(base));
                bases.insert(base.name.clone());
            }
        }
        bases
    }
}

/// Whether an argument's name says that its value is an image.
fn names_an_image(name: &str) -> bool {
    ["IMAGE", "BASE", "FROM"].iter().any(|word| name.contains(word))
}

/// A file's text, if it can be read. If Compose needs one that cannot, it says so itself.
fn text_of(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    disk::read_text(path).ok().flatten()
}
