//! The hidden command that keeps one entry of `[processes]` running.

use std::ffi::OsString;
use std::io;

use crate::base::disk;
use crate::config::Config;
use crate::model::{Problem, Result};
use crate::ops::shims::without_shims;
use crate::processes::{Stage, SupervisorCall, supervise};
use crate::project::secrets::slot_redactor;
use crate::relay::run_tunnel_if_requested;
use crate::state::{Host, RecordBackup, Slot};
use crate::trust::HostCode;

/// Supervises a process, or forwards the ports of a remote engine, if `arguments`, the program's
/// whole command line, ask for that. `None` if they do not.
///
/// The program that [`Berth::with_program`](crate::Berth::with_program) names must call this first,
/// outside any async runtime, and exit when it returns an outcome.
pub fn supervise_if_requested(
    arguments: &[OsString],
    env: impl IntoIterator<Item = (OsString, OsString)>,
) -> Option<io::Result<()>> {
    let env = without_shims(env.into_iter().collect());
    if let Some(outcome) = run_tunnel_if_requested(arguments, &env) {
        return Some(outcome);
    }
    let call = SupervisorCall::parse(arguments)?;
    Some(match call.stage {
        Stage::Detach => call.detach(),
        Stage::Supervise => run(&Host::new(&call.home, env), &call),
    })
}

fn run(host: &Host, call: &SupervisorCall) -> io::Result<()> {
    let backup = disk::load(&call.slot_dir().backup_file()).map_err(io::Error::other)?;
    let RecordBackup { installation, record } = backup.ok_or(io::ErrorKind::NotFound)?;
    let slot = Slot::new(host, &installation, record);
    let redactor = slot_redactor(&slot).map_err(io::Error::other)?;

    let objection = || match host_code(host, &slot) {
        Ok(code) if code.may_run() => None,
        Ok(code) => Some(code.warning("it")),
        Err(error) => Some(Problem::new(format!("its code cannot be checked: {error}"))),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(supervise(call, redactor, &objection));
    Ok(())
}

fn host_code(host: &Host, slot: &Slot) -> Result<HostCode> {
    HostCode::of(host, slot, &Config::of(&slot.checkout(host)?)?, false)
}
