//! The data that a database's first start and the set-up steps make: saved once, and copied into
//! each later sandbox.
//!
//! A [`Recipe`] is all that shapes a sandbox's data. It gives a chain of links, each with a key:
//! one for the first start of the [`databases`], and one after each step. A [`Maker`] finds the last
//! link that the [`store`] has, and as the sandbox reaches each later one, has [`save`] add a
//! [`draft`] of it.
//!
//! Keys are made of settings and [`mounted`] files, less a sandbox's [`own_values`]. What a step
//! has done outside the data is found by [`side_effects`], and what others have done to it by
//! [`outside_use`].

mod databases;
mod draft;
mod maker;
mod mounted;
mod outside_use;
mod own_values;
mod recipe;
mod save;
mod side_effects;
mod store;

pub(crate) use self::databases::databases;
pub(crate) use self::maker::Maker;
pub(crate) use self::recipe::{Recipe, is_data_step};
pub(super) use self::store::{Entry, remove_leftovers};
