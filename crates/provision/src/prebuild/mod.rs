//! Templates: the results of a sandbox's set-up, kept so that later sandboxes need not repeat it.
//!
//! The code calls them prebuilds, as it has other things that are called a template.

pub(crate) mod data;
mod key;
mod listing;
pub(crate) mod outputs;

pub(crate) use self::key::{Key, store_folder};
pub use self::listing::{Prebuild, PrebuildKind};
pub(crate) use self::listing::{
    collect_prebuilds, list_prebuilds, prebuild_manifests, prune, remove_prebuild,
    unusable_prebuilds,
};
