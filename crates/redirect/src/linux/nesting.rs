//! Other rules for a part of the process tree.
//!
//! A process can have only one supervisor, so a nested command asks that one to take on its rules.
//! It asks with a `connect` on a descriptor that cannot exist, and the answer is a tag. It keeps the
//! tag as its soft limit on file locks: Linux does not enforce that limit, shows it in `/proc`, and
//! hands it down to every descendant, even one that clears its environment.

use std::ffi::OsStr;
use std::io;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit, setrlimit};

use super::caller::Caller;
use super::checked;
use super::listener::Reply;
use crate::{Call, OpenRules, Rules, Verdict};

/// The descriptor that marks a request. In place of an address it has a path, or nothing.
pub(super) const REQUEST_FD: RawFd = -0x6265_7274;
/// The lowest tag. It is a number that nobody would choose as a limit.
const FIRST_TAG: u64 = 0x6265_0000;

/// Whether a supervisor answers for this process.
pub(super) fn is_supervised() -> bool {
    request_tag(None).is_ok()
}

/// Puts this process, and those that it starts, under more rules or under none.
pub(super) fn switch_to(rules: Option<&Path>) -> io::Result<()> {
    take_tag(request_tag(rules)?)
}

/// Gives this process a tag.
pub(super) fn take_tag(tag: u64) -> io::Result<()> {
    let mut limit = getrlimit(Resource::Locks);
    limit.current = Some(tag);
    Ok(setrlimit(Resource::Locks, limit)?)
}

/// The answer to a request that leaves the caller's rules as they are.
pub(super) fn same_tag(caller: Caller) -> Reply {
    Reply::Return(caller.lock_limit().unwrap_or(FIRST_TAG) as i64)
}

fn request_tag(rules: Option<&Path>) -> io::Result<u64> {
    let path = rules.unwrap_or(Path::new("")).as_os_str().as_bytes();
    let length = path.len() as libc::socklen_t;
    // SAFETY: the pointer and the length are those of `path`, which is only read.
    let tag = checked(unsafe { libc::connect(REQUEST_FD, path.as_ptr().cast(), length) })?;
    Ok(tag as u64)
}

/// The supervisor's rules: first its own command's, and then those of nested commands.
pub(super) struct RuleSets {
    sets: Vec<RuleSet>,
    open: OpenRules,
    has_given_tags: bool,
}

struct RuleSet {
    path: PathBuf,
    rules: Box<dyn Rules>,
    /// The index of the set around this one, which decides what this one leaves alone.
    outer: Option<usize>,
}

/// What a process's tag says.
#[derive(Clone, Copy, Default)]
struct Tag {
    /// The index of its innermost set.
    set: usize,
    /// Whether it has left the redirection. A nested command that it starts is within `set` again.
    has_left: bool,
}

impl RuleSets {
    pub(super) fn new(path: &Path, open: OpenRules) -> io::Result<Self> {
        let first = RuleSet { path: path.to_owned(), rules: open(path)?, outer: None };
        Ok(Self { sets: vec![first], open, has_given_tags: false })
    }

    /// Answers a request with the tag for the rules at `path`, or for none if that is empty.
    pub(super) fn new_tag(&mut self, caller: Caller, path: &[u8]) -> io::Result<i64> {
        let current = self.tag_of(caller).set;
        let has_left = path.is_empty();
        let set = if has_left { current } else { self.nest(current, path)? };
        self.has_given_tags = true;
        Ok((FIRST_TAG + 2 * set as u64 + u64::from(has_left)) as i64)
    }

    /// The verdict of the caller's innermost rules that do not allow the call.
    pub(super) fn decide(&mut self, caller: Caller, call: Call, address: SocketAddr) -> Verdict {
        let mut next = self.innermost(caller);
        while let Some(set) = next.and_then(|index| self.sets.get_mut(index)) {
            match set.rules.decide(call, address) {
                Verdict::Allow => next = set.outer,
                verdict => return verdict,
            }
        }
        Verdict::Allow
    }

    /// Why the caller may not connect to the Unix socket at `path`, if it may not.
    pub(super) fn objection(&self, caller: Caller, path: &Path) -> Option<String> {
        self.sets.get(self.innermost(caller)?)?.rules.objection(&caller.program()?, path)
    }

    fn innermost(&self, caller: Caller) -> Option<usize> {
        let tag = self.tag_of(caller);
        (!tag.has_left).then_some(tag.set)
    }

    /// A process without a tag is under the first rules.
    fn tag_of(&self, caller: Caller) -> Tag {
        let limit = if self.has_given_tags { caller.lock_limit() } else { None };
        let number = limit.and_then(|limit| limit.checked_sub(FIRST_TAG));
        let tag =
            number.map(|number| Tag { set: (number / 2) as usize, has_left: number % 2 == 1 });
        tag.filter(|tag| tag.set < self.sets.len()).unwrap_or_default()
    }

    /// The index of the rules at `path` within the set `outer`.
    fn nest(&mut self, outer: usize, path: &[u8]) -> io::Result<usize> {
        let path = Path::new(OsStr::from_bytes(path));
        let outer = Some(outer);
        if let Some(index) = self.sets.iter().position(|set| set.path == path && set.outer == outer)
        {
            return Ok(index);
        }
        self.sets.push(RuleSet { path: path.to_owned(), rules: (self.open)(path)?, outer });
        Ok(self.sets.len() - 1)
    }
}
