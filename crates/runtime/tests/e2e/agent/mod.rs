//! Agent containers, and a fixture that runs commands in either kind.

mod hardening;
mod life_cycle;
mod scenarios;
mod streaming;

use std::time::Duration;

use futures_util::StreamExt;
use runtime::agent::{
    DefaultContainer, Ending, Event, NetworkMode, Run, RunRequest, Settings, StackNetwork, Started,
    Workspace,
};
use runtime::{Engine, Error, Labels};
use serde_json::Value;

use crate::stack::{BASE, clean_up, docker, engine, unique_name};
use crate::test_engine::TestEngine;

enum Kind {
    Persistent(Workspace),
    Default(DefaultContainer),
}

/// The owner of a test's agent containers, which are removed when it is dropped.
struct Owner {
    engine: Engine,
    name: String,
    labels: Labels,
}

impl Owner {
    async fn new() -> Self {
        let name = unique_name();
        Self { engine: engine().await, labels: Labels::new().with("runtime-test", &name), name }
    }

    fn settings(&self) -> Settings {
        Settings::new(BASE, self.labels.clone())
    }

    fn workspace(&self, settings: Settings) -> Workspace {
        Workspace::new(&self.name, settings)
    }

    async fn start(&self, kind: &Kind, request: RunRequest) -> Run {
        match kind {
            Kind::Persistent(workspace) => self.engine.run_persistent(workspace, request).await,
            Kind::Default(shared) => self.engine.run_default(shared, request).await,
        }
        .unwrap()
    }

    async fn run(&self, kind: &Kind, request: RunRequest) -> Transcript {
        Transcript::read(self.start(kind, request).await).await
    }

    /// Runs a script that must succeed, and returns its standard output.
    async fn output(&self, kind: &Kind, script: &str) -> String {
        let run = self.run(kind, sh(script)).await;
        assert!(run.ending.success(), "{script}: {run:?}");
        run.stdout
    }

    /// Checks that a run on a stack's network alone is refused, and that nothing is made for it.
    async fn refuses_closed_network(&self) {
        let network = NetworkMode::Stack(StackNetwork::new(Labels::compose_project(&self.name)));
        let workspace = self.workspace(self.settings().network(network));
        let refused = self.engine.run_persistent(&workspace, sh("true")).await;
        assert!(matches!(refused, Err(Error::Unsupported { .. })), "{refused:?}");
        assert!(self.engine.inventory(&self.labels).await.unwrap().is_empty());
    }

    async fn container_names(&self) -> Vec<String> {
        let containers = self.engine.containers(&self.labels).await.unwrap();
        containers.into_iter().map(|container| container.name).collect()
    }

    /// The live processes in the containers, other than the two that keep each one up.
    async fn run_processes(&self) -> Vec<String> {
        let names = self.container_names().await;
        let tables =
            names.iter().filter_map(|name| docker(&["top", name, "-o", "pid,stat,args"]).ok());
        let lines = |table: String| table.lines().skip(1).map(str::to_owned).collect::<Vec<_>>();
        let is_of_a_run =
            |line: &String| !line.contains("2147483647") && !line.contains("<defunct>");
        tables.flat_map(lines).filter(is_of_a_run).collect()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        clean_up(&self.labels, &self.name);
    }
}

fn sh(script: &str) -> RunRequest {
    RunRequest::new(["sh", "-c", script]).timeout(Duration::from_secs(180))
}

/// Reads a run up to its first output, and returns its start.
async fn first_output(run: &mut Run) -> Started {
    let Some(Event::Started(started)) = run.next().await else { panic!("no start") };
    if !TestEngine::current().has_limits() {
        assert!(matches!(run.next().await, Some(Event::Warning(_))));
    }
    let next = run.next().await;
    assert!(matches!(next, Some(Event::Stdout { .. })), "{next:?}");
    started
}

#[derive(Debug)]
struct Transcript {
    started: Option<Started>,
    stdout: String,
    stderr: String,
    messages: Vec<Value>,
    ending: Ending,
    /// Whether it warned that the engine ignores its limits.
    is_unlimited: bool,
}

impl Transcript {
    /// Reads the rest of a run, which must end in exactly one exit.
    async fn read(run: Run) -> Self {
        let mut events: Vec<_> = run.collect().await;
        let Some(Event::Exit(ending)) = events.pop() else { panic!("no exit after {events:?}") };
        let (stdout, stderr) = Default::default();
        let mut all = Self {
            started: None,
            stdout,
            stderr,
            messages: Vec::new(),
            ending,
            is_unlimited: false,
        };
        for (index, event) in events.into_iter().enumerate() {
            match event {
                Event::Started(started) if index == 0 => all.started = Some(started),
                Event::Stdout { data } => all.stdout += &String::from_utf8_lossy(&data),
                Event::Stderr { data } => all.stderr += &String::from_utf8_lossy(&data),
                Event::Message { data } => all.messages.push(data.parse().unwrap()),
                Event::Warning(warning) if warning.message.contains("no memory") => {
                    all.is_unlimited = true;
                }
                other => panic!("{other:?} is out of place"),
            }
        }
        if all.started.is_some() {
            assert_eq!(all.is_unlimited, !TestEngine::current().has_limits());
        }
        all
    }

    fn created(&self) -> bool {
        self.started.as_ref().unwrap().created
    }
}
