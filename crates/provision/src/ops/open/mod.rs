//! `open`: the sandbox in a browser.
//!
//! [`browser`] finds the program, and [`page`] the address to open. A browser of Chromium's family
//! gets the sandbox's own [`profile`], and [`rules`] that lead the original addresses to it.

mod browser;
mod origin;
mod page;
mod profile;
mod rules;
mod traefik;

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use self::browser::Browser;
use self::origin::expects_own_origin;
use self::page::Page;
use self::profile::Profile;
pub(super) use self::profile::close_browser;
use super::containers::service_containers;
use super::status::slot_status;
use crate::base::disk;
use crate::base::file_error::IoContext;
use crate::model::{Event, Observer, Problem, Result};
use crate::state::{Host, Slot};

/// How long a browser that was started in the background is watched for a failure.
const START_TIME: Duration = Duration::from_secs(1);

/// What [`Sandbox::browser`](crate::Sandbox::browser) opens, and with which program.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    service: Option<String>,
    browser: Option<OsString>,
    args: Vec<OsString>,
}

impl OpenOptions {
    /// Opens this service, or this key of `[sandbox.ports]`, and not the likeliest front end.
    pub fn service(self, service: impl Into<Option<String>>) -> Self {
        Self { service: service.into(), ..self }
    }

    /// Runs this program. By default it is one of Chromium's family, or else the system's browser.
    pub fn browser(self, browser: impl Into<Option<OsString>>) -> Self {
        Self { browser: browser.into(), ..self }
    }

    /// Gives the browser these arguments too.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { args: args.into_iter().map(Into::into).collect(), ..self }
    }
}

/// A browser that is ready to be started on a sandbox.
#[derive(Debug)]
#[non_exhaustive]
pub struct BrowserLaunch {
    /// The address that it opens.
    pub url: String,
    /// The folder of the sandbox's profile. `None` if the browser is not of Chromium's family.
    pub profile: Option<PathBuf>,
    /// The command that runs it.
    pub command: Command,
    /// The file for what it prints in the background.
    log: PathBuf,
}

impl BrowserLaunch {
    /// Starts the browser in the background. It fails if the browser does so at once.
    pub async fn start(mut self) -> Result<()> {
        let program = self.command.get_program().display().to_string();
        let output = || File::options().append(true).open(&self.log).on("open", &self.log);
        disk::write_private(&self.log, b"")?;
        // In a group of its own, it outlives a Ctrl-C or the terminal.
        self.command.stdin(Stdio::null()).stdout(output()?).stderr(output()?).process_group(0);
        let mut child = tokio::process::Command::from(self.command)
            .spawn()
            .map_err(|error| Problem::new(format!("cannot run {program}: {error}")).refused())?;

        match tokio::time::timeout(START_TIME, child.wait()).await {
            Ok(Ok(status)) if !status.success() => {
                let log = disk::read_text(&self.log)?.unwrap_or_default();
                let last_line = log.lines().last().unwrap_or("it printed nothing");
                Err(Problem::new(format!("{program} failed ({status}): {last_line}")).refused())
            }
            _ => Ok(()),
        }
    }
}

/// Prepares the browser that `options` ask for.
pub(crate) async fn browser_launch(
    host: &Host,
    slot: &Slot,
    options: &OpenOptions,
    observer: Observer<'_>,
) -> Result<BrowserLaunch> {
    let status = slot_status(host, slot).await?;
    let pages = Page::all(host, slot, &status)?;
    let page = Page::choose(&pages, options.service.as_deref(), &status)?;
    let containers = service_containers(host, slot, &[]).await?;
    let page = &page.at_host(traefik::routed_host(&page.name, &containers).as_deref());
    let browser = Browser::find(host.env(), options.browser.as_deref())?;
    if let Some(warning) = page.warning(&status) {
        observer(Event::Warning(warning));
    }
    slot.record_use();

    let mut command = host.env().command(&browser.program);
    let mut url = page.named_url.as_ref().unwrap_or(&page.own_url);
    let mut profile_folder = None;
    if browser.is_chromium {
        let profile = Profile::of(slot);
        command.args(profile.flags(slot.name(), &rules::flags(slot)?).await?);
        command.envs(profile.locale(host.env()).map(|locale| ("LC_ALL", locale)));
        profile_folder = Some(profile.folder);
        let original = page.original_url.as_ref().unwrap_or(&page.own_url);
        url = match (&page.named_url, expects_own_origin(slot, page, &pages, &status).await?) {
            (Some(named), expected) if expected.is_none() || status.parked => named,
            (_, Some(true)) => &page.own_url,
            _ => original,
        };
    } else {
        observer(Event::Warning(not_covered(&browser, page)));
    }

    command.args(&options.args).arg(url);
    Ok(BrowserLaunch {
        url: url.clone(),
        profile: profile_folder,
        command,
        log: slot.dir.browser_log(),
    })
}

fn not_covered(browser: &Browser, page: &Page) -> Problem {
    let cookies = match page.named_url {
        Some(_) => "",
        None => ", and all stacks share their cookies, so one login can replace another",
    };
    Problem::new(format!(
        "in {}, an original address that a page names still leads to the main stack{cookies}",
        browser.program.display()
    ))
    .hint("to keep them apart, install Chromium, Chrome, Edge or Brave, or name one with --browser")
}
