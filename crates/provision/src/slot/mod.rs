//! What a slot holds: ports, subnets and a private folder.

mod dir;
mod host;
mod kept;
mod ports;
mod stack;
mod subnets;

pub(crate) use dir::{SlotDir, Spare};
pub(crate) use host::{host_routes, port_is_free};
pub(crate) use kept::KeptSlot;
pub(crate) use ports::{PortMap, PortNeeds};
pub(crate) use stack::{Created, Outcome, Stack};
pub(crate) use subnets::{SubnetClaim, SubnetNeed, address_at, assign_subnets, offset_of};
