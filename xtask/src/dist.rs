//! `cargo xtask dist`: an archive to unpack into a prefix such as `~/.local`, and its checksum.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::berth::Berth;
use crate::example::copy_folder;
use crate::process::Run;
use crate::workspace;

/// Each file that berth itself prints, at the path where shells and editors look for it, and the
/// arguments that print it.
const GENERATED_FILES: [(&str, &[&str]); 5] = [
    ("share/bash-completion/completions/berth", &["completions", "bash"]),
    ("share/zsh/site-functions/_berth", &["completions", "zsh"]),
    ("share/fish/vendor_completions.d/berth.fish", &["completions", "fish"]),
    ("share/berth/infra.schema.json", &["schema", "infra"]),
    ("share/berth/smoke.schema.json", &["schema", "smoke"]),
];
const DOCUMENTS: [&str; 4] = ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The Cargo profile to build with
    #[arg(long, default_value = "release")]
    profile: String,
    /// Where to put the archive [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let contents = TempDir::new()?;
    let berth = Berth::build_in_profile(&options.profile)?;
    require_relay(&berth)?;
    install(&berth, contents.path())?;

    let platform = Command::new("rustc").args(["--print", "host-tuple"]).read()?;
    let name = format!("berth-{}-{platform}", env!("CARGO_PKG_VERSION"));
    let folder = options.out_dir.clone().unwrap_or(workspace::root().join("target/dist"));
    let archive = pack(contents.path(), &name, &std::path::absolute(&folder)?)
        .with_context(|| format!("cannot write the archive in {}", folder.display()))?;
    println!("{}", archive.display());
    Ok(())
}

/// Fails if the build lacks the relay, which is only a warning while it compiles.
fn require_relay(berth: &Berth) -> Result<()> {
    let home = TempDir::new()?;
    let mut doctor = Command::new(berth.path());
    // Its exit code also speaks of Docker, which packing does not need.
    let report = doctor.args(["doctor", "--json"]).env("BERTH_HOME", home.path()).output()?;
    let report: Value = serde_json::from_slice(&report.stdout)?;

    let mut checks = report["checks"].as_array().into_iter().flatten();
    let relay =
        checks.find(|check| check["subject"] == "relay").context("no check of the relay")?;
    ensure!(relay["verdict"] == "ok", "the archive would lack the relay: {}", relay["fix"]);
    Ok(())
}

/// Puts the program, its man pages, completions, schemas and documents under `prefix`.
fn install(berth: &Berth, prefix: &Path) -> Result<()> {
    let destination = |file: &str| -> Result<PathBuf> {
        let path = prefix.join(file);
        fs::create_dir_all(path.with_file_name(""))?;
        Ok(path)
    };

    fs::copy(berth.path(), destination("bin/berth")?)?;
    berth.command(prefix).args(["manual", "--man-dir", "share/man/man1"]).run()?;
    for (file, arguments) in GENERATED_FILES {
        fs::write(destination(file)?, berth.text(arguments)?)?;
    }
    for file in DOCUMENTS {
        fs::copy(workspace::root().join(file), destination(&format!("share/doc/berth/{file}"))?)?;
    }
    copy_folder(&workspace::root().join("docs"), &prefix.join("share/doc/berth/docs"))
}

/// Writes `NAME.tar.gz`, which holds `contents` as the folder `NAME`, and `NAME.tar.gz.sha256`.
fn pack(contents: &Path, name: &str, folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let tar_file = folder.join(format!("{name}.tar"));
    let mut builder = tar::Builder::new(File::create(&tar_file)?);
    // Leaves out the builder's user id, who would otherwise own the files when root unpacks them.
    builder.mode(tar::HeaderMode::Deterministic);
    builder.append_dir_all(name, contents)?;
    builder.finish()?;
    Command::new("gzip").arg("-nf").arg(&tar_file).run()?;

    let archive = folder.join(format!("{name}.tar.gz"));
    let digest = Sha256::digest(fs::read(&archive)?);
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    fs::write(folder.join(format!("{name}.tar.gz.sha256")), format!("{hex}  {name}.tar.gz\n"))?;
    Ok(archive)
}
