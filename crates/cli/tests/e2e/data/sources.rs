//! Where data can come from, what counts as data, and what is refused.

use std::path::Path;

use provision::{Berth, Target};

use super::scene::{Plain, STACK, Scene, mark_script};
use crate::world::{Sandbox, read, write};

const GENERATED: &str = "[sandbox.secrets]\nPASSWORD = 'generate://'\n";

fn password(scene: &Scene, dir: &Path) -> String {
    scene.sh(dir, "app", "printf %s \"$PASSWORD\"").ok().stdout
}

#[test]
fn a_snapshot_outlives_its_sandbox_and_is_the_default_of_a_first_start() {
    let scene = Scene::small(&[("infra.toml", &format!("[sandbox]\nfrom = 'seed'\n{GENERATED}"))]);
    let made = scene.berth(&scene.main, "new first --json --timings").ok();
    let made = made.says("starting with no data: there is no sandbox or snapshot named `seed`");
    assert!(!made.stderr.contains("Creating"), "{}", made.stderr);
    assert_eq!(made.json()["timings"]["critical_path"][0]["service"], "app");
    let first = Sandbox::from(made.json()).dir;
    scene.mark(&first, "seed");
    let secret = password(&scene, &first);
    let saved = scene.berth(&first, "snapshot save seed --json").ok();
    let head = scene.git(&first, "rev-parse HEAD").ok().stdout;
    assert_eq!(
        (&saved.json()["branch"], &saved.json()["commit"]),
        (&"first".into(), &head.trim().into())
    );
    assert!(!saved.stdout.contains(&secret));
    scene.berth(&first, "snapshot save seed").exits(1).says("--force");
    scene.berth(&scene.main, "done first").ok();

    let second = scene.sandbox("second").dir;
    scene.expect_mark(&second, "seed");
    assert_eq!(password(&scene, &second), secret);
    scene.mark(&second, "own");
    scene.berth(&second, "up").ok();
    scene.berth(&second, "up --from seed").exits(1).says("has data already");
    scene.berth(&second, "up --from second").exits(2).says("a copy of itself");
    scene.expect_mark(&second, "own");

    scene.berth(&second, "up --from empty --force").ok();
    assert_eq!(
        scene.sh(&second, "app", "find /named /anonymous /folder -type f").ok().stdout,
        "/folder/.gitkeep\n"
    );
    scene.berth(&scene.main, "new third --from sead").exits(2).says("did you mean `seed`?");
    assert_eq!(scene.git(&scene.main, "branch --list third").ok().stdout, "");
    assert!(!scene.root.join("app-third").exists());

    scene.berth(&scene.main, "done second").ok();
    scene.berth(&scene.main, "snapshot rm seed").ok();
    assert_eq!(scene.objects(), [""; 0]);
}

#[test]
fn main_is_copied_with_its_values_whether_it_runs_or_not() {
    let scene = Scene::small(&[("infra.toml", &format!("{GENERATED}TOKEN = 'generate://'\n"))]);
    write(scene.main.join(".env"), "PASSWORD='of $main'\n");
    let plain = Plain::up(&scene, "plain");
    scene.docker("compose exec -T app sh -ec").arg(mark_script("main")).ok();

    let made = scene.berth(&scene.main, "new copy --from main").ok().says("paused 1 container");
    let made = made.says("the main checkout has no value for TOKEN");
    let copy = Path::new(made.stdout.trim_end());
    scene.expect_mark(copy, "main");
    assert_eq!(password(&scene, copy), "of $main");
    assert_eq!(scene.paused(&plain.project), "");

    scene.mark(copy, "copy");
    scene.docker("compose stop").ok();
    scene.berth(copy, "up --from main --force").ok();
    scene.expect_mark(copy, "main");
    assert_eq!(scene.docker("compose ps --quiet").ok().stdout, "");
}

#[test]
fn only_what_is_the_sandboxs_own_data_is_replaced() {
    let mounts = "named:/named, cache:/cache, ./linked:/linked, ./logs:/logs,";
    let stack = STACK.replace("named:/named,", mounts) + "  cache:\n";
    let config =
        "[sandbox.data]\nexclude = ['cache', './logs']\n[sandbox.share]\npaths = ['../outside']\n";
    let ignored = "linked\nlogs\nfolder/*\n!folder/.gitkeep\n";
    let scene =
        Scene::small(&[("compose.yaml", &stack), ("infra.toml", config), (".gitignore", ignored)]);
    let dir = scene.sandbox("work --no-start").dir;
    write(scene.root.join("outside/precious"), "kept");
    std::fs::remove_dir(dir.join("linked")).unwrap();
    std::os::unix::fs::symlink("../outside", dir.join("linked")).unwrap();
    scene.berth(&dir, "trust").ok();
    scene.berth(&dir, "up").ok();
    scene.mark(&dir, "saved");
    scene.berth(&dir, "snapshot save before").ok();

    // The branch moves on: it renames a volume, and edits the folder's tracked file.
    scene.sh(&dir, "app", "touch /cache/later /logs/later /linked/later").ok();
    write(
        dir.join("compose.yaml"),
        &stack.replace("[named:", "[renamed:").replace("  named:", "  renamed:"),
    );
    write(dir.join("folder/.gitkeep"), "edited");
    scene.berth(&dir, "up").ok();
    scene.mark(&dir, "later");
    scene.berth(&dir, "snapshot restore before").ok().says("renamed got the data of named");
    let files = "find /named /anonymous /folder /cache /logs /linked -type f | sort | xargs";
    assert_eq!(
        scene.sh(&dir, "app", files).ok().stdout,
        "/anonymous/mark-saved /cache/later /folder/.gitkeep /folder/mark-saved /linked/later \
         /linked/precious /logs/later /named/mark-saved\n"
    );
    assert_eq!(read(dir.join("folder/.gitkeep")), "edited");
}

#[test]
fn data_that_would_not_fit_is_refused_while_the_old_is_in_use() {
    let scene = Scene::small(&[]);
    let large = scene.sandbox("large").dir;
    scene.sh(&large, "app", "head -c 3000000 /dev/urandom >/named/bulk").ok();
    let small = scene.sandbox("small --no-start").dir;
    let one_megabyte = "    driver_opts: {type: tmpfs, device: tmpfs, o: size=1m}\n";
    write(small.join("compose.yaml"), &format!("{STACK}{one_megabyte}"));
    scene.berth(&large, "up --from small --force").exits(2).says("`small` has no data to copy");
    scene.berth(&small, "up").ok();
    scene.mark(&small, "old");

    let before = scene.objects();
    scene.berth(&small, "up --from large --force").exits(1).says("there is no room");
    scene.expect_mark(&small, "old");
    assert_eq!(scene.objects(), before);
}

#[test]
#[ignore = "slow: restores several times"]
fn a_checkpoint_is_gone_back_to_once_even_without_a_shell() {
    let image =
        "FROM berth-example/base\nRUN mkdir /named && touch /named/from-image && rm /bin/sh\n";
    let stack = STACK.replace("image: berth-example/base", "build: .");
    let scene = Scene::small(&[("compose.yaml", &stack), ("Dockerfile", image)]);
    let dir = scene.sandbox("work").dir;
    let touch = |name| {
        let words = format!("exec app -- touch /named/{name} /anonymous/{name} /folder/{name}");
        scene.berth(&dir, &words).ok()
    };
    let count = |name| {
        let words = format!("exec app -- find /named /anonymous /folder -name {name}");
        scene.berth(&dir, &words).ok().stdout.lines().count()
    };
    // Each call finds the sandbox anew, as a new process would.
    let sandbox = || Berth::new(&scene.home, std::env::vars_os()).find(&Target::at(&dir)).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();

    touch("before");
    runtime.block_on(sandbox().checkpoint(&drop)).unwrap();
    assert_eq!(scene.snapshots(), [""; 0]);
    touch("after");
    runtime.block_on(sandbox().reset(&drop)).unwrap();
    assert_eq!([count("before"), count("after"), count("from-image")], [3, 0, 1]);

    touch("after");
    runtime.block_on(sandbox().reset(&drop)).unwrap();
    let without = scene.objects();
    runtime.block_on(sandbox().checkpoint(&drop)).unwrap();
    runtime.block_on(sandbox().drop_checkpoint(&drop)).unwrap();
    assert_eq!((count("after"), scene.objects()), (3, without));

    runtime.block_on(sandbox().checkpoint(&drop)).unwrap();
    scene.berth(&scene.main, "done work").ok();
    assert_eq!(scene.objects(), [""; 0]);
}
