//! Brings the ports that a sandbox publishes on a remote engine to `localhost`.
//!
//! A process in the background does that for as long as the tunnel's relay runs, which is stopped
//! and removed with the sandbox's other containers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use runtime::relay::{Tunnel, TunnelPorts};
use runtime::{ContainerDetails, Engine, Protocol};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::image::relay_image;
use crate::base::disk::{self, Stored};
use crate::base::environment::Environment;
use crate::base::process::Process;
use crate::model::{Event, Observer, Problem, Result, Scope};
use crate::state::{Host, Slot, list_slots};

/// The name of the hidden command. Its first run starts the second in a session of its own, and ends.
const COMMAND: &str = "__tunnel";
/// How long the process may take to open the ports.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
/// How often to look whether it has.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a process that was started may take to show itself before another is started.
const START_INTERVAL: Duration = Duration::from_secs(3);
/// The time between two tries to reach a lost engine doubles from the first of these to the second.
const RETRIES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

/// The content of `tunnel.json`, which exists until the tunnel has been closed on purpose.
#[derive(Default, Serialize, Deserialize)]
struct State {
    #[serde(flatten)]
    ports: TunnelPorts,
}

impl Stored for State {
    const VERSION: u32 = 1;
}

/// Makes sure that what the sandbox publishes on a remote engine, now or later, is on `localhost`.
/// A port that cannot be brought here gives a warning. With a local engine it does nothing.
pub(crate) async fn open_tunnel(host: &Host, slot: &Slot, observer: Observer<'_>) -> Result<()> {
    if host.endpoint().is_ok_and(|endpoint| !endpoint.is_local()) {
        Box::pin(open(host, slot, observer)).await?;
    }
    Ok(())
}

/// Opens the tunnel again if its process has died, as it does when this machine restarts.
pub(crate) async fn revive_tunnel(host: &Host, slot: &Slot, observer: Observer<'_>) {
    if state_file(slot).exists()
        && !is_running(slot)
        && let Err(error) = open_tunnel(host, slot, observer).await
    {
        let message = format!("the sandbox's ports cannot be brought to this machine: {error}");
        observer(Event::Warning(Problem::new(message).hint("run `berth up`")));
    }
}

/// Whether what listens on `port` of this machine leads to the sandbox, given that one of its
/// containers publishes that port. With a remote engine, only the tunnel does.
pub(crate) fn leads_to_engine(engine: &Engine, slot: &Slot, port: u16) -> bool {
    let state = || disk::load::<State>(&state_file(slot)).ok().flatten().unwrap_or_default();
    engine.endpoint().is_local() || (is_running(slot) && state().ports.open.contains(&port))
}

async fn open(host: &Host, slot: &Slot, observer: Observer<'_>) -> Result<()> {
    let engine = host.engine().await?;
    let containers = engine.container_details(&slot.labels()).await?;
    let publishes = |each: &ContainerDetails| !each.ports.is_empty();
    if !containers.iter().any(publishes) && slot.stack()?.ports.is_empty() {
        return Ok(());
    }
    let image = relay_image(host, slot).map_err(Problem::refused)?;
    tunnel(slot).start_relay(engine, &image).await?;

    let deadline = Instant::now() + OPEN_TIMEOUT;
    let mut wanted = live_ports(&containers, Protocol::Tcp);
    let mut looked = Instant::now();
    let mut started = None;
    let ports = loop {
        if is_running(slot) {
            let state = disk::load::<State>(&state_file(slot))?.unwrap_or_default();
            if wanted.is_subset(&(&state.ports.open | &state.ports.taken)) {
                break state.ports;
            }
        } else if started.is_none_or(|at: Instant| at.elapsed() > START_INTERVAL) {
            start_process(host, slot)?;
            started = Some(Instant::now());
        }
        if Instant::now() > deadline {
            let message = format!("the ports at {} did not reach this machine", engine.endpoint());
            return Err(Problem::new(message).hint("run `berth up` again").refused());
        }
        sleep(POLL_INTERVAL).await;
        // A container may have ended since.
        if looked.elapsed() > START_INTERVAL {
            wanted = live_ports(&engine.container_details(&slot.labels()).await?, Protocol::Tcp);
            looked = Instant::now();
        }
    };

    for port in ports.taken {
        let message = format!("another program on this machine has the sandbox's port {port}");
        observer(Event::Warning(Problem::new(message).hint("`berth restart` moves the port")));
    }
    for port in &live_ports(&containers, Protocol::Udp) - &wanted {
        let message = format!("the UDP port {port} is published on the engine's machine only");
        observer(Event::Warning(Problem::new(message)));
    }
    Ok(())
}

fn live_ports(containers: &[ContainerDetails], protocol: Protocol) -> BTreeSet<u16> {
    let active = containers.iter().filter(|each| each.state.is_active());
    let bindings = active.flat_map(|each| &each.ports).filter(|port| port.protocol == protocol);
    bindings.filter_map(|port| port.live_port).collect()
}

fn start_process(host: &Host, slot: &Slot) -> Result<()> {
    let Some(program) = host.program() else {
        return Err(
            Problem::new("only the `berth` program can forward a remote engine's ports").refused()
        );
    };
    disk::save(&state_file(slot), &State::default())?;
    let mut command = host.env().command(program);
    command.args([COMMAND, "detach"]).arg(host.home()).arg(slot.project().as_str());
    let reason = match Process::new(command).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => format!("{} {error}", program.display()),
    };
    Err(Problem::new(format!("cannot start the tunnel for the ports: {reason}")).refused())
}

/// Runs the hidden command, if `arguments`, the program's whole command line, are that.
pub(crate) fn run_tunnel_if_requested(
    arguments: &[OsString],
    env: &Environment,
) -> Option<io::Result<()>> {
    let [program, command, stage, home, project] = arguments else { return None };
    if command != COMMAND {
        return None;
    }
    if stage == "detach" {
        let mut command = Command::new(program);
        command.args([COMMAND, "run"]).args([home, project]).current_dir("/");
        return Some(detach(command));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let work = keep_open(Path::new(home), env, project.to_str()?);
    Some(runtime.and_then(|runtime| runtime.block_on(work)))
}

fn detach(mut command: Command) -> io::Result<()> {
    rustix::process::setsid()?;
    close_fds::set_fds_cloexec(3, &[]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

/// Runs the tunnel until its relay has been stopped or its sandbox is gone.
async fn keep_open(home: &Path, env: &Environment, project: &str) -> io::Result<()> {
    // A new host each time, as the connections of the last one may be dead.
    let find = || {
        let host = Host::new(home, env.clone());
        let slots = list_slots(&host, Scope::All).ok()?;
        let slot = slots.into_iter().find(|slot| slot.project().as_str() == project)?;
        let host = slot.host(&host);
        host.endpoint().is_ok_and(|endpoint| !endpoint.is_local()).then_some((host, slot))
    };
    let Some((_, first)) = find() else { return Ok(()) };
    let Some(_lock) = take_lock(&first).await? else { return Ok(()) };

    let [shortest, longest] = RETRIES;
    let mut pause = shortest;
    while let Some((host, slot)) = find() {
        let save = |ports: TunnelPorts| drop(disk::save(&state_file(&slot), &State { ports }));
        if let Ok(engine) = host.engine().await {
            let on_change = |ports: &TunnelPorts| {
                pause = shortest;
                save(ports.clone());
            };
            if tunnel(&slot).run(engine, on_change).await.is_ok() {
                break;
            }
            save(TunnelPorts::default());
        }
        sleep(pause).await;
        pause = longest.min(pause * 2);
    }
    disk::remove_file(&state_file(&first)).map_err(io::Error::other)
}

/// Takes the process's lock, or returns `None` if another has it. A look at it holds it for a moment.
async fn take_lock(slot: &Slot) -> io::Result<Option<File>> {
    let lock = File::create(lock_file(slot))?;
    for _ in 0..5 {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => sleep(POLL_INTERVAL / 3).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}

fn is_running(slot: &Slot) -> bool {
    File::open(lock_file(slot)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn tunnel(slot: &Slot) -> Tunnel {
    Tunnel::new(format!("{}-berth-tunnel", slot.project()), slot.labels())
}

fn state_file(slot: &Slot) -> PathBuf {
    slot.dir.path().join("tunnel.json")
}

fn lock_file(slot: &Slot) -> PathBuf {
    slot.dir.path().join("tunnel.lock")
}
