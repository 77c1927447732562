//! Plays a user who writes marked files and rows, switches branches, edits the Compose file, runs
//! plain Compose and berth in random order, and kills berth. After each step every mark is in
//! place, in the trash or in an undo copy, unless a command named it for removal, and the main
//! stack is as it was.
//!
//! `BERTH_USER_STEPS` is the number of steps, and `BERTH_USER_SEED` picks them.

mod marks;
mod steps;

use std::path::PathBuf;
use std::thread;

use self::marks::Marks;
use crate::world::World;

/// A long run is shared out among users who work side by side.
const STEPS_A_USER: u64 = 170;

/// With `name`, no `.env` and a volume of a fixed name, plain Compose needs berth's guard.
const STACK: &str = "name: MAIN
x-tiny: &tiny {image: berth-example/base, init: true, stop_grace_period: 0s, command: sleep infinity}
services:
  app:
    <<: *tiny
    hostname: first
    volumes: [.:/app, ./data:/data, rows:/rows]
  extra: {<<: *tiny, volumes: [/anonymous]}
volumes: {rows: {name: MAIN-rows}}
";

/// The seed leaves `overwritten.log` if it runs on a user's rows without having been asked to.
const STEPS: &str = "
[[setup]]
name = 'migrate'
service = 'app'
run = 'sleep 0.3; touch /rows/schema'
inputs = ['infra.toml']

[[setup]]
name = 'seed'
service = 'app'
run = 'ls /rows /data | grep -q mark- && [ ! -e /app/asked.log ] && touch /app/overwritten.log; sleep 0.3'
inputs = ['infra.toml']
once = true
";

struct User {
    world: World,
    random: fastrand::Rng,
    /// The main stack's Compose project.
    main: String,
    worktrees: Vec<Worktree>,
    /// Every mark that was written to a file. No command names those for removal.
    files: Marks,
    /// Makes marks and branch names unique.
    counter: u32,
}

struct Worktree {
    dir: PathBuf,
    project: String,
    /// The branch that it was made on.
    name: String,
    /// The rows that its volumes, its data folder or its undo copy must hold.
    rows: Marks,
}

#[test]
fn no_order_of_commands_loses_work_or_touches_the_main_stack() {
    play_with(&[]);
}

#[test]
#[ignore = "slow: the same again, with steps and templates"]
fn nor_does_it_seed_over_rows_or_put_them_in_a_template() {
    play_with(&[("infra.toml", STEPS)]);
}

fn play_with(more_files: &[(&str, &str)]) {
    let number = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let steps: u64 = number("BERTH_USER_STEPS", 12);
    let seed: u64 = number("BERTH_USER_SEED", 1);
    let users = steps.div_ceil(STEPS_A_USER);
    let mut seeds = fastrand::Rng::with_seed(seed);
    thread::scope(|scope| {
        for index in 0..users {
            let random = seeds.fork();
            let named = thread::Builder::new().name(format!("seed {seed}, user {index}"));
            named
                .spawn_scoped(scope, move || {
                    User::new(random, more_files).play((steps + index) / users)
                })
                .unwrap();
        }
    });
}

impl User {
    fn new(random: fastrand::Rng, more_files: &[(&str, &str)]) -> Self {
        let main = format!("berth-test-{}", fastrand::u32(..));
        let stack = STACK.replace("MAIN", &main);
        let files = [
            ("compose.yaml", stack.as_str()),
            (".gitignore", "notes/\ndata/\n*.local\n*.log\n"),
            ("work.txt", ""),
            ("settings.py", ""),
        ];
        let world = World::new(&[&files, more_files].concat());
        Self { world, random, main, worktrees: Vec::new(), files: Marks::new(), counter: 0 }
    }

    #[allow(clippy::print_stdout, reason = "a failed test shows the steps that led there")]
    fn play(mut self, steps: u64) {
        self.world.docker("compose up -d").ok();
        self.world.docker("compose exec app touch /rows/mark-main /data/mark-folder").ok();
        let main_stack = marks::main_stack(&self.world, &self.main);

        for number in 1..=steps {
            let step = self.step();
            println!("{}, step {number}: {step}", thread::current().name().unwrap());
            assert_eq!(marks::main_stack(&self.world, &self.main), main_stack);
            let found = marks::in_files(&self.world);
            assert_eq!(Vec::from_iter(self.files.difference(&found)), [""; 0], "lost files");
            for worktree in &self.worktrees {
                let found = marks::rows(&self.world, worktree).all();
                assert_eq!(Vec::from_iter(worktree.rows.difference(&found)), [""; 0], "lost rows");
                assert!(!worktree.dir.join("overwritten.log").exists(), "seeded over rows");
            }
        }
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.world.docker("compose down -v").output();
    }
}
