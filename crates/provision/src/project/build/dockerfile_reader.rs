//! Following a Dockerfile's stages, to learn which images and files reach its target.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use detect::clean_path;
use parse_dockerfile::{Flag, FromInstruction, Instruction, RunInstruction, Source};
use regex::Regex;

use super::dockerfile::{Copy, Dockerfile, ImageUse, Variables};
use crate::base::pattern::pattern;
use crate::model::Result;

/// A git command that reads the repository that it is run in.
static READS_REPOSITORY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bgit\b.*\b(?:branch|describe|log|rev-list|rev-parse|show|tag)\b"));

/// What stands for the value of a variable that the Dockerfile does not set.
const UNKNOWN: &str = "\0";

/// What is known of one stage, from its `FROM` up to the instruction last read.
#[derive(Clone, Default)]
struct Stage {
    name: Option<String>,
    variables: Variables,
    workdir: PathBuf,
    /// Its own copies, and those of the stages that it starts from or takes files from.
    copies: Vec<Copy>,
    runs_git: bool,
}

/// Follows a Dockerfile's instructions in order, and collects its images and copies.
pub(super) struct DockerfileReader<'a> {
    text: &'a str,
    /// The build's arguments.
    args: &'a Variables,
    /// The arguments that are declared before the first `FROM`.
    globals: Variables,
    finished: Vec<Stage>,
    /// The stage that is being read.
    stage: Stage,
    images: Vec<ImageUse>,
    has_unknown_source: bool,
    secret_runs: Vec<usize>,
    declared_args: Vec<(String, usize)>,
    downloads: bool,
}

impl Stage {
    fn is_named(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}

impl<'a> DockerfileReader<'a> {
    /// Reads `text` up to the stage `target`, or to its end.
    pub(super) fn read_dockerfile(
        text: &'a str,
        args: &'a Variables,
        target: Option<&str>,
    ) -> Result<Dockerfile, parse_dockerfile::Error> {
        let parsed = parse_dockerfile::parse(text)?;
        let mut reader = Self {
            text,
            args,
            globals: Variables::new(),
            finished: Vec::new(),
            stage: Stage::default(),
            images: Vec::new(),
            has_unknown_source: false,
            secret_runs: Vec::new(),
            declared_args: Vec::new(),
            downloads: false,
        };

        for arg in parsed.global_args() {
            reader.declare_args(&arg.arguments.value);
        }
        reader.globals = reader.stage.variables.clone();

        for stage in parsed.stages() {
            reader.begin_stage(stage.from);
            for instruction in stage.instructions {
                reader.read(instruction);
            }
            if target.is_some_and(|target| reader.stage.is_named(target)) {
                break;
            }
            reader.finished.push(reader.stage.clone());
        }

        let Stage { copies, runs_git, .. } = reader.stage;
        let Self { images, has_unknown_source, secret_runs, declared_args, downloads, .. } = reader;
        Ok(Dockerfile {
            text: text.to_owned(),
            images,
            copies,
            runs_git,
            has_unknown_source,
            secret_runs,
            declared_args,
            downloads,
        })
    }

    fn begin_stage(&mut self, from: &FromInstruction) {
        let base = expand(&from.image.value, &self.globals);
        self.stage = match self.finished.iter().rfind(|stage| stage.is_named(&base)) {
            Some(parent) => parent.clone(),
            None => {
                self.images.push(ImageUse::new(base, from.image.span.clone()));
                Stage::default()
            }
        };
        self.stage.name = from.as_.as_ref().map(|(_, name)| name.value.to_string());
    }

    fn read(&mut self, instruction: &Instruction) {
        match instruction {
            Instruction::Add(add) => self.copy(&add.options, &add.src, &add.dest.value),
            Instruction::Arg(arg) => {
                let values = self.declare_args(&arg.arguments.value).into_iter();
                self.declared_args.extend(values.map(|value| (value, arg.arguments.span.end)));
            }
            Instruction::Copy(copy) => self.copy(&copy.options, &copy.src, &copy.dest.value),
            Instruction::Env(env) => self.set_env(&env.arguments.value),
            Instruction::Onbuild(trigger) => self.read(&trigger.instruction),
            Instruction::Run(run) => self.run(run),
            Instruction::Workdir(dir) => self.stage.workdir = self.image_path(&dir.arguments.value),
            _ => {}
        }
    }

    /// Reads `ARG A B=default`, and returns the values. The build's argument beats the default,
    /// which beats a global one.
    fn declare_args(&mut self, arguments: &str) -> Vec<String> {
        let mut values = Vec::new();
        for word in shlex::split(arguments).unwrap_or_default() {
            let (name, default) = match word.split_once('=') {
                Some((name, default)) => (name, Some(expand(default, &self.stage.variables))),
                None => (word.as_str(), None),
            };
            let value = self.args.get(name).cloned().or(default);
            if let Some(value) = value.or_else(|| self.globals.get(name).cloned()) {
                values.push(value.clone());
                self.stage.variables.insert(name.to_owned(), value);
            }
        }
        values
    }

    /// Reads `ENV A=1 B=2`, or the older `ENV A 1`.
    fn set_env(&mut self, arguments: &str) {
        let words = shlex::split(arguments).unwrap_or_default();
        let pairs = match &words[..] {
            [name, value] if !name.contains('=') => vec![(name.as_str(), value.as_str())],
            _ => words.iter().filter_map(|word| word.split_once('=')).collect(),
        };
        for (name, value) in pairs {
            let value = expand(value, &self.stage.variables);
            self.stage.variables.insert(name.to_owned(), value);
        }
    }

    /// Reads a `COPY` or an `ADD`.
    fn copy(&mut self, flags: &[Flag], sources: &[Source], destination: &str) {
        let flag = flags.iter().find(|flag| flag.name.value == "from");
        let from = flag.and_then(|flag| flag.value.as_ref()).map(|value| {
            ImageUse::new(expand(&value.value, &self.stage.variables), value.span.clone())
        });
        let paths = sources.iter().filter_map(|source| match source {
            Source::Path(path) => Some(&*path.value),
            _ => None,
        });
        let (remote, local): (Vec<_>, Vec<_>) = paths.partition(|path| {
            let path = expand(path, &self.stage.variables);
            path.contains("://") || path.starts_with("git@")
        });
        self.downloads |= !remote.is_empty();
        self.add_copies(from, &local, destination, true);
    }

    /// Reads a `RUN`, which can see every file that has been copied so far.
    fn run(&mut self, run: &RunInstruction) {
        let mounts = run.options.iter().filter(|flag| flag.name.value == "mount");
        for mount in mounts.filter_map(|flag| flag.value.as_ref()) {
            self.mount(&mount.value, &mount.span);
            let at = run.run.span.end;
            if mount.value.contains("type=secret") && !self.secret_runs.contains(&at) {
                self.secret_runs.push(at);
            }
        }

        let end = match &run.arguments {
            parse_dockerfile::Command::Exec(words) => words.span.end,
            parse_dockerfile::Command::Shell(line) => line.span.end,
            _ => run.run.span.end,
        };
        let end = run.here_docs.last().map_or(end, |script| script.span.end);
        let command = self.text.get(run.run.span.end..end).unwrap_or_default();
        self.stage.runs_git |= READS_REPOSITORY.is_match(command);
        let command = match &run.arguments {
            parse_dockerfile::Command::Exec(words) => {
                words.value.iter().map(|word| &*word.value).collect::<Vec<_>>().join(" ")
            }
            parse_dockerfile::Command::Shell(line) => {
                self.text.get(line.span.start..end).unwrap_or(command).to_owned()
            }
            _ => command.to_owned(),
        };
        for copy in &mut self.stage.copies {
            copy.later_runs.push(command.clone());
        }
    }

    /// Reads the value of a `--mount`, which is at `span` in the text.
    fn mount(&mut self, value: &str, span: &Range<usize>) {
        let field = |keys: &[&str]| {
            let mut pairs = value.split(',').filter_map(|field| field.split_once('='));
            pairs.find(|(key, _)| keys.contains(key)).map(|(_, value)| value)
        };
        let from = field(&["from"]).and_then(|name| {
            let (before, after) = value.split_once(&format!("from={name}"))?;
            Some(ImageUse {
                name: expand(name, &self.stage.variables),
                span: span.clone(),
                prefix: format!("{before}from="),
                suffix: after.to_owned(),
            })
        });

        if from.is_some() || field(&["type"]).is_none_or(|kind| kind == "bind") {
            let source = field(&["source", "src"]).unwrap_or(".");
            let target = field(&["target", "dst", "destination"]).unwrap_or(".");
            self.add_copies(from, &[source], target, false);
        }
    }

    /// Notes that the stage takes `sources` from the context, or from a stage or an image.
    /// `is_final` says whether they stay in the stage, which mounted files do not.
    fn add_copies(
        &mut self,
        from: Option<ImageUse>,
        sources: &[&str],
        destination: &str,
        is_final: bool,
    ) {
        if let Some(other) = from.as_ref().and_then(|from| self.stage_called(&from.name)).cloned() {
            let known: BTreeSet<_> = self.stage.copies.iter().map(identity).collect();
            let indirect = other.copies.into_iter().map(|copy| Copy { is_final: false, ..copy });
            self.stage.copies.extend(indirect.filter(|copy| !known.contains(&identity(copy))));
            self.stage.runs_git |= other.runs_git;
            return;
        }

        for source in sources {
            self.has_unknown_source |=
                from.is_none() && has_unknown_variable(source, &self.stage.variables);
            let source = Path::new("/").join(expand(source, &self.stage.variables));
            self.stage.copies.push(Copy {
                from: from.as_ref().map(|from| from.name.clone()),
                source: clean_path(&source).iter().skip(1).collect(),
                destination: self.image_path(destination),
                is_final,
                later_runs: Vec::new(),
            });
        }
        self.images.extend(from);
    }

    /// An earlier stage, by its name or number.
    fn stage_called(&self, name: &str) -> Option<&Stage> {
        match name.parse::<usize>() {
            Ok(number) => self.finished.get(number),
            Err(_) => self.finished.iter().rfind(|stage| stage.is_named(name)),
        }
    }

    /// Resolves a path in the image. If it has a variable of the base image, only the part after
    /// that is known, and the result is relative.
    fn image_path(&self, path: &str) -> PathBuf {
        let lookup = |name: &str| self.stage.variables.get(name).cloned().or(Some(UNKNOWN.into()));
        let path = detect::interpolate(path.trim_matches(['"', '\'']), lookup).unwrap_or_default();
        match path.rsplit_once(UNKNOWN) {
            Some((_, rest)) => Path::new(rest).iter().skip(1).collect(),
            None => clean_path(&self.stage.workdir.join(path)),
        }
    }
}

/// The fields that tell one copy from another.
fn identity(copy: &Copy) -> (Option<String>, PathBuf, PathBuf, bool) {
    (copy.from.clone(), copy.source.clone(), copy.destination.clone(), copy.is_final)
}

/// `word` without its quotes, and with its variables substituted. Those that the builder sets for
/// the platform, such as `TARGETARCH`, become a pattern that matches any value.
fn expand(word: &str, variables: &Variables) -> String {
    let word = word.replace(['"', '\''], "");
    detect::interpolate(&word, |name| value_of(name, variables)).unwrap_or(word)
}

/// Whether `word` has a variable that the base image may set, or syntax that [`expand`] lacks.
fn has_unknown_variable(word: &str, variables: &Variables) -> bool {
    let lookup = |name: &str| value_of(name, variables).or(Some(UNKNOWN.into()));
    detect::interpolate(word, lookup).map_or(true, |text| text.contains(UNKNOWN))
}

fn value_of(name: &str, variables: &Variables) -> Option<String> {
    let part = name.strip_prefix("TARGET").or(name.strip_prefix("BUILD"));
    let is_platform =
        part.is_some_and(|part| ["ARCH", "OS", "PLATFORM", "VARIANT"].contains(&part));
    variables.get(name).cloned().or(is_platform.then(|| "*".into()))
}
