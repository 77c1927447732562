//! What to start, and what each service waits for.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Failure;
use crate::{Compose, ComposeProject, Container, Error, Labels, Result};

/// How long a start may take unless it is told otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// What a service needs of a dependency before it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// That it has been started.
    Started,
    /// That its health check passes.
    Healthy,
    /// That it has exited with 0.
    Completed,
}

/// The services of a created stack that [`Engine::start`](crate::Engine::start) brings up.
#[derive(Debug, Clone)]
pub struct StartPlan {
    pub(super) labels: Labels,
    pub(super) services: Vec<ServicePlan>,
    pub(super) timeout: Duration,
    pub(super) compose: Option<(Compose, ComposeProject)>,
}

/// One service of a [`StartPlan`].
#[derive(Debug, Clone)]
pub struct ServicePlan {
    pub(super) name: String,
    pub(super) dependencies: Vec<Dependency>,
    pub(super) by_compose: bool,
    pub(super) named: bool,
    pub(super) optional: bool,
    pub(super) failure: Option<Failure>,
    is_job: bool,
}

/// One entry of a service's `depends_on`.
#[derive(Debug, Clone)]
pub(super) struct Dependency {
    pub(super) service: String,
    pub(super) condition: Condition,
    pub(super) required: bool,
}

impl ServicePlan {
    /// The service of this name, with all its replicas.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            dependencies: Vec::new(),
            by_compose: false,
            named: false,
            optional: false,
            failure: None,
            is_job: false,
        }
    }

    /// The service that Compose made `container` for, if any. It waits for the others in the plan
    /// as its `depends_on` said when it was made.
    pub fn of(container: &Container) -> Option<Self> {
        let mut service = Self::new(container.service.as_ref().filter(|_| !container.one_off)?);
        for (dependency, condition) in container.dependencies() {
            service = service.after_optional(dependency, condition);
        }
        Some(service)
    }

    /// Waits for `service`, which must be in the plan, to meet `condition`.
    #[must_use]
    pub fn after(mut self, service: impl Into<String>, condition: Condition) -> Self {
        self.dependencies.push(Dependency { service: service.into(), condition, required: true });
        self
    }

    /// Waits for `service` to meet `condition` if it is in the plan, and starts without it if it
    /// fails.
    #[must_use]
    pub fn after_optional(mut self, service: impl Into<String>, condition: Condition) -> Self {
        self.dependencies.push(Dependency { service: service.into(), condition, required: false });
        self
    }

    /// Has Compose start it, which a service with hooks, inline secrets or a provider needs. The
    /// plan then needs [`StartPlan::compose`].
    #[must_use]
    pub fn by_compose(self) -> Self {
        Self { by_compose: true, ..self }
    }

    /// Has the start wait until it has exited with 0, as it does when another service waits for
    /// that.
    #[must_use]
    pub fn job(self) -> Self {
        Self { is_job: true, ..self }
    }

    /// Says that the stack can do without it. Its failure is only reported, and it is not given
    /// time to recover unless another service requires it.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Says that it has just been started and has failed, so that it is not tried again.
    #[must_use]
    pub fn failed(self, cause: Failure) -> Self {
        Self { failure: Some(cause), ..self }
    }

    /// Says that the user asked for it by name, so that it runs again if it has finished.
    #[must_use]
    pub fn named(self) -> Self {
        Self { named: true, ..self }
    }
}

impl StartPlan {
    /// An empty plan for the containers that carry `labels`.
    pub fn new(labels: Labels) -> Self {
        Self { labels, services: Vec::new(), timeout: DEFAULT_TIMEOUT, compose: None }
    }

    /// Adds a service, or replaces the one of the same name.
    #[must_use]
    pub fn service(mut self, service: ServicePlan) -> Self {
        self.services.retain(|other| other.name != service.name);
        self.services.push(service);
        self
    }

    /// Adds the services that Compose made `containers` for, each as [`ServicePlan::of`] has it.
    #[must_use]
    pub fn services_of<'a>(self, containers: impl IntoIterator<Item = &'a Container>) -> Self {
        containers.into_iter().filter_map(ServicePlan::of).fold(self, Self::service)
    }

    /// How long the whole start may take. The default is five minutes.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The Compose that starts the services marked [`ServicePlan::by_compose`].
    #[must_use]
    pub fn compose(self, compose: &Compose, project: &ComposeProject) -> Self {
        Self { compose: Some((compose.clone(), project.clone())), ..self }
    }

    /// Whether another service or the caller waits for `service` to meet `condition`.
    pub(super) fn awaits(&self, service: &ServicePlan, condition: Condition) -> bool {
        (service.is_job && condition == Condition::Completed)
            || self.dependencies_on(service).any(|each| each.condition == condition)
    }

    /// The entries of `depends_on` that name `service`.
    pub(super) fn dependencies_on(
        &self,
        service: &ServicePlan,
    ) -> impl Iterator<Item = &Dependency> {
        let all = self.services.iter().flat_map(|each| &each.dependencies);
        all.filter(|each| each.service == service.name)
    }

    /// Refuses a plan that could never finish.
    pub(super) fn validate(&self) -> Result<()> {
        self.labels.require_non_empty("start containers")?;
        let mut unordered: BTreeSet<&str> = self.services.iter().map(|s| s.name.as_str()).collect();
        for ServicePlan { name, dependencies, by_compose, .. } in &self.services {
            if *by_compose && self.compose.is_none() {
                return Err(Error::Invalid(format!(
                    "service `{name}` is to be started by Compose, but the plan has no Compose"
                )));
            }
            let absent = |each: &&Dependency| each.required && !unordered.contains(&*each.service);
            if let Some(Dependency { service, .. }) = dependencies.iter().find(absent) {
                return Err(Error::Invalid(format!(
                    "service `{name}` depends on `{service}`, which is not among those to start"
                )));
            }
        }

        // Takes away each service whose dependencies are all taken. What is left has a cycle.
        while let Some(free) = self.services.iter().find(|service| {
            unordered.contains(&*service.name)
                && service.dependencies.iter().all(|each| !unordered.contains(&*each.service))
        }) {
            unordered.remove(&*free.name);
        }
        if unordered.is_empty() {
            return Ok(());
        }
        let names = unordered.into_iter().collect::<Vec<_>>().join(", ");
        Err(Error::Invalid(format!("a cycle in `depends_on` holds up these services: {names}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(services: impl IntoIterator<Item = ServicePlan>) -> Result<(), String> {
        let plan = StartPlan::new(Labels::compose_project("shop"));
        services.into_iter().fold(plan, StartPlan::service).validate().map_err(|e| e.to_string())
    }

    fn after(name: &str, dependency: &str, required: bool) -> ServicePlan {
        let after = if required { ServicePlan::after } else { ServicePlan::after_optional };
        after(ServicePlan::new(name), dependency, Condition::Started)
    }

    #[test]
    fn only_a_required_dependency_must_be_planned() {
        assert_eq!(check([after("api", "db", false)]), Ok(()));
        insta::assert_snapshot!(check([after("api", "db", true)]).unwrap_err(), @"service `api` depends on `db`, which is not among those to start");
    }

    #[test]
    fn a_cycle_is_refused() {
        let services = [after("a", "b", true), after("b", "a", false), ServicePlan::new("c")];
        insta::assert_snapshot!(check(services).unwrap_err(), @"a cycle in `depends_on` holds up these services: a, b");
    }
}
