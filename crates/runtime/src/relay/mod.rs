//! Containers that run berth's relay, a small static Linux program whose bytes the caller supplies.
//!
//! A relay forwards TCP and UDP ports to a stack's services, along [`Route`]s. It finds a service
//! by name for each connection, so it follows one that restarts with another address.
//!
//! | To | Use |
//! |---|---|
//! | Put services on an agent container's `localhost` | [`StackNetwork::localhost`] |
//! | Give a run in an agent container a proxy | [`RunProxy`](crate::agent::RunProxy) |
//! | Put services that publish no port on the host's | [`Engine::publish_through_relay`] |
//! | Bring the ports that a remote engine publishes to this machine | [`Tunnel`] |
//! | Start the relays that a Compose file adds to its services | [`Engine::start_relays`] |
//!
//! A relay's container has its image's labels and [`RELAY_LABEL`], and counts as no service. One
//! that is made here has no capabilities and no mounts, and the engine removes it when it stops.
//!
//! [`StackNetwork::localhost`]: crate::agent::StackNetwork::localhost
//! [`Engine::publish_through_relay`]: crate::Engine::publish_through_relay
//! [`Engine::start_relays`]: crate::Engine::start_relays

mod container;
mod dial_line;
mod forward;
mod image;
mod line;
mod publish;
mod start;
mod table;
mod tunnel;

pub(crate) use container::{Place, RelayContainer};
pub use image::RelayImage;
pub(crate) use line::{Line, Serve};
pub use publish::Publication;
pub use table::Route;
pub(crate) use table::Table;
pub use tunnel::{Tunnel, TunnelPorts};

/// The label that marks a relay's container. Its value says what the relay is there for.
pub const RELAY_LABEL: &str = "berth.relay";
/// The label, with the value `true`, of a container that a service has made through a relay's
/// filter of the engine's socket.
pub const NESTED_LABEL: &str = "berth.nested";
