//! The names that Tab offers. Finding them asks no engine and writes nothing.

use clap_complete::CompletionCandidate;
use provision::Scope;
use provision::data::Source;

use crate::context::Context;

/// What an argument names.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Sandbox,
    Service,
    Snapshot,
    Source,
    Branch,
    Revision,
}

impl Kind {
    /// The kind of an argument, by its id, which is its field's name.
    pub(super) fn of(command: &str, argument: &str) -> Option<Self> {
        Some(match (command, argument) {
            (_, "sandbox") | ("done" | "focus" | "path", "name") => Self::Sandbox,
            (_, "service" | "services") => Self::Service,
            ("restore" | "rm", "name") => Self::Snapshot,
            (_, "from") => Self::Source,
            (_, "branch") => Self::Branch,
            (_, "base") => Self::Revision,
            _ => return None,
        })
    }

    /// The names to offer. A source that cannot be read offers none.
    pub(super) fn candidates(self, context: &Context) -> Vec<CompletionCandidate> {
        let mut names = match self {
            Self::Sandbox => sandboxes(context),
            Self::Service => context.berth.service_names(&context.target()).unwrap_or_default(),
            Self::Snapshot => snapshots(context),
            Self::Source => sources(context),
            Self::Branch => context.berth.branch_names(&context.dir).unwrap_or_default(),
            Self::Revision => context.berth.revision_names(&context.dir).unwrap_or_default(),
        };
        names.retain(|name| is_safe_unquoted(name));
        names.sort();
        names.dedup();
        names.into_iter().map(CompletionCandidate::new).collect()
    }
}

/// Whether a shell takes `name` literally. bash puts a name on the line unquoted, and anybody can
/// push a branch called `$(command)`.
fn is_safe_unquoted(name: &str) -> bool {
    name.chars().all(|character| character.is_alphanumeric() || "-_./:+,@=%".contains(character))
}

fn sandboxes(context: &Context) -> Vec<String> {
    let all = context.berth.sandboxes(Scope::Around(&context.dir)).unwrap_or_default();
    all.iter().map(|sandbox| sandbox.name().to_string()).collect()
}

fn snapshots(context: &Context) -> Vec<String> {
    let all = context.berth.snapshots(&context.target()).unwrap_or_default();
    all.into_iter().map(|snapshot| snapshot.name).collect()
}

/// The values of `--from`. A name gets `sandbox:` or `snapshot:` only if it is ambiguous without.
fn sources(context: &Context) -> Vec<String> {
    let sandboxes = sandboxes(context);
    let snapshots = snapshots(context);
    let shortest = |name: &String, in_full: fn(String) -> Source| {
        let is_both = sandboxes.contains(name) && snapshots.contains(name);
        match Source::from(name.as_str()) {
            plain @ Source::Named(_) if !is_both => plain,
            _ => in_full(name.clone()),
        }
    };

    let mut sources = vec![Source::Main, Source::Empty];
    sources.extend(sandboxes.iter().map(|name| shortest(name, Source::Sandbox)));
    sources.extend(snapshots.iter().map(|name| shortest(name, Source::Snapshot)));
    sources.iter().map(Source::to_string).collect()
}
