//! The state directory: the registry, slots, locks, the trash and the journal of pending actions.

mod address_map;
mod claim;
mod compose_check;
mod connections;
mod copy_gate;
mod engine_choice;
mod engine_record;
mod find;
mod find_by_name;
mod focus_record;
mod host;
mod host_code_record;
mod host_network;
mod kept_slot;
mod lock;
mod lock_file;
mod manifest;
mod net_tables;
mod original_names;
mod own_engine;
mod pending_action;
mod ports;
mod process_plan;
mod project_folder;
mod record;
mod registry;
mod relay_plan;
mod relayed_ports;
mod reserve;
mod run_lock;
mod serve_settings;
mod setup_record;
mod shell_env_file;
mod slot;
mod slot_dir;
mod stack;
mod start_report;
mod subnets;
pub(crate) mod trash;
mod trust_record;
mod untouched_mark;
mod worktrees;

pub use self::address_map::AddressMap;
pub(crate) use self::claim::{claim_slot, former_slots, reopen_slot};
pub(crate) use self::compose_check::{checked_compose, explain_compose_failure};
pub use self::copy_gate::CopiesHeld;
pub(crate) use self::engine_choice::{EngineChoice, with_engine_of_repository};
pub(crate) use self::find::{
    checkout_at, checkout_of_target, find_slot, find_slot_to_remove, list_slots, repository_at,
    slot_of, slots_at, slots_sharing_worktree,
};
pub(crate) use self::find_by_name::{slot_named, unambiguous_name};
pub(crate) use self::focus_record::{FocusLock, FocusRecord};
pub(crate) use self::host::Host;
pub(crate) use self::host_code_record::{AgentBranch, HostCodeRecord};
pub(crate) use self::host_network::{
    host_routes, listen_on_loopback, port_is_free, port_is_served, reserve_port,
};
pub(crate) use self::kept_slot::KeptSlot;
pub(crate) use self::lock::{acquire_lock, lock_slot, try_acquire_lock};
pub(crate) use self::lock_file::{
    Lock, is_inside_step, lock_pass, remove_unused_locks, try_lock_named,
};
pub(crate) use self::manifest::{
    COPY_LABEL, GeneratedSecrets, Manifest, Mount, PREBUILD_LABEL, Part, PrebuildFacts,
    Replacement, SNAPSHOT_LABEL, SNAPSHOT_PREFIX,
};
pub(crate) use self::net_tables::last_connection;
pub(crate) use self::original_names::{ObjectKind, OriginalNames};
pub(crate) use self::own_engine::{UNKNOWN_ENGINE, has_objects};
pub(crate) use self::pending_action::{
    PendingAction, StoppedServices, copies_being_saved, drop_engine_of_actions,
    finish_pending_action, pending_actions_folder, perform_pending_action, remove_pending_action,
    save_pending_action,
};
pub(crate) use self::ports::{PortMap, PortNeeds};
pub(crate) use self::process_plan::{PROCESS_SOCKET, PlannedProcess, ProcessPlan, ProcessPort};
pub(crate) use self::project_folder::{choose_slot, project_folder};
pub(crate) use self::record::{Phase, Record};
pub(crate) use self::registry::Registry;
pub(crate) use self::relay_plan::{PortName, RelayPlan, RelayedPort};
pub(crate) use self::relayed_ports::claim_relayed_ports;
pub(crate) use self::reserve::{free_reserved_space, reserve_space};
pub use self::run_lock::RunLock;
pub(crate) use self::run_lock::{
    exclude_runs, has_agent_in, is_agent_running, is_run_under_way, lock_for_agent, lock_for_run,
    require_idle_agent, stop_agent_if_idle,
};
pub use self::serve_settings::{ServeLock, ServeSettings};
pub(crate) use self::serve_settings::{is_serving, lock_for_serve, serve_port};
pub(crate) use self::setup_record::{
    DataPass, DataSteps, DataStorage, LocalPass, NotedPlace, OnceSteps, SetupRecord,
};
pub(crate) use self::shell_env_file::ShellEnvFile;
pub(crate) use self::slot::{Slot, engine_for_all};
pub(crate) use self::slot_dir::{RecordBackup, SlotDir, slot_folders};
pub(crate) use self::stack::{CreatedContainers, Stack, UpOutcome};
pub(crate) use self::start_report::StartReport;
pub(crate) use self::subnets::{SubnetClaim, SubnetNeed, address_at, assign_subnets, offset_of};
pub(crate) use self::trash::{LOCAL_TRASH_FOLDER, TrashContents, TrashEntry, list_trash};
pub(crate) use self::trust_record::{Baseline, Levels, Trusted};
pub(crate) use self::untouched_mark::{STEP_ADDRESS, UntouchedMark};
pub use self::worktrees::Worktree;
pub(crate) use self::worktrees::list_worktrees;
