//! The relay: a small program that berth carries, and runs in containers beside a stack.
//!
//! [`image`] gives a sandbox its image. The rest puts services that publish no port on the host's
//! loopback: [`plan`] finds their ports once the containers exist, and [`publish`] starts a relay
//! for them when they are wanted. [`tunnel`] brings a remote engine's ports to this machine.

mod image;
mod plan;
mod publish;
mod tunnel;

pub(crate) use self::image::{relay_image, relay_image_for, require_relay};
pub(crate) use self::plan::plan_relayed_ports;
pub(crate) use self::publish::{
    close_relayed_ports, is_lost_port, open_relayed_ports, ports_relay, reopen_relayed_ports,
};
pub(crate) use self::tunnel::{leads_to_engine, open_tunnel, run_tunnel_if_requested};
