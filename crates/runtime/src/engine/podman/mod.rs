//! Where Podman's Docker socket differs from Docker.
//!
//! `answers.rs` and `create.rs` reword what goes each way. `libpod.rs` has the few requests for
//! which only Podman's own API will do, which it serves on the same socket. `terminal.rs` reads a
//! terminal's output.

mod answers;
mod create;
mod libpod;
mod terminal;

pub(super) use answers::{container, docker_status, exec, image, listed_container};
pub(super) use create::reword_mounts;
