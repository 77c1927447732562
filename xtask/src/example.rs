//! Makes a repository of its own out of `examples/shop`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::workspace;

/// What becomes of the example's `[[setup]]` steps, which take long.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Steps {
    Kept,
    Removed,
}

/// Commits the example in the new folder `checkout`, and adds the git-ignored files that a
/// developer would have there.
pub(crate) fn check_out(checkout: &Path, steps: Steps) -> Result<()> {
    copy_folder(&workspace::root().join("examples/shop"), checkout)
        .with_context(|| format!("cannot copy the example to {}", checkout.display()))?;
    fs::copy(checkout.join("config.yaml.example"), checkout.join("config.yaml"))?;
    fs::write(checkout.join(".env"), "APP_SECRET=only-an-example\n")?;
    if steps == Steps::Removed {
        let settings = checkout.join("infra.toml");
        let text = fs::read_to_string(&settings)?;
        fs::write(settings, text.split("[[setup]]").next().unwrap_or_default())?;
    }
    init_repository(checkout)
}

/// Makes a repository of the folder `checkout`, with one commit.
pub(crate) fn init_repository(checkout: &Path) -> Result<()> {
    git(checkout).args(["init", "--initial-branch=main"]).read()?;
    git(checkout).args(["add", "--all"]).read()?;
    git(checkout).args(["commit", "--message=Begin"]).read()?;
    Ok(())
}

/// A git command that ignores the user's hooks and signing, and has an author of its own.
pub(crate) fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    command.args(["-c", "user.name=Example", "-c", "user.email=example@example.com"]);
    command
}

/// Copies a folder with all that is in it.
pub(crate) fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
