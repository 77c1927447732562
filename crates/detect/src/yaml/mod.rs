//! A YAML tree in which every value knows where it was written and what went into it.

mod lenient;
mod node;
mod parse;
mod scalar;

pub(crate) use node::{Kind, Map, Mark, Node, Tag, Template, Use, Was};
pub(crate) use parse::parse;
