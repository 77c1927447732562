//! Downloads and unpacks distribution packages without installing them, and so without root.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::recipe::{UNUSED_FOLDERS, UNUSED_PACKAGES};
use crate::process::Run;

/// An apt that has the machine's sources and proxies, but state of its own with nothing installed.
pub(super) struct Apt {
    home: PathBuf,
}

/// The file name of a package, `NAME_VERSION_ARCHITECTURE.deb`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Deb(String);

impl Deb {
    fn package(&self) -> &str {
        self.0.split('_').next().unwrap_or_default()
    }
}

impl Apt {
    /// Sets up the state in `home` and fetches the package lists.
    pub(super) fn update(home: PathBuf) -> Result<Self> {
        for folder in ["lists/partial", "archives/partial", "debs"] {
            fs::create_dir_all(home.join(folder))?;
        }
        fs::write(home.join("status"), "")?;
        fs::write(home.join("apt.conf"), configuration(&home))?;
        let apt = Self { home };
        // One dead third-party source fails the update, yet the lists that matter have arrived.
        if let Err(error) = apt.command("update").read() {
            eprintln!("warning: {error:#}");
        }
        Ok(apt)
    }

    /// The files of these packages and of all that they need.
    pub(super) fn resolve(&self, packages: &[&str]) -> Result<BTreeSet<Deb>> {
        let plan = self.command("install").arg("--print-uris").args(packages).read()?;
        // Each line is: 'URI' FILE SIZE CHECKSUM
        Ok(plan
            .lines()
            .filter(|line| line.starts_with('\''))
            .filter_map(|line| Some(Deb(line.split(' ').nth(1)?.to_owned())))
            .filter(|deb| !UNUSED_PACKAGES.iter().any(|name| deb.package().starts_with(name)))
            .collect())
    }

    /// Downloads the files that an earlier run has not.
    pub(super) fn download(&self, debs: &BTreeSet<Deb>) -> Result<()> {
        let mut download = self.command("download");
        download.args(debs.iter().map(Deb::package)).current_dir(self.home.join("debs")).read()?;
        Ok(())
    }

    /// Unpacks downloaded packages into the new folder `root`, with `/usr` merged.
    pub(super) fn unpack(&self, debs: &BTreeSet<Deb>, root: &Path) -> Result<()> {
        // Packages of one release disagree on whether a file is in /bin or in /usr/bin.
        for folder in ["bin", "lib", "lib64", "sbin"] {
            let merged = Path::new("usr").join(folder);
            // Unlike `create_dir_all`, `install` is deaf to the user's umask.
            Command::new("install").arg("-d").arg(root.join(&merged)).read()?;
            Command::new("ln").arg("-s").arg(merged).arg(root.join(folder)).read()?;
        }
        for deb in debs {
            let mut contents = Command::new("dpkg-deb")
                .arg("--fsys-tarfile")
                .arg(self.home.join("debs").join(&deb.0))
                .stdout(Stdio::piped())
                .spawn()
                .context("cannot run `dpkg-deb`")?;
            let unpacked = Command::new("tar")
                .args(["--extract", "--keep-directory-symlink", "--preserve-permissions"])
                .args(UNUSED_FOLDERS.iter().map(|folder| format!("--exclude={folder}")))
                .current_dir(root)
                .stdin(contents.stdout.take().context("`dpkg-deb` has no output")?)
                .read();
            let status = contents.wait()?;
            unpacked.with_context(|| format!("cannot unpack {}", deb.0))?;
            ensure!(status.success(), "`dpkg-deb` cannot read {} ({status})", deb.0);
        }
        Ok(())
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new("apt-get");
        command.arg("--config-file").arg(self.home.join("apt.conf")).args(["-qq", verb]);
        command
    }
}

/// Read after the machine's own configuration, whose hooks act on the machine and need root.
fn configuration(home: &Path) -> String {
    let home = home.display();
    format!(
        r#"Dir::State "{home}";
Dir::State::status "{home}/status";
Dir::Cache "{home}";
Dir::Cache::pkgcache "pkgcache.bin";
Acquire::GzipIndexes "false";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Install-Recommends "false";
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::Contents-deb;
#clear APT::Update;
"#
    )
}
