//! Stand-ins: what an agent gets in place of a key.

use crate::base::digest::digest;

/// What every stand-in has in it.
pub(in crate::agent) const MARK: &str = "berthstandin";

/// The public beginnings by which programs tell kinds of keys apart, the longer ones first.
const KEY_PREFIXES: [&str; 11] = [
    "sk-ant-api03-",
    "sk-ant-oat01-",
    "sk-proj-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "ghp_",
    "github_pat_",
    "glpat-",
    "npm_",
    "pypi-",
];

/// The stand-in for `value`, of which it has only a public beginning. One `seed` and `name` always
/// give the same, as agents remember a key once approved.
pub(in crate::agent) fn stand_in(seed: &str, name: &str, value: &str) -> String {
    let prefix = KEY_PREFIXES.into_iter().find(|prefix| value.starts_with(prefix));
    let random = digest(format!("{seed}\0{name}"));
    format!("{}{MARK}{random:.32}", prefix.unwrap_or_default())
}
