//! `[processes]` in a project that has no Compose file, on a machine that has no engine.

pub(crate) mod project;
mod starting;
mod stopping;

use std::ops::Deref;

use self::project::{SERVER, unused_port};
use crate::world::{Ran, Sandbox, World};

const WEB: &str = "web = { run = 'perl server.pl $PORT', port = 'PORT' }\n";

/// A repository whose `infra.toml` has processes. Dropping it stops them.
pub(crate) struct Project {
    world: World,
    /// The original port of `PORT`.
    pub(crate) port: u16,
}

impl Project {
    pub(crate) fn new(processes: &str, more_files: &[(&str, &str)]) -> Self {
        let port = unused_port();
        let config = format!("[sandbox.ports]\nPORT = {port}\n[processes]\n{processes}");
        let config = config.replace("ORIGINAL", &port.to_string());
        let files = [SERVER, ("infra.toml", &config), (".gitignore", "*.pid\npackages\n.env\n")];
        Self { world: World::offline(&[&files, more_files].concat()), port }
    }

    pub(crate) fn start(&self, branch: &str) -> Sandbox {
        self.berth(&self.main, &format!("new --json {branch}")).ok().json().into()
    }

    /// Runs `berth new a`, which is to fail and to leave the sandbox.
    fn fail_to_start(&self) -> (Ran, Sandbox) {
        let ran = self.berth(&self.main, "new a").exits(1);
        (ran, self.berth(&self.main, "status --json --sandbox a").ok().json().into())
    }
}

impl Deref for Project {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.berth(&self.main, "stop --all").output();
    }
}
