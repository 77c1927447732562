//! A unix socket in front of the engine, whose connections can be cut.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use crate::world::World;

/// Both ends of each connection; `None` while no connection is let through.
type Open = Mutex<Option<Vec<UnixStream>>>;

pub(crate) struct Proxy {
    socket: PathBuf,
    open: Arc<Open>,
    _folder: tempfile::TempDir,
}

impl Proxy {
    pub(crate) fn start(world: &World) -> Self {
        let host = world.docker("context inspect --format {{.Endpoints.docker.Host}}").ok().stdout;
        let engine = host.trim().strip_prefix("unix://").expect("a local engine").to_owned();
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("engine.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let shared = Arc::downgrade(&open);
        thread::spawn(move || serve(&listener, &engine, &shared));
        Self { socket, open, _folder: folder }
    }

    /// The value for `DOCKER_HOST`.
    pub(crate) fn address(&self) -> String {
        format!("unix://{}", self.socket.display())
    }

    /// Has the sandboxes that there are use this socket from now on.
    pub(crate) fn take_over(&self, world: &World) {
        world.move_sandboxes_to(&self.address());
    }

    /// Ends every connection. With `stay_down`, new ones end at once too.
    pub(crate) fn cut(&self, stay_down: bool) {
        let mut open = self.open.lock().unwrap();
        open.iter().flatten().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        *open = (!stay_down).then(Vec::new);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut(true);
        // Wakes the listener, which then finds itself alone.
        self.open = Arc::default();
        drop(UnixStream::connect(&self.socket));
    }
}

fn serve(listener: &UnixListener, engine: &str, open: &Weak<Open>) {
    for client in listener.incoming().flatten() {
        let Some(open) = open.upgrade() else { return };
        if let Some(streams) = open.lock().unwrap().as_mut() {
            let engine = UnixStream::connect(engine).unwrap();
            pump(&client, &engine);
            pump(&engine, &client);
            streams.extend([client, engine]);
        }
    }
}

fn pump(from: &UnixStream, to: &UnixStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        drop(io::copy(&mut from, &mut to));
        to.shutdown(Shutdown::Write)
    });
}
