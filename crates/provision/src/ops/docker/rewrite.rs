//! Puts the sandbox's names in a command's arguments, and refuses those of other stacks' objects.

use std::ffi::OsString;

use super::filters;
use super::owner::{Owner, refusal};
use super::stacks::{Stacks, plain_name};
use super::verbs::{Role, Verb};
use crate::base::args::{Arg, leading_flags, read_args};
use crate::model::Result;
use crate::state::ObjectKind::{self, Container, Image, Network, Volume};

/// The arguments to run a command with.
#[derive(Debug, Default)]
pub(super) struct Rewritten {
    pub(super) words: Vec<OsString>,
    /// The sandbox's volumes that the command would create.
    pub(super) missing_volumes: Vec<String>,
    /// The sandbox's network that the command would create. Only Compose gives it its subnet, so the
    /// command is not run.
    pub(super) network_left_to_compose: Option<String>,
}

/// One rewrite in progress.
struct Rewriter<'a> {
    stacks: &'a Stacks,
    args: &'a [Arg],
    result: Rewritten,
    /// The flags to put before the others.
    added: Vec<String>,
}

/// Rewrites the `words` that follow `verb`.
pub(super) fn rewrite(stacks: &Stacks, verb: &Verb, words: &[OsString]) -> Result<Rewritten> {
    let mut args = read_args(words, verb.flags);
    if verb.runs_a_program {
        args.truncate(leading_flags(words, verb.flags).0.len() + 1);
    }
    let result = Rewritten { words: words.to_vec(), ..Rewritten::default() };
    if args.iter().any(|arg| arg.is("--help")) {
        return Ok(result);
    }

    let mut rewriter = Rewriter { stacks, args: &args, result, added: Vec::new() };
    let mut operands = verb.operands.iter().chain(verb.operands.last().into_iter().cycle());
    for arg in &args {
        let role = match arg.flag {
            None => operands.next(),
            Some(_) => verb.options.iter().find(|(flags, _)| arg.is(flags)).map(|(_, role)| role),
        };
        if let (Some(role), Some(value)) = (role, &arg.value) {
            let new = rewriter.value(*role, value)?;
            rewriter.replace(arg, &new);
        }
    }
    if !verb.prunes.is_empty() {
        rewriter.prune(verb.prunes)?;
    }
    if verb.bakes {
        rewriter.bake()?;
    }

    let Rewriter { mut result, added, .. } = rewriter;
    result.words.splice(..0, added.into_iter().map(OsString::from));
    Ok(result)
}

impl Rewriter<'_> {
    fn replace(&mut self, arg: &Arg, new: &str) {
        // A word that stays keeps its bytes, even if they are not UTF-8.
        if arg.value.as_deref() != Some(new) {
            arg.replace_value(&mut self.result.words, new);
        }
    }

    /// The values of the flags in `list`.
    fn values_of(&self, list: &str) -> Vec<&str> {
        self.args.iter().filter(|arg| arg.is(list)).filter_map(|arg| arg.value.as_deref()).collect()
    }

    /// What to pass in place of `value`.
    fn value(&mut self, role: Role, value: &str) -> Result<String> {
        let (head, tail) = value.split_at(value.find(':').unwrap_or(value.len()));
        Ok(match role {
            Role::Read(kind) => self.read(kind, value),
            Role::Change(kind) => self.change(kind, value)?,
            Role::Join(kind) => self.join(kind, value)?,
            Role::Create(kind) => self.create(kind, value),
            Role::Name(kind) => self.new_name(kind, value)?,
            Role::Filter(kind) => self.filter(kind, value),
            Role::Inspect => self.inspect(value),
            Role::BuildTag => self.build_tag(value)?,
            Role::Published if self.stacks.is_original(Image, value) => {
                return Err(refusal(format!("the image {value} is the main stack's")));
            }
            Role::CopySource if is_in_container(value) => self.read(Container, head) + tail,
            Role::CopyTarget if is_in_container(value) => self.change(Container, head)? + tail,
            Role::Link if tail.is_empty() && self.stacks.is_original(Container, value) => {
                format!("{}:{value}", self.read(Container, value))
            }
            Role::Link | Role::VolumesFrom => self.join(Container, head)? + tail,
            Role::ShortMount if !tail.is_empty() => self.join(Volume, head)? + tail,
            Role::LongMount => self.fields(value, &["source", "src"], Volume)?,
            Role::NetworkMode | Role::Namespace if head == "container" && !tail.is_empty() => {
                format!("container:{}", self.join(Container, &tail[1..])?)
            }
            Role::NetworkMode if value.contains('=') => self.fields(value, &["name"], Network)?,
            Role::NetworkMode => self.join(Network, value)?,
            Role::Port => self.port(value),
            _ => value.to_owned(),
        })
    }

    fn read(&self, kind: ObjectKind, name: &str) -> String {
        self.stacks.own_name(kind, name).unwrap_or_else(|| name.to_owned())
    }

    fn change(&self, kind: ObjectKind, name: &str) -> Result<String> {
        if let Some(own) = self.stacks.own_name(kind, name) {
            return Ok(own);
        }
        for object in self.stacks.find(kind, name) {
            self.stacks.owner(object).allow_change(&format!("the {kind} {}", object.name))?;
        }
        Ok(name.to_owned())
    }

    fn join(&mut self, kind: ObjectKind, name: &str) -> Result<String> {
        let found = self.stacks.find(kind, name);
        if found.iter().any(|object| self.stacks.names.is_shared(kind, &object.name)) {
            return Ok(name.to_owned());
        }
        let name = self.change(kind, name)?;
        Ok(if kind == Volume { self.create(kind, &name) } else { name })
    }

    fn create(&mut self, kind: ObjectKind, name: &str) -> String {
        let Some(own) = self.stacks.own_name(kind, name) else { return name.to_owned() };
        if kind == Network {
            self.result.network_left_to_compose = Some(own.clone());
        } else if self.stacks.find(kind, &own).is_empty() {
            self.result.missing_volumes.push(own.clone());
        }
        own
    }

    /// Refuses a name that another stack uses. The sandbox's is no substitute, as the object would
    /// lack the labels by which it is found and removed.
    fn new_name(&self, kind: ObjectKind, name: &str) -> Result<String> {
        let plain = plain_name(kind, name);
        let what = format!("the {kind} name {name}");
        if self.stacks.is_original(kind, name) || self.stacks.names.is_shared(kind, &plain) {
            Owner::Main.allow_change(&what)?;
        }
        for object in self.stacks.objects(kind).filter(|object| object.name == plain) {
            self.stacks.owner(object).allow_change(&what)?;
        }
        Ok(name.to_owned())
    }

    fn build_tag(&mut self, tag: &str) -> Result<String> {
        let Some(own) = self.stacks.own_name(Image, tag) else { return self.new_name(Image, tag) };
        let labels = self.stacks.labels.iter();
        self.added.extend(labels.map(|(key, value)| format!("--label={key}={value}")));
        Ok(own)
    }

    /// One name can be both a container's and an image's. The kinds are in the order of `docker`.
    fn inspect(&self, name: &str) -> String {
        let wanted = self.values_of("--type").pop();
        let mut kinds = [Container, Image, Network, Volume]
            .into_iter()
            .filter(|kind| wanted.is_none_or(|wanted| wanted == kind.to_string()));
        kinds.find_map(|kind| self.stacks.own_name(kind, name)).unwrap_or_else(|| name.to_owned())
    }

    /// Rewrites `KEY=VALUE,…`, in which the values of `keys` name objects that are joined.
    fn fields(&mut self, list: &str, keys: &[&str], kind: ObjectKind) -> Result<String> {
        let mut fields = Vec::new();
        for field in list.split(',') {
            fields.push(match field.split_once('=') {
                Some((key, name)) if keys.contains(&key.to_lowercase().as_str()) => {
                    format!("{key}={}", self.join(kind, name)?)
                }
                _ => field.to_owned(),
            });
        }
        Ok(fields.join(","))
    }

    /// Publishes on the sandbox's port, to which the original one leads.
    fn port(&self, mapping: &str) -> String {
        let mut parts: Vec<_> = mapping.rsplitn(3, ':').map(str::to_owned).collect();
        if let Some(host_port) = parts.get_mut(1)
            && let Some(own) = host_port.parse().ok().and_then(|port| self.stacks.ports.get(port))
        {
            *host_port = own.to_string();
        }
        parts.reverse();
        parts.join(":")
    }

    fn filter(&mut self, kind: ObjectKind, filter: &str) -> String {
        let all = self.values_of("-f --filter");
        let implied = filters::implied_by(self.stacks, filter, &all);
        self.added.extend(implied.map(|implied| format!("--filter={implied}")));
        filters::rewrite(self.stacks, kind, filter)
    }

    /// Allows a prune only if its labels keep it away from other stacks.
    fn prune(&mut self, kinds: &[ObjectKind]) -> Result<()> {
        // Without `--all` it takes only images that have neither a tag nor a container.
        if kinds == [Image] && !self.args.iter().any(|arg| arg.is("-a --all")) {
            return Ok(());
        }

        let mut labels = Vec::new();
        for arg in self.args.iter().filter(|arg| arg.is("--filter")) {
            let filter =
                filters::rewrite(self.stacks, Container, arg.value.as_deref().unwrap_or(""));
            self.replace(arg, &filter);
            labels.extend(filter.strip_prefix("label=").map(str::to_owned));
            // Podman prunes each volume that meets any one kind of filter.
            if kinds.contains(&ObjectKind::Volume) && !filter.starts_with("label=") {
                return Err(refusal(format!("`{filter}` could select any stack's volumes")));
            }
        }
        if labels.is_empty() {
            return Err(refusal("a prune without `--filter label=…` reaches every stack".into()));
        }
        for object in kinds.iter().flat_map(|kind| self.stacks.objects(*kind)) {
            if labels.iter().all(|label| filters::has_label(&object.labels, label)) {
                let what =
                    format!("the {} {}, which the filter selects,", object.kind, object.name);
                self.stacks.owner(object).allow_change(&what)?;
            }
        }
        Ok(())
    }

    fn bake(&self) -> Result<()> {
        let builds_images = self.stacks.names.replaced(Image).next().is_some();
        if builds_images && !self.args.iter().any(|arg| arg.is("--print --list")) {
            return Err(refusal("`bake` could replace the main stack's images".into()));
        }
        Ok(())
    }
}

/// Whether `docker cp` takes `operand` for `CONTAINER:PATH`.
fn is_in_container(operand: &str) -> bool {
    operand.contains(':') && !operand.starts_with(['/', '.'])
}
