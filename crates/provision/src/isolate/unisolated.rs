//! What no override can make a sandbox's own. It is listed, so that nothing is shared in silence.

use detect::Value;

use super::{Input, Plan};

/// An attribute, the value with which it reaches the host, and what it then shares.
const HOST_MODES: [(&str, &str, &str); 6] = [
    ("network_mode", "host", "the host's network and ports"),
    ("network_mode", "bridge", "the engine's default network"),
    ("pid", "host", "the host's processes"),
    ("ipc", "host", "the host's shared memory"),
    ("uts", "host", "the host's name"),
    ("cgroup", "host", "the host's control groups"),
];

/// An attribute that shares something whenever it is set.
const GRANTS: [(&str, &str); 5] = [
    ("privileged", "all of the host's devices"),
    ("devices", "devices of the host"),
    ("gpus", "the host's GPUs"),
    ("use_api_socket", "the Docker engine"),
    ("provider", "whatever its provider makes"),
];

pub(super) fn list(input: &Input, plan: &mut Plan) {
    for service in input.services().filter(|service| input.is_enabled(service)) {
        for (attribute, mode, what) in HOST_MODES {
            if service.attributes.get(attribute).and_then(Value::as_str) == Some(mode) {
                plan.share(Some(service), what, &format!("it has `{attribute}: {mode}`"));
            }
        }
        for (attribute, what) in GRANTS {
            if service.attributes.get(attribute).is_some_and(is_set) {
                plan.share(Some(service), what, &format!("it has `{attribute}`"));
            }
        }
    }
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value.as_bool() != Some(false) && value.as_list() != Some(&[])
}
