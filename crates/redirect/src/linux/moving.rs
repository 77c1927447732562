//! What becomes of the calls of a redirected command.

use std::io;
use std::os::fd::RawFd;

use super::answer::Action;
use super::caller::Memories;
use super::delegation::DELEGATE_FD;
use super::listener::Reply;
use super::nesting::{REQUEST_FD, RuleSets};
use super::request::Request;
use super::socket::{self, IP_ADDRESS_LENGTHS};
use crate::{Call, Verdict};

pub(super) fn decide(
    request: &Request,
    memories: &Memories,
    rules: &mut RuleSets,
) -> io::Result<Action> {
    let Request { caller, call, fd, length, .. } = *request;
    if fd == DELEGATE_FD {
        return Ok(Action::Delegate(caller.copy_of(length as RawFd)?.into()));
    }
    let bytes = request.read(memories);
    if fd == REQUEST_FD {
        return Ok(Action::Reply(rules.new_tag(caller, &bytes?).into()));
    }
    let bytes = match bytes {
        Ok(bytes) => bytes,
        // An address that cannot be read may be one that must be moved.
        Err(error) if IP_ADDRESS_LENGTHS.contains(&length) => return Err(error),
        Err(_) => return Ok(Action::GoAhead),
    };
    if call == Call::Connect
        && let Some(path) = socket::parse_path(&bytes)
        && let Some(reason) = rules.objection(caller, path)
    {
        return Ok(Action::Explain(caller, reason));
    }
    let Some(asked) = socket::parse_address(&bytes) else { return Ok(Action::GoAhead) };

    let verdict = rules.decide(caller, call, socket::canonical(asked));
    let target = match verdict {
        Verdict::Allow => return Ok(Action::GoAhead),
        Verdict::Move(target) | Verdict::MoveFrom { target, .. } => {
            Some(socket::in_family_of(asked, target))
        }
        Verdict::Refuse => None,
    };
    if !socket::is_local(asked)? || caller.has_other_network() {
        return Ok(Action::GoAhead);
    }
    Ok(match (target, call) {
        (Some(target), call) => {
            let copy = caller.copy_of(fd)?.into();
            if let Verdict::MoveFrom { source, .. } = verdict {
                socket::set_source(&copy, socket::in_family_of(asked, (source, 0).into()));
            }
            Action::Perform(call, copy, target)
        }
        (None, Call::Connect) => Action::Reply(Reply::Fail(libc::ECONNREFUSED)),
        (None, Call::Bind) => Action::Reply(Reply::Fail(libc::EACCES)),
    })
}
