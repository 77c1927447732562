//! A small static Linux program that berth runs in containers of its own.
//!
//! This crate is internal to berth. Its arguments and its input may change in any release.
//!
//! `cli` builds it and carries its bytes, from which `runtime` makes an image with no other file.
//! So it can rely on no library, name service or configuration being there. It runs as process 1,
//! which ignores `SIGTERM`, and keeps no state: its containers are stopped with `SIGKILL`.

mod engine_filter;
mod forward;
mod proxy;
mod stand_in;

use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let outcome = match arguments.split_first() {
        Some((command, [])) if command == "dial" => proxy::dial(),
        Some((command, [])) if command == "forward" => forward::run(forward::Input::Stdin),
        Some((command, [])) if command == "forward-when-told" => {
            forward::run(forward::Input::Socket)
        }
        Some((command, [])) if command == "tell" => forward::tell(),
        Some((command, [])) if command == "proxy" => proxy::run(),
        Some((command, [settings])) if command == "filter" => engine_filter::run(settings),
        Some((command, [socket, ports @ ..])) if command == "stand-in" => {
            stand_in::run(socket, ports)
        }
        _ => Err(io::Error::other(
            "the commands are: dial, filter, forward, forward-when-told, proxy, stand-in, tell",
        )),
    };

    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "relay: {error}");
    ExitCode::FAILURE
}
