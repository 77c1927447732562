//! Callers can spawn this crate's futures on any runtime. The compiler does the checking.

#![expect(dead_code, reason = "these functions only have to compile")]

use runtime::agent::{DefaultContainer, RunRequest, Workspace};
use runtime::{Compose, ComposeProject, CreateOptions, Engine, ExecSpec, Labels, StartPlan};

fn sendable(_: impl Send) {}

fn stack_futures(engine: &Engine, plan: &StartPlan, labels: &Labels, spec: &ExecSpec) {
    sendable(Engine::connect(engine.endpoint()));
    sendable(engine.inventory(labels));
    sendable(engine.start(plan, |_| {}));
    sendable(engine.wait_until_ready(labels, StartPlan::DEFAULT_TIMEOUT));
    sendable(engine.exec("", spec));
    sendable(engine.stop(labels));
    sendable(engine.remove(labels));
    sendable(engine.remove_tags(labels, ""));
    sendable(engine.rejoin_agent_network(labels, labels));
}

fn compose_futures(compose: &Compose, project: &ComposeProject, options: &CreateOptions) {
    sendable(compose.check());
    sendable(compose.create(project, options, |_| {}));
}

fn agent_futures(engine: &Engine, workspace: &Workspace, shared: &DefaultContainer) {
    sendable(engine.run_persistent(workspace, RunRequest::new([""])));
    sendable(engine.run_default(shared, RunRequest::new([""])));
}
