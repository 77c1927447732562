//! Starts a run in either kind of agent container.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::barrier::Barrier;
use super::container_spec::ContainerSpec;
use super::event::{Event, Outcome, Started, Warning};
use super::oom::OomWatch;
use super::proxy::RunProxy;
use super::request::{RunOptions, RunRequest};
use super::run::{Run, RunControl};
use super::start_container::{ContainerStarter, RunningContainer};
use super::supervise::Supervisor;
use super::{localhost, network, replace};
use crate::backoff::Backoff;
use crate::exec::Watchdog;
use crate::relay::Line;
use crate::{Engine, Error, Exec, Result};

/// How many events may wait for the reader. One can be a message of megabytes, so they are few.
const QUEUED_EVENTS: usize = 2;
/// How long a start is retried while other processes keep changing the container.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

/// A command that has just been started.
struct Launched {
    container: RunningContainer,
    exec: Exec,
    oom: OomWatch,
    watchdog: Watchdog,
    /// The way to its proxy, if it has one.
    line: Option<Line>,
}

/// Starts `request` in the container that `spec` describes, and returns once it has started.
pub(super) async fn run(engine: &Engine, spec: ContainerSpec, request: RunRequest) -> Result<Run> {
    spec.validate()?;
    request.validate()?;
    if request.proxy.is_some() && spec.settings.proxy_relay.is_none() {
        return Err(Error::Invalid(
            "a run's proxy needs a relay in the container's settings".into(),
        ));
    }
    let (reply, run) = oneshot::channel();
    // It runs as a task of its own, so that the command is supervised even if the caller drops this
    // future.
    tokio::spawn(start_and_supervise(engine.clone(), spec, request, reply));
    run.await.map_err(|_| Error::AgentUnavailable { reason: "the runtime shut down".to_owned() })?
}

/// Starts the command, sends its [`Run`] or an error to `reply`, and supervises it to its end.
async fn start_and_supervise(
    engine: Engine,
    spec: ContainerSpec,
    mut request: RunRequest,
    mut reply: oneshot::Sender<Result<Run>>,
) {
    let input = request.take_input(spec.plugin_dirs.as_deref());
    let mut starter = ContainerStarter::new(&engine, &spec);
    let deadline = Instant::now() + RETRY_TIMEOUT;
    let mut backoff = Backoff::millis(20, 500);
    let Launched { container, exec, oom, watchdog, line } = loop {
        match attempt(&engine, &spec, &request.options, request.proxy.as_ref(), &mut starter).await
        {
            Ok(Some(launched)) => break launched,
            Ok(None) => {}
            Err(error)
                if (error.is_conflict() || error.is_not_found()) && Instant::now() < deadline => {}
            Err(error) => {
                let _ = reply.send(Err(error));
                return;
            }
        }
        tokio::select! {
            () = backoff.sleep() => {}
            () = reply.closed() => return,
        }
    };

    // If the caller has gone, these sends fail and the supervisor finds the channel closed.
    let (events, receiver) = mpsc::channel(QUEUED_EVENTS);
    let control = RunControl { exec: exec.control.clone(), cancelled: Arc::default() };
    let _ = reply.send(Ok(Run { events: receiver, control: control.clone() }));
    let started = Started {
        container: container.name.clone(),
        created: starter.created,
        session_id: request.options.session.clone(),
    };
    let _ = events.send(Event::Started(started)).await;

    let memory = spec.settings.limits.memory;
    let options = &request.options;
    let barrier = Barrier::new(spec.mounts.guarded_paths(), request.guard, options.given_text());
    let barrier = &Arc::new(barrier);
    let supervisor = Supervisor { options, control: &control, events: &events, barrier, memory };
    let is_new = starter.created;
    let supervising = async {
        if let Some(warning) = ignored_limits(&engine, is_new).await {
            let _ = events.send(Event::Warning(warning)).await;
        }
        supervisor.run_to_end(exec, input, oom).await
    };
    let running = async {
        tokio::select! {
            ending = supervising => ending,
            never = network::keep_joined(&engine, &spec) => match never {},
            never = barrier.keep_checking() => match never {},
        }
    };
    let ending = match request.proxy.zip(line) {
        Some((proxy, line)) => proxy.serve_during(line, barrier, running, &events).await,
        None => running.await,
    };
    watchdog.end().await;

    // A container that ran out of memory is replaced: what filled it may be in /tmp or /dev/shm,
    // where it would starve the next run too. So is one that may have a key there. Errors in tidying
    // up are not this run's, and the next run tidies again.
    if matches!(ending.outcome, Outcome::OutOfMemory | Outcome::Exposed) {
        let _ = replace::mark_for_removal(&engine, &spec, &container.id).await;
    }
    let _ = replace::remove_idle(&engine, &spec).await;
    let _ = events.send(Event::Exit(ending)).await;
}

/// A warning if the engine does not enforce all of the container's limits. Asking would slow a warm
/// run, so that is done only for a new container, or where it has been done already.
async fn ignored_limits(engine: &Engine, is_new: bool) -> Option<Warning> {
    if !is_new && !engine.is_rootless().await.ok()? {
        return None;
    }
    let ignored = &engine.describe().await.ok()?.ignored_limits;
    let message = format!("this engine gives the run no {} limit", ignored.join(", no "));
    (!ignored.is_empty()).then(|| Warning::new(message, Some("see `berth doctor`".to_owned())))
}

/// Tries once to start the command. `None` if its container was marked for removal meanwhile.
async fn attempt(
    engine: &Engine,
    spec: &ContainerSpec,
    options: &RunOptions,
    proxy: Option<&RunProxy>,
    starter: &mut ContainerStarter<'_>,
) -> Result<Option<Launched>> {
    let container = starter.attempt().await?;
    let settings = &spec.settings;
    let (stack, for_proxy) = (settings.network.stack(), settings.proxy_relay.as_ref());
    let forward =
        || Box::pin(localhost::forward(engine, &spec.name, &container.id, stack, for_proxy));
    let prepare = async {
        let account = spec.home.account(engine, &container.id, &options.session).await?;
        let (line, variables) = match proxy {
            Some(proxy) => {
                forward().await?;
                let (line, variables) = proxy.open(engine, spec, &container.id, &account).await?;
                (Some(line), variables)
            }
            None => (None, Vec::new()),
        };
        let exec = options.exec_spec(spec, &account, variables);
        Result::<_>::Ok((engine.prepare_exec(&container.id, &exec).await?, line))
    };
    // The exec is created before the name is checked, so that a removal sees it.
    let prepare_and_check =
        async { (prepare.await, replace::is_current(engine, &container).await) };
    // Without a proxy, the exec need not wait for the relay.
    let meanwhile = async { if proxy.is_none() { forward().await } else { Ok(()) } };
    let ((prepared, is_current), forwarded) = tokio::join!(prepare_and_check, meanwhile);

    // Errors count only if the container is still wanted.
    if !is_current? {
        return Ok(None);
    }
    let (pending, line) = prepared?;
    forwarded?;
    let watchdog = Watchdog::start(&pending)?;
    let oom = OomWatch::begin(engine, &container.id, pending.id());
    Ok(Some(Launched { container, exec: pending.start().await?, oom, watchdog, line }))
}
