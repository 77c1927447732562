//! Plain `docker compose` in a worktree means the sandbox, or fails before it acts.

use std::path::Path;

use crate::world::{Sandbox, World, read};

const STACK: &str = "name: NAME
services:
  app:
    image: berth-example/base
    init: true
    stop_grace_period: 0s
    command: sleep infinity
    ports: ['127.0.0.1:18765:80/udp']
    volumes: [rows:/rows]
volumes: {rows: {name: NAME-rows}}
";
const OWN_OVERRIDE: &str = "---\nservices: {app: {hostname: own}}\n";

type Files<'a> = &'a [(&'a str, &'a str)];

/// The project that plain Compose loads in `dir`, if it loads one.
fn config(world: &World, dir: &Path) -> Option<serde_json::Value> {
    let ran = world.command(dir, "docker", "compose config --format json").output();
    (ran.code == Some(0)).then(|| ran.json())
}

#[track_caller]
fn assert_means(world: &World, dir: &Path, sandbox: &Sandbox) {
    let project = config(world, dir).unwrap();
    assert_eq!(project["name"], *sandbox.project);
    assert_eq!(project["volumes"]["rows"]["name"], format!("{}_rows", sandbox.project));
    let port = sandbox.port("app", 80).to_string();
    assert_eq!(project["services"]["app"]["ports"][0]["published"], port);
}

#[test]
fn in_each_layout_it_means_the_sandbox_or_fails_with_git_status_clean() {
    let stack = STACK.replace("NAME", "x");
    let (compose, tracked_env) = (("compose.yaml", stack.as_str()), (".env", "A=1\n"));
    let listing_env = (".env", "COMPOSE_FILE=compose.yaml:own.yml\n");
    let unnamed = stack.replace("{name: x-rows}", "{}");
    let first_override = ("compose.override.yml", OWN_OVERRIDE);
    // Each with the folders from which it means the sandbox. From the others it fails.
    let layouts: [(Files, &[&str], &[&str]); 9] = [
        (&[compose, listing_env, ("own.yml", OWN_OVERRIDE), (".gitignore", "own.yml")], &[], &[""]),
        (&[compose], &["", "src"], &[]),
        (&[compose, tracked_env], &["", "src"], &[]),
        (&[compose, tracked_env, (".gitignore", ".env")], &["", "src"], &[]),
        (&[compose, tracked_env, ("docker-compose.override.yml", OWN_OVERRIDE)], &["", "src"], &[]),
        (&[compose, first_override], &[], &["", "src"]),
        (&[("compose.yaml", &unnamed), first_override], &[""], &[]),
        (&[("docker-compose.yml", &stack), tracked_env, first_override], &[], &["", "src"]),
        (
            &[compose, tracked_env, first_override, (".gitignore", "*.override.yml")],
            &[],
            &["", "src"],
        ),
    ];
    for (files, meaning, failing) in layouts {
        let world = World::new(&[files, &[("src/x", "")]].concat());
        let sandbox = world.sandbox("a --no-start");
        let dir = &sandbox.dir;
        // Reading the project again must not take berth's own files for the user's.
        assert_eq!(world.sandbox("a --no-start").status, sandbox.status, "{files:?}");
        meaning.iter().for_each(|folder| assert_means(&world, &dir.join(folder), &sandbox));
        failing.iter().for_each(|folder| assert_eq!(config(&world, &dir.join(folder)), None));
        if files.iter().any(|(_, text)| *text == OWN_OVERRIDE) {
            world.berth(dir, "compose config").ok().prints("hostname: own");
            assert!(
                config(&world, dir).is_none_or(|all| all["services"]["app"]["hostname"] == "own")
            );
        }
        assert_eq!(world.git(dir, "status --porcelain").ok().stdout, "", "{files:?}");

        world.berth(dir, "done --keep-worktree").ok();
        assert_eq!(config(&world, dir), None, "{files:?}");
        assert_eq!(world.berth(dir, "done --json").ok().json()["kept_count"], 0, "{files:?}");
    }
}

#[test]
fn the_main_stacks_volume_outlasts_a_subfolder_and_a_fresh_env_file() {
    let name = format!("berth-test-{}", fastrand::u32(..));
    let fixed = STACK.replace("NAME", &name);
    let unnamed = STACK.replace("{name: NAME-rows}", "{}").replace("NAME", &name);
    let env = format!("COMPOSE_PROJECT_NAME={name}\n");
    let cases: [(Files, &str, &str); 2] = [
        (&[("compose.yaml", &fixed), ("compose.override.yml", OWN_OVERRIDE)], "-rows", "cd src"),
        (&[("compose.yaml", &unnamed), (".env", &env)], "_rows", "cp ../app/.env ."),
    ];
    for (files, suffix, step) in cases {
        let world = World::new(&[files, &[("src/x", ""), (".gitignore", ".env")]].concat());
        world.docker("compose create").ok();
        world.docker("compose down").ok();
        let dir = world.sandbox("a").dir;
        world.command(&dir, "sh", "-c").arg(format!("{step}; docker compose down -v")).output();
        let found = world.docker(&format!("volume inspect {name}{suffix}")).output();
        world.docker("compose down -v").ok();
        assert_eq!(found.code, Some(0), "{step}");
    }
}

#[test]
fn down_never_takes_the_main_stacks_volume() {
    let name = format!("berth-test-{}", fastrand::u32(..));
    let stack = STACK.replace("NAME", &name);
    let env = format!("COMPOSE_PROJECT_NAME={name}\nURL=http://localhost:18765\n");
    let broken = stack.replace("command:", "entrypoint: /absent\n    command:");
    let mut survived = Vec::new();
    for (stack, env, ignored, words, code) in [
        (&stack, "", "", "new a --no-start", 0),
        (&stack, &*env, "", "new a --no-start", 0),
        (&broken, &*env, ".env", "new a", 1),
        (&stack, "", "", "new a --no-start --base untrusted", 1),
    ] {
        let world = World::new(&[("compose.yaml", stack), (".env", env), (".gitignore", ignored)]);
        let untrusted =
            "git checkout -qb untrusted; echo \"sandbox.secrets.A = 'cmd://true'\" >infra.toml
            git add -A; git commit -qm x; git checkout -q main";
        world.command(&world.main, "sh", "-ec").arg(untrusted).ok();
        world.docker("compose create").ok();
        let made = world.berth(&world.main, words).output();
        let dir = world.root.join("app-a");
        world.command(&dir, "docker", "compose down -v").output();
        survived
            .push(world.docker(&format!("volume inspect {name}-rows")).output().code == Some(0));
        world.docker("compose down -v").ok();

        assert_eq!(made.code, Some(code), "{made:?}");
        assert_eq!(made.stderr.contains("can reach the main stack"), code == 0 && !env.is_empty());
        assert!(ignored.is_empty() || !read(dir.join(".env")).contains("18765"));
    }
    assert_eq!(survived, [true; 4]);
}
