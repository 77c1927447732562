//! The options of `up` and `setup`.

use crate::data::DataRequest;
use crate::model::{Quiesce, Source};
use crate::project::secrets::Refresh;

/// What [`Berth::up`](crate::Berth::up) does. The default starts every enabled service.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct UpOptions {
    pub(crate) services: Vec<String>,
    pub(crate) build: bool,
    pub(crate) no_start: bool,
    pub(crate) refresh: Refresh,
    pub(crate) keep: bool,
    /// Whether the services are stopped first.
    pub(crate) restart: bool,
    /// Whether a project with no Compose file gets a sandbox, whatever its settings.
    pub(crate) is_stack_optional: bool,
    /// The ports that the engine has found taken. On its machine, berth cannot look for itself.
    pub(crate) taken_ports: Vec<u16>,
    pub(crate) data: DataRequest,
    pub(crate) setup: SetupRequest,
}

/// What [`Sandbox::setup`](crate::Sandbox::setup) does. The default runs every step that is out of
/// date.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct SetupOptions {
    pub(crate) steps: Vec<String>,
    pub(crate) force: bool,
}

/// Which of the `[[setup]]` steps an `up` runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum SetupRequest {
    /// Those that are out of date.
    #[default]
    Due,
    /// Those that `setup` asks for.
    Asked(SetupOptions),
    /// None.
    Skip,
    /// None, and their record is left alone: this `up` is itself part of a step.
    Nested,
}

impl UpOptions {
    /// Gives a project with no Compose file a sandbox without services, as a run in it would.
    pub fn stack_optional(self, is_stack_optional: bool) -> Self {
        Self { is_stack_optional, ..self }
    }

    /// Starts only these services and what they depend on.
    pub fn services(self, services: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { services: services.into_iter().map(Into::into).collect(), ..self }
    }

    /// Builds images even where they exist.
    pub fn build(self, build: bool) -> Self {
        Self { build, ..self }
    }

    /// Ends after provisioning: nothing is pulled, built or created.
    pub fn no_start(self, no_start: bool) -> Self {
        Self { no_start, ..self }
    }

    /// Fetches every secret again, except the generated ones.
    pub fn refresh_secrets(self, refresh: bool) -> Self {
        Self { refresh: if refresh { Refresh::All } else { Refresh::Changed }, ..self }
    }

    /// Runs none of the `[[setup]]` steps.
    pub fn no_setup(self, no_setup: bool) -> Self {
        Self { setup: if no_setup { SetupRequest::Skip } else { SetupRequest::Due }, ..self }
    }

    /// Leaves the containers and the slot in place when a first start fails.
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// Starts from a copy of this data, whatever `[sandbox] from` says. It cannot be combined with
    /// [`no_start`](Self::no_start).
    pub fn from(self, source: impl Into<Option<Source>>) -> Self {
        Self { data: DataRequest { from: source.into(), ..self.data }, ..self }
    }

    /// Lets [`from`](Self::from) replace the data that the sandbox has, where it would refuse.
    pub fn replace_data(self, replace: bool) -> Self {
        Self { data: DataRequest { replace, ..self.data }, ..self }
    }

    /// Neither starts from a template nor makes one.
    pub fn no_template(self, no_template: bool) -> Self {
        Self { data: DataRequest { no_template, ..self.data }, ..self }
    }

    /// How a running source is kept from writing while it is copied.
    pub fn quiesce(self, quiesce: Quiesce) -> Self {
        Self { data: DataRequest { quiesce, ..self.data }, ..self }
    }
}

impl SetupOptions {
    /// Runs only these steps.
    pub fn steps(self, steps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { steps: steps.into_iter().map(Into::into).collect(), ..self }
    }

    /// Runs steps that are up to date too. One that is `once` must be among the
    /// [`steps`](Self::steps) for that.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}

impl SetupRequest {
    /// Whether any step may run.
    pub(super) fn runs_steps(&self) -> bool {
        matches!(self, Self::Due | Self::Asked(_))
    }

    /// Whether the step called `name` may run.
    pub(super) fn includes(&self, name: &String) -> bool {
        match self {
            Self::Asked(asked) => asked.steps.is_empty() || asked.steps.contains(name),
            other => other.runs_steps(),
        }
    }

    /// Whether a step that is included runs whatever its record says.
    pub(super) fn forces(&self, is_once: bool) -> bool {
        matches!(self, Self::Asked(asked) if asked.force && !(is_once && asked.steps.is_empty()))
    }
}
