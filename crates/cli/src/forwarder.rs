//! The hidden command that `berth focus` leaves in the background, to forward the original ports.

use std::env;
use std::error::Error;
use std::process::ExitCode;

use provision::ForwarderCall;

use crate::context::installation;
use crate::ui;

/// Runs the hidden command, if that is what this process was started for.
pub(crate) fn run_if_requested() -> Option<ExitCode> {
    let call = ForwarderCall::parse(&env::args_os().collect::<Vec<_>>())?;
    let Err(error) = run(&call) else { return Some(ExitCode::SUCCESS) };
    // `berth focus` makes this a part of its own message.
    ui::say(error);
    Some(ExitCode::FAILURE)
}

fn run(call: &ForwarderCall) -> Result<(), Box<dyn Error>> {
    if !call.is_detached() {
        return Ok(call.detach()?);
    }
    let berth = installation(call.home())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve::forward(&berth, call));
    runtime.shutdown_background();
    Ok(outcome?)
}
