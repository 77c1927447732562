//! Where Podman's Docker socket differs from Docker. Other modules see only Docker's ways.

mod answers;

pub(super) use answers::{container, docker_status, exec, image, listed_container};
