//! `berth serve`: one loopback port for every sandbox. This crate is internal to berth.
//!
//! A request's `Host` decides where it goes. A name under `.localhost` goes through `proxy/` to its
//! sandbox, which is woken first if it is parked. Plain `localhost` is the fleet's `page/`.
//!
//! It keeps nothing that other commands need, so it can be killed at any instant.
//!
//! The forwarder of `berth focus` is here too, as it reaches a sandbox in the same way.

mod answer;
mod connector;
mod focus;
mod host;
mod listen;
mod page;
mod parking;
mod proxy;
mod server;

pub use focus::forward;
pub use server::{Error, Event, Options, Server, page_link};
