//! Starts, inspects and removes Compose stacks through the Docker Engine API.

pub mod data;
