//! From a host name to its sandbox and port.
//!
//! A name is looked up when it is asked for, and the answer serves for a second. So a request reads
//! no file, and a sandbox that gets none costs nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use provision::{Berth, Route, RouteState, Sandbox, Scope};

use super::notice::Notice;

/// How long a name is taken to lead to a running service without another look.
const VALID_FOR: Duration = Duration::from_secs(1);

/// What a host name leads to.
pub(super) struct Site {
    pub(super) sandbox: Sandbox,
    pub(super) route: Route,
    /// Every route of the sandbox.
    pub(super) routes: Vec<Route>,
    read_at: Instant,
}

/// How sure a look-up has to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Check {
    /// A recent answer will do, if it says that the service runs.
    Recent,
    /// The sandbox's files are read again.
    Files,
    /// The engine is asked too.
    Engine,
}

/// The last answer for one name. Requests that need a new one wait for the same look-up.
type Entry = Arc<tokio::sync::Mutex<Option<Arc<Site>>>>;

/// The names that were asked for of late.
pub(super) struct Sites {
    berth: Berth,
    entries: Mutex<HashMap<String, Entry>>,
}

impl Sites {
    pub(super) fn new(berth: Berth) -> Self {
        Self { berth, entries: Mutex::default() }
    }

    pub(super) async fn find(&self, name: &str, check: Check) -> Result<Arc<Site>, Notice> {
        let asked_at = Instant::now();
        let entry = self.entry(name);
        let mut last = entry.lock().await;
        if let Some(site) = last.as_ref()
            && (site.read_at >= asked_at || (check == Check::Recent && site.is_valid_at(asked_at)))
        {
            return Ok(site.clone());
        }
        *last = None;
        let site = Box::pin(self.look_up(name, check)).await?;
        Ok(last.insert(Arc::new(site)).clone())
    }

    /// Forgets the answers that no longer serve.
    pub(super) fn sweep(&self) {
        let now = Instant::now();
        let is_valid =
            |last: &Option<Arc<Site>>| last.as_ref().is_some_and(|site| site.is_valid_at(now));
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|_, entry| entry.try_lock().ok().is_none_or(|last| is_valid(&last)));
    }

    fn entry(&self, name: &str) -> Entry {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.entry(name.to_owned()).or_default().clone()
    }

    async fn look_up(&self, name: &str, check: Check) -> Result<Site, Notice> {
        let read_at = Instant::now();
        let (berth, name) = (self.berth.clone(), name.to_owned());
        let reading = tokio::task::spawn_blocking(move || read_site(&berth, &name, read_at));
        let mut site = reading.await.map_err(|error| Notice::Failed(vec![error.to_string()]))??;

        let lacks_port = site.route.port.published.is_none();
        if check == Check::Engine || lacks_port || matches!(site.route.state, RouteState::Down(_)) {
            match site.sandbox.confirm_route(site.route.clone()).await {
                Ok(route) => site.route = route,
                Err(error) if lacks_port => return Err(error.into()),
                // Without the engine, the files are the best guess.
                Err(_) => {}
            }
        }
        Ok(site)
    }
}

impl Site {
    fn is_valid_at(&self, now: Instant) -> bool {
        self.route.state == RouteState::Open && now.duration_since(self.read_at) < VALID_FOR
    }
}

/// Finds `name` in berth's files, and records the request there.
fn read_site(berth: &Berth, name: &str, read_at: Instant) -> Result<Site, Notice> {
    let labels = name.strip_suffix(".localhost").unwrap_or(name);
    let (service, project) = labels.rsplit_once('.').unwrap_or(("", labels));
    let sandbox = sandbox_called(berth.sandboxes(Scope::All)?, project).ok_or(Notice::NoSandbox)?;
    let routes = sandbox.routes()?;

    let full_name = format!("{service}.{}.localhost", sandbox.project());
    let Some(route) = routes.iter().find(|route| service.is_empty() || route.host == full_name)
    else {
        return Err(Notice::NoService(routes));
    };
    if route.host != name {
        return Err(Notice::Moved(route.host.clone()));
    }
    sandbox.record_request();
    Ok(Site { route: route.clone(), sandbox, routes, read_at })
}

/// The sandbox of `project`, which may be written without its random ending if only one fits.
fn sandbox_called(mut all: Vec<Sandbox>, project: &str) -> Option<Sandbox> {
    if let Some(index) = all.iter().position(|each| each.project().as_str() == project) {
        return Some(all.swap_remove(index));
    }
    all.retain(|each| {
        each.project().as_str().rsplit_once('-').is_some_and(|(stem, _)| stem == project)
    });
    all.pop().filter(|_| all.is_empty())
}
