//! Answers each call that the filter hands to the supervisor.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::{io, mem, thread};

use libc::seccomp_notif;
use socket2::Socket;

use super::caller::{Caller, Memories};
use super::delegation::Delegates;
use super::filter::Syscall;
use super::listener::{Listener, Reply};
use super::request::Request;
use super::socket;
use crate::Call;

/// What to do about a call.
pub(super) enum Action {
    /// The kernel makes it as the program asked.
    GoAhead,
    Reply(Reply),
    /// Make it with another address, and reply with its result.
    Perform(Call, Socket, SocketAddr),
    /// Refuse the connection, and tell the caller why.
    Explain(Caller, String),
    /// Reply with a new tag, and pass the calls of processes that have it down this channel.
    Delegate(Socket),
}

/// Answers calls as `decide` says, until no process is left or the listener fails. That closes it,
/// and every later call then fails too.
pub(super) fn answer_all(
    listener: Listener,
    mut decide: impl FnMut(&Request, &Memories) -> io::Result<Action>,
) -> io::Result<()> {
    let listener = Arc::new(listener);
    let mut memories = Memories::default();
    let mut delegates = Delegates::default();
    // A program may try several times, and is told once.
    let mut last_told = None;
    loop {
        let Some(notification) = listener.receive()? else { continue };
        if delegates.pass_on(&notification, &listener) {
            continue;
        }
        let id = notification.id;
        let action = action_for(&notification, &mut memories, &mut decide);
        match action.unwrap_or_else(|error| Action::Reply(Err(error).into())) {
            Action::GoAhead => listener.send(id, Reply::Continue),
            Action::Reply(reply) => listener.send(id, reply),
            // What has been learned may be of another process with the same id.
            _ if !listener.is_waiting(id) => {}
            Action::Perform(call, socket, address) => {
                let may_block = socket::may_block(call, &socket);
                // The socket is dropped before the reply, as the caller's must be the last copy.
                let perform = move || socket::perform(call, &socket, address).map(|()| 0).into();
                if may_block {
                    reply_later(&listener, id, perform);
                } else {
                    reply(&listener, id, perform);
                }
            }
            Action::Explain(caller, reason) => {
                let process = caller.process().ok();
                let is_news = mem::replace(&mut last_told, process) != process;
                reply_later(&listener, id, move || {
                    if is_news && let Ok(stderr) = caller.copy_of(libc::STDERR_FILENO) {
                        let _ = writeln!(File::from(stderr), "{reason}");
                    }
                    Reply::Fail(libc::ECONNREFUSED)
                });
            }
            Action::Delegate(channel) => {
                listener.send(id, delegates.add(channel.into(), &listener).into());
            }
        }
    }
}

/// The call goes ahead if it may for each of its addresses.
fn action_for(
    notification: &seccomp_notif,
    memories: &mut Memories,
    decide: &mut impl FnMut(&Request, &Memories) -> io::Result<Action>,
) -> io::Result<Action> {
    let caller = Caller(notification.pid);
    let syscall = Syscall::of(&notification.data);
    let syscall = syscall.ok_or_else(|| io::Error::from_raw_os_error(libc::ENOSYS))?;
    if syscall == Syscall::HideMemory {
        memories.open_early(caller);
    }
    for request in Request::all_of(caller, syscall, notification.data.args, memories)? {
        match decide(&request, memories)? {
            Action::GoAhead => {}
            action => return Ok(action),
        }
    }
    Ok(Action::GoAhead)
}

fn reply(listener: &Listener, id: u64, work: impl FnOnce() -> Reply) {
    listener.send(id, work());
}

/// Replies from a thread of its own, for work that could hold up the other calls.
fn reply_later(listener: &Arc<Listener>, id: u64, work: impl FnOnce() -> Reply + Send + 'static) {
    let own_listener = Arc::clone(listener);
    if thread::Builder::new().spawn(move || reply(&own_listener, id, work)).is_err() {
        listener.send(id, Reply::Fail(libc::EAGAIN));
    }
}
