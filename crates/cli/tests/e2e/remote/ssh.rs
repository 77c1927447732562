//! A real sshd on loopback, in front of an engine.

use std::fs::{self, File};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use super::far_engine::FarEngine;
use crate::world::{World, conda_forge, write};

/// It takes only its own key. Each connection gets a process, as under inetd, so that no daemon can
/// be left behind.
pub(super) struct Sshd {
    port: u16,
    /// A `PATH` whose `ssh` has that key.
    path: String,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

impl Sshd {
    pub(super) fn start(world: &World, engine: &FarEngine) -> Self {
        let bin = conda_forge("openssh");
        let folder = engine.folder.path();
        let (at, path) = (folder.display(), env::var("PATH").unwrap());
        world.command(folder, bin.join("ssh-keygen"), "-q -t ed25519 -N '' -f key").ok();
        let settings = format!(
            "HostKey {at}/key\nAuthorizedKeysFile {at}/key.pub\nStrictModes no\n\
             PasswordAuthentication no\nSetEnv DOCKER_HOST={} \"PATH={path}\"\n",
            engine.address()
        );
        write(folder.join("sshd_config"), &settings);
        let client = format!(
            "#!/bin/sh\nexec '{}' -F none -i {at}/key -o BatchMode=yes -o LogLevel=error \
             -o StrictHostKeyChecking=no -o UserKnownHostsFile={at}/known \"$@\"\n",
            bin.join("ssh").display()
        );
        write(folder.join("bin/ssh"), &client);
        fs::set_permissions(folder.join("bin/ssh"), fs::Permissions::from_mode(0o755)).unwrap();
        // sshd needs this folder if it runs as root.
        let _ = fs::create_dir_all("/var/empty");

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let connections = Arc::<Mutex<Vec<_>>>::default();
        let open = Arc::downgrade(&connections);
        let settings = folder.join("sshd_config");
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(open) = open.upgrade() else { return };
                let file = || File::from(OwnedFd::from(socket.try_clone().unwrap()));
                let mut sshd = Command::new(bin.join("sshd"));
                sshd.args(["-i", "-e", "-f"]).arg(&settings).stderr(Stdio::null());
                let mut server = sshd.stdin(file()).stdout(file()).spawn().unwrap();
                open.lock().unwrap().push(socket.try_clone().unwrap());
                thread::spawn(move || server.wait().and(socket.shutdown(Shutdown::Both)));
            }
        });
        Self { port, path: format!("{at}/bin:{path}"), connections }
    }

    pub(super) fn address(&self) -> String {
        format!("ssh://127.0.0.1:{}", self.port)
    }

    pub(super) fn path(&self) -> (&'static str, String) {
        ("PATH", self.path.clone())
    }

    /// The variables that select the engine through it.
    pub(super) fn variables(&self) -> [(&'static str, String); 2] {
        [("DOCKER_HOST", self.address()), self.path()]
    }

    /// Ends every connection, as when a laptop changes its network.
    pub(super) fn cut(&self) {
        for connection in self.connections.lock().unwrap().drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.cut();
        // Wakes the listener, which then finds itself alone.
        self.connections = Arc::default();
        drop(TcpStream::connect(("127.0.0.1", self.port)));
    }
}
