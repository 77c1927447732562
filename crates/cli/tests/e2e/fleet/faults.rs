//! Kills berth, or cuts it off from the engine, at random instants of `new`, `stop`, `up` and
//! `done`. Repeating the command or `gc` must then reach a right state.
//!
//! `BERTH_FAULTS` is the number of faults, and `BERTH_FAULT_SEED` picks them and their instants.

#[cfg(target_os = "linux")]
mod every_command;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::proxy::Proxy;
use super::{COMPOSE, assert_has_its_data, list, plant_data, project, states};
use crate::world::{Ran, Sandbox, World, read, write};

/// A long run is shared out among installations that work side by side.
const FAULTS_A_LANE: u64 = 50;
const MAX_LANES: u64 = 5;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// `kill -9` of berth alone, which git and Compose outlive.
    Kill,
    /// `kill -9` of berth and its children.
    KillGroup,
    /// Ctrl-C, which a terminal sends to all of them.
    Interrupt,
    /// The engine is gone until the command has ended.
    Outage,
    /// The open connections break, and new ones work.
    Blip,
}

const FAULTS: [Fault; 5] =
    [Fault::Kill, Fault::KillGroup, Fault::Interrupt, Fault::Outage, Fault::Blip];

struct Lane {
    world: World,
    proxy: Proxy,
    random: fastrand::Rng,
    /// The faults that are still to come. One counts only if its command was running.
    remaining: u64,
    /// How long each command last took undisturbed.
    takes: BTreeMap<&'static str, Duration>,
}

#[test]
fn after_any_fault_the_same_command_or_gc_reaches_a_right_state() {
    in_lanes(8, Lane::run);
}

/// Shares the faults out among lanes, each with a project of its own, and has them `run`.
fn in_lanes(default_count: u64, run: fn(Lane)) {
    let number = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let count: u64 = number("BERTH_FAULTS", default_count);
    let seed = number("BERTH_FAULT_SEED", 1);
    // berth waits a while for a TCP port to listen, and most instants would fall in that wait.
    let compose = COMPOSE.replace(":80'", ":80/udp'");
    let lanes = count.div_ceil(FAULTS_A_LANE).min(MAX_LANES);
    let mut seeds = fastrand::Rng::with_seed(seed);
    thread::scope(|scope| {
        for index in 0..lanes {
            let (random, remaining) = (seeds.fork(), (count + index) / lanes);
            let world = project(&compose);
            let proxy = Proxy::start(&world);
            let lane = Lane { world, proxy, random, remaining, takes: BTreeMap::new() };
            let named = thread::Builder::new().name(format!("seed {seed}, lane {index}"));
            named.spawn_scoped(scope, move || run(lane)).unwrap();
        }
    });
}

impl Lane {
    fn run(mut self) {
        let bystander = self.world.sandbox("bystander");
        plant_data(&self.world, &bystander);
        let objects = self.world.objects();
        for round in (0..).map(|number| format!("b{number}")) {
            if self.remaining == 0 {
                break;
            }
            let sandbox = self.make(&round);
            self.stop_and_start(&sandbox, &round);
            self.remove(&sandbox, &round);

            let world = &self.world;
            assert_eq!(states(world), ["bystander: running"]);
            assert_eq!(self.objects(&sandbox), objects, "an object leaked");
            assert_eq!(fs::read_dir(world.home.join("slots")).unwrap().count(), 1);
            assert_eq!(world.git(&world.main, "worktree list").ok().stdout.lines().count(), 2);
            assert_has_its_data(world, &bystander);
        }
        assert_eq!(read(self.world.main.join(".env")), "EDITION=first\n");
        self.world.berth(&self.world.main, "done bystander").ok();
        assert_eq!(self.world.objects(), [""; 0]);
    }

    fn make(&mut self, branch: &str) -> Sandbox {
        self.disturb("new", branch);
        self.sometimes_collect();
        let (world, sandbox) = (&self.world, self.world.sandbox(branch));
        self.assert_sound(&sandbox, "running");
        assert_eq!(world.git(&sandbox.dir, "status --porcelain").ok().stdout, "");
        plant_data(world, &sandbox);
        write(sandbox.dir.join("notes.local"), branch);
        write(sandbox.dir.join("work.txt"), branch);
        world.commit(&sandbox.dir);
        sandbox
    }

    fn stop_and_start(&mut self, sandbox: &Sandbox, branch: &str) {
        let named = format!("--sandbox {branch}");
        for (command, state) in [("stop", "stopped"), ("up", "running")] {
            if command == "up" && self.random.bool() {
                // Compose now has to replace the container that holds the data.
                let file = sandbox.dir.join("compose.yaml");
                write(&file, &read(&file).replace("interval: 1s", "interval: 2s"));
                self.world.commit(&sandbox.dir);
                // It takes longer, so it is timed under another name.
                self.disturb("sandbox start", &named);
            } else {
                self.disturb(command, &named);
            }
            self.sometimes_collect();
            self.world.berth(&sandbox.dir, command).ok();
            self.assert_sound(sandbox, state);
        }
        assert_has_its_data(&self.world, sandbox);
    }

    fn remove(&mut self, sandbox: &Sandbox, branch: &str) {
        self.disturb("done", branch);
        self.sometimes_collect();
        let world = &self.world;
        if list(world).iter().any(|each| each["name"] == branch) {
            world.berth(&world.main, "done").arg(branch).ok();
        }
        // `gc` leaves a worktree that `done` had not begun to delete, and leaves it whole.
        if sandbox.dir.exists() {
            assert_eq!(read(sandbox.dir.join("notes.local")), branch);
            assert!(read(sandbox.dir.join(".env")).starts_with("EDITION=first\n"));
            world.git(&world.main, "worktree remove").arg(&sandbox.dir).ok();
        } else {
            let trash = world.home.join("trash").join(&sandbox.project);
            assert_eq!(read(trash.join("notes.local")), branch);
        }
        assert_eq!(world.git(&world.main, &format!("show {branch}:work.txt")).ok().stdout, branch);
    }

    /// Runs a command with a fault. The first time it runs without, to learn how long it takes.
    #[allow(clippy::print_stdout, reason = "a failed test shows the faults that led there")]
    fn disturb(&mut self, command: &'static str, rest: &str) {
        let proxy = &self.proxy;
        // This frees the ends of earlier commands' connections.
        proxy.cut(false);
        proxy.take_over(&self.world);
        let (fault, share) = (self.random.choice(FAULTS).unwrap(), self.random.f64());
        let known = self.takes.get(command).filter(|_| self.remaining > 0);
        let instant = known.map_or(Duration::MAX, |time| time.mul_f64(share));

        let words = format!("{command} {rest}");
        let mut run =
            self.world.berth(&self.world.main, &words).env("DOCKER_HOST", proxy.address());
        run.command.process_group(0);
        let (mut child, began) = (run.spawn(), Instant::now());
        while began.elapsed() < instant {
            if child.try_wait().unwrap().is_some() {
                self.takes.insert(command, began.elapsed());
                let ran = Ran::from(child);
                return assert_eq!(ran.code, Some(0), "{words}: {ran:?}");
            }
            thread::sleep(Duration::from_millis(2));
        }
        let pid = Pid::from_child(&child);
        // It may have ended a moment ago, which some systems report as an error.
        match fault {
            Fault::Kill => drop(kill_process(pid, Signal::KILL)),
            Fault::KillGroup => drop(kill_process_group(pid, Signal::KILL)),
            Fault::Interrupt => drop(kill_process_group(pid, Signal::INT)),
            Fault::Outage => proxy.cut(true),
            Fault::Blip => proxy.cut(false),
        }
        let ran = Ran::from(child);
        proxy.cut(false);
        let lane = thread::current().name().unwrap().to_owned();
        println!("{lane}: {fault:?} after {instant:.0?} of `{words}`, which gave {:?}", ran.code);
        // 255 is the Docker CLI's, when Ctrl-C has ended Compose.
        assert!(matches!(ran.code, None | Some(0 | 1 | 125 | 130 | 255)), "{ran:?}");
        self.remaining -= 1;
    }

    fn sometimes_collect(&mut self) {
        if self.random.bool() {
            self.world.berth(&self.world.main, "gc --yes").ok();
        }
    }

    /// The engine may finish a killed Compose's request after its half-made sandbox has been
    /// removed. Only that is left to another `gc`, and nothing of `current`.
    fn objects(&self, current: &Sandbox) -> Vec<String> {
        let objects = self.world.objects();
        // A Compose that is cut off while it replaces a container leaves an id before its name.
        let is_known =
            |name: &String| name.contains(&current.project) || name.contains("-bystander-");
        if objects.iter().all(is_known) {
            return objects;
        }
        let collected = self.world.berth(&self.world.main, "gc --yes").ok();
        assert!(collected.stdout.contains("no longer registered"), "{objects:#?}\n{collected:?}");
        self.world.objects()
    }

    /// The sandbox is in `state` with one of each object, and no port has been given twice.
    #[track_caller]
    fn assert_sound(&self, sandbox: &Sandbox, state: &str) {
        let all = list(&self.world);
        let own = all.iter().find(|each| each["project"] == *sandbox.project).unwrap();
        assert_eq!(own["state"], state, "{own:#}");
        assert_eq!(Path::new(own["worktree"].as_str().unwrap()), sandbox.dir);
        let ports: BTreeSet<_> = all.iter().map(|s| s["ports"][0]["published"].as_u64()).collect();
        assert_eq!((all.len(), ports.len()), (2, 2), "{all:#?}");
        let objects = self.objects(sandbox);
        assert_eq!(objects.len(), 8, "{objects:#?}");
    }
}
