//! `berth serve`: its proxy against Traefik's, waking against `berth up`, and many parked sandboxes.

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::fleet::{AT_ONCE, create_at_once, names};
use crate::bench::chromium::Tab;
use crate::bench::measure::{peak_megabytes, time_alternately, time_command};
use crate::bench::{Fixture, Line, Options, plain_compose};
use crate::process::Run;
use crate::workspace;

/// The share of Traefik's speed that the proxy should reach.
const TARGET: f64 = 0.9;
/// Just long enough to hold one of the looks for idle sandboxes, which are a minute apart.
const IDLE_TIME: Duration = Duration::from_secs(61);

/// `user` counts only for root, and its default names a group that Debian lacks.
const NGINX: &str = "user root; daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http { access_log off; keepalive_requests 1000000; server { listen 127.0.0.1:PORT; return 200 ok; } }";
/// By default Traefik too keeps more connections than the load has.
const TRAEFIK: &str = "[http.routers.web]\nrule = 'PathPrefix(`/`)'\nservice = 'web'
[http.services.web.loadBalancer]\nservers = [{ url = 'URL' }]\n";
/// Has wrk end with the seconds that 10,000 requests take, and those of the median one.
const WRK_SCRIPT: &str = "function done(all, latency)
  assert(all.errors.status + all.errors.read + all.errors.connect == 0, 'some requests failed')
  print(all.duration / all.requests / 100, latency:percentile(50) / 1e6)
end";

/// A program that is killed when this is dropped.
struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A running `berth serve`.
struct Serve {
    process: Background,
    port: String,
    token: String,
}

impl Serve {
    fn start(fixture: &Fixture) -> Result<Self> {
        let mut command = fixture.berth(&fixture.path("."), "serve --port 0 --park-after 30m");
        let mut process = Background(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let mut link = String::new();
        BufReader::new(process.0.stdout.as_mut().context("no pipe was made")?)
            .read_line(&mut link)?;
        let parts = link.trim().rsplit(':').next().and_then(|rest| rest.split_once("/#token="));
        let (port, token) = parts.context("`berth serve` printed no link")?;
        Ok(Self { process, port: port.to_owned(), token: token.to_owned() })
    }

    /// A command that gets `path` from `host`.
    fn curl(&self, host: &str, path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--silent", "--show-error", "--noproxy", "*"]);
        curl.arg(format!("http://{host}:{}{path}", self.port));
        curl
    }

    /// The seconds of processor time that it and its children have used.
    fn processor_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.0.id()))?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let hundredths: Result<f64, _> = fields.skip(11).take(4).map(str::parse::<f64>).sum();
        Ok(hundredths? / 100.0)
    }
}

/// The same nginx, as a sandbox's process, through each proxy.
pub(in crate::bench) fn proxy(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let programs = install_programs()?;
    let settings = format!(
        "[sandbox.ports]\nPORT = 18080\n[processes.web]\nport = 'PORT'\n\
         run = 'mkdir -p var/tmp/nginx && sed s/PORT/$PORT/ nginx.in > nginx.conf && exec \"{}\" -e stderr -p . -c nginx.conf'\n",
        programs.join("nginx").display()
    );
    let main = fixture.repository("proxy", &[("infra.toml", &settings), ("nginx.in", NGINX)])?;
    let worktree = fixture.sandbox(&main, "a")?;
    let lines = compare_proxies(fixture, options, &programs, &status(fixture, &worktree)?);
    fixture.berth(&worktree, "stop").read()?;
    lines
}

fn compare_proxies(
    fixture: &Fixture,
    options: &Options,
    programs: &Path,
    status: &Value,
) -> Result<Vec<Line>> {
    let name = status["names"]["web"].as_str().context("the process has no name")?;
    let direct = status["ports"][0]["published"].to_string();
    let serve = Serve::start(fixture)?;
    let (_traefik, traefik) = start_traefik(fixture, programs, &direct)?;
    fs::write(fixture.path("wrk.lua"), WRK_SCRIPT)?;

    // `figure` counts from the end of what `WRK_SCRIPT` prints.
    let load = |port: &str, connections: u32, figure: usize| -> Result<f64> {
        let mut wrk = Command::new(programs.join("wrk"));
        wrk.args([
            "-t1",
            "-d3",
            &format!("-c{connections}"),
            "-H",
            &format!("Host: {name}:{port}"),
        ]);
        let printed = wrk
            .arg("-s")
            .arg(fixture.path("wrk.lua"))
            .arg(format!("http://127.0.0.1:{port}/"))
            .read()?;
        Ok(printed.split_whitespace().nth_back(figure).unwrap_or_default().parse()?)
    };
    let [ours, theirs, our_median, direct_median] = time_alternately(
        options.runs(),
        [
            &|| load(&serve.port, 32, 1),
            &|| load(&traefik, 32, 1),
            &|| load(&serve.port, 1, 0),
            &|| load(&direct, 1, 0),
        ],
    )?;
    Ok(vec![
        Line::time("10,000 requests through `berth serve`, 32 at once", &ours)
            .against("Traefik", &theirs)
            .at_most(1.0 / TARGET),
        Line::time("The median request through it, one at a time", &our_median)
            .against("direct", &direct_median)
            .adds_at_most(0.001),
    ])
}

/// Installs Traefik, nginx and wrk once, and returns their folder.
fn install_programs() -> Result<PathBuf> {
    let root = workspace::scratch().join("proxies");
    let prefix = root.join("environment");
    if !prefix.join("bin/wrk").exists() {
        let mut install = Command::new("micromamba");
        install.args(["create", "--yes", "--override-channels", "--channel=conda-forge"]);
        install.arg("--root-prefix").arg(&root).arg("--prefix").arg(&prefix);
        install.args(["traefik", "nginx", "wrk"]).read()?;
    }
    Ok(prefix.join("bin"))
}

/// Starts Traefik in front of the port `backend`, and returns it with its own port.
fn start_traefik(
    fixture: &Fixture,
    programs: &Path,
    backend: &str,
) -> Result<(Background, String)> {
    let routes = fixture.path("traefik-routes.toml");
    fs::write(&routes, TRAEFIK.replace("URL", &format!("http://127.0.0.1:{backend}")))?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;

    let mut command = Command::new(programs.join("traefik"));
    command
        .arg(format!("--entrypoints.web.address={address}"))
        .arg("--global.checknewversion=false");
    command.arg(format!("--providers.file.filename={}", routes.display()));
    let traefik = Background(command.stdout(Stdio::null()).spawn()?);
    repeat_until("Traefik listens", || Ok(TcpStream::connect(address).is_ok()))?;
    // It reads its routes a moment later.
    thread::sleep(Duration::from_secs(1));
    Ok((traefik, address.port().to_string()))
}

/// The first request to the parked example, against `berth up`.
pub(in crate::bench) fn wake(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let worktree = fixture.sandbox(&plain_compose::check_out_shop(fixture)?, "parked")?;
    let name = status(fixture, &worktree)?["names"]["web"]
        .as_str()
        .context("`web` has no name")?
        .to_owned();
    let serve = Serve::start(fixture)?;
    let once_parked = |command| {
        park_all(fixture, &worktree)?;
        time_command(command)
    };
    let [ours, theirs] = time_alternately(
        options.runs(),
        [&|| once_parked(serve.curl(&name, "/")), &|| once_parked(fixture.berth(&worktree, "up"))],
    )?;
    Ok(vec![
        Line::time("A request that wakes the example", &ours)
            .against("`berth up`", &theirs)
            .at_most(1.1),
    ])
}

/// What it costs to watch many parked sandboxes, and to show them on the page.
pub(in crate::bench) fn parked(fixture: &Fixture, options: &Options) -> Result<Vec<Line>> {
    let count = options.sandboxes_or(200);
    let main = fixture.small_project("small")?;
    for batch in names(count).chunks(AT_ONCE) {
        create_at_once(fixture, &main, batch)?;
    }
    park_all(fixture, &main)?;

    let serve = Serve::start(fixture)?;
    let page = format!("http://localhost:{}/", serve.port);
    let mut tab = Tab::open(&fixture.path("profile"), "[data-project]", count)?;
    tab.time_load(&format!("{page}#token={}", serve.token))?;
    let tab = RefCell::new(tab);
    let list = || {
        let mut curl = serve.curl("localhost", "/api/sandboxes");
        curl.args(["--oauth2-bearer", &serve.token]);
        time_command(curl)
    };
    // The browser is still putting the last page away.
    let after_pause = |job: &dyn Fn() -> Result<f64>| {
        thread::sleep(Duration::from_millis(300));
        job()
    };
    let [loads, theirs, lists] = time_alternately(
        options.quick_runs(),
        [
            &|| tab.borrow_mut().time_load(&page),
            &|| after_pause(&|| time_command(fixture.berth(&main, "ls --all"))),
            &list,
        ],
    )?;
    drop(tab);

    let before = serve.processor_seconds()?;
    thread::sleep(IDLE_TIME);
    let percent = 100.0 * (serve.processor_seconds()? - before) / IDLE_TIME.as_secs_f64();
    let megabytes = peak_megabytes(serve.process.0.id()).context("its memory is unknown")?;
    Ok(vec![
        Line::time(
            format!("The page in Chromium, until it shows {count} parked sandboxes"),
            &loads,
        )
        .against("`berth ls --all`", &theirs)
        .at_most(2.0),
        Line::time("Its request for the list", &lists),
        Line::megabytes("`berth serve` with those, peak memory", megabytes, 40.0),
        Line::percent("Its share of a core while idle", percent, 1.0),
    ])
}

/// Parks every sandbox of the repository around `folder` that has been started.
fn park_all(fixture: &Fixture, folder: &Path) -> Result<()> {
    repeat_until("every sandbox is parked", || {
        fixture.berth(folder, "stop --idle 1ms").read()?;
        let all: Vec<Value> = serde_json::from_str(&fixture.berth(folder, "ls --json").read()?)?;
        Ok(all.iter().all(|each| each["parked"] == true || each["state"] == "provisioned"))
    })
}

fn status(fixture: &Fixture, worktree: &Path) -> Result<Value> {
    Ok(serde_json::from_str(&fixture.berth(worktree, "status --json").read()?)?)
}

fn repeat_until(what: &str, holds: impl Fn() -> Result<bool>) -> Result<()> {
    for _ in 0..300 {
        if holds()? {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(100));
    }
    bail!("gave up waiting until {what}")
}
