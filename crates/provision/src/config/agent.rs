//! `[agent]`.

pub(crate) type Agent = toml::Table;
