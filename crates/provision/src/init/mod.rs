//! What a project needs, and the `infra.toml` that provides it.
