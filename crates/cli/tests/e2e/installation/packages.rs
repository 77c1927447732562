//! The two ways to install berth.

use std::env;

use super::cargo::{cargo, repository};
use super::{main_job, world};
use crate::world::{Ran, Run, write};

/// Runs a build with the profile in `BERTH_TEST_PROFILE`, or else `release`.
fn build(cargo: Run) -> Ran {
    cargo.arg("--profile").arg(env::var("BERTH_TEST_PROFILE").unwrap_or("release".into())).ok()
}

#[test]
#[ignore = "slow: builds a release"]
fn cargo_installs_the_last_commit() {
    let world = world();
    let url = format!("file://{}", repository().display());
    // Cargo would take the working tree's build for that of the commit. A wrapper with a new path
    // has berth's own crates compiled again, and no others.
    let wrapper = world.root.join("rustc-wrapper");
    write(&wrapper, "#!/bin/sh\nexec \"$@\"\n");
    world.command(&world.root, "chmod", "+x").arg(&wrapper).ok();
    let install = cargo(&world, &world.root, "install --locked --root prefix cli --git").arg(url);
    build(install.env("RUSTC_WORKSPACE_WRAPPER", wrapper)).says("Compiling cli");
    main_job(&world, |dir, words| world.command(dir, world.root.join("prefix/bin/berth"), words));
}

#[test]
#[ignore = "slow: builds a release"]
fn the_archive_holds_a_whole_installation() {
    let world = world();
    let archive =
        build(cargo(&world, &repository(), "xtask dist --out-dir").arg(&world.root)).stdout;
    let archive = archive.trim_end();
    world.command(&world.root, "shasum", "-a 256 -c").arg(format!("{archive}.sha256")).ok();

    let prefix = world.root.join("prefix");
    std::fs::create_dir(&prefix).unwrap();
    world.command(&prefix, "tar", "--strip-components=1 -xzf").arg(archive).ok();
    for file in [
        "bash-completion/completions/berth",
        "zsh/site-functions/_berth",
        "fish/vendor_completions.d/berth.fish",
        "man/man1/berth.1",
        "man/man1/berth-snapshot-save.1",
        "berth/infra.schema.json",
        "berth/smoke.schema.json",
        "doc/berth/README.md",
        "doc/berth/docs/guides/README.md",
        "doc/berth/LICENSE-APACHE",
        "doc/berth/LICENSE-MIT",
    ] {
        assert!(prefix.join("share").join(file).is_file(), "{file}");
    }
    main_job(&world, |dir, words| world.command(dir, prefix.join("bin/berth"), words));
}
