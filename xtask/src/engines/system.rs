//! The Debian root folders that have the engines' programs.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::workspace;

/// Some packages of one Debian release.
pub(super) struct System {
    release: &'static str,
    packages: &'static str,
}

/// Docker 26 and Podman 5.4.
pub(super) const TRIXIE: System = System {
    release: "trixie",
    packages: "aardvark-dns,acl,catatonit,dbus,dbus-user-session,docker.io,git,iproute2,\
               iptables,netavark,nftables,podman,procps,rootlesskit,runc,slirp4netns,systemd,\
               uidmap",
};

/// Docker 28 or later, and a buildx that Compose 5 accepts. Trixie's is too old for that, and
/// conda-forge's gives its version as 0.0.0.
pub(super) const FORKY: System =
    System { release: "forky", packages: "docker-buildx,docker.io,git,iproute2,iptables,procps" };

/// The path of a current buildx.
pub(super) fn buildx() -> Result<PathBuf> {
    Ok(FORKY.install_if_needed()?.join("usr/libexec/docker/cli-plugins/docker-buildx"))
}

impl System {
    /// Returns its root folder, and first makes that if it is missing or has other packages.
    pub(super) fn install_if_needed(&self) -> Result<PathBuf> {
        let Self { release, packages } = *self;
        let root = workspace::scratch().join(release);
        let lock = File::create(root.with_extension("lock"))?;
        lock.lock()?;

        let record = root.join("packages");
        if fs::read_to_string(&record).is_ok_and(|installed| installed == packages) {
            return Ok(root);
        }
        eprintln!("Installing Debian {release} in {}. This is needed once.", root.display());
        Command::new("rm").args(["-rf", "--one-file-system"]).arg(&root).read()?;
        // An interrupted debootstrap leaves its mounts, unless they are in a namespace that ends.
        // An older one has no script under the release's name, which would be a link to `sid`.
        Command::new("unshare")
            .args(["--mount", "debootstrap", "--variant=minbase"])
            .args([&format!("--include={packages}"), release])
            .arg(&root)
            .args(["http://deb.debian.org/debian", "sid"])
            .read()
            .context("`--engine` needs Linux, root and debootstrap")?;
        fs::write(record, packages)?;
        Ok(root)
    }
}
