//! The keys in git-ignored files, which an agent gets stand-ins for.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use super::{AGENT, sh};
use crate::world::{Ran, Run, World, read, write};

const STACK: &str = "services:
  db:
    image: berth-example/postgres
    entrypoint: sleep 600
    env_file: .env
    stop_grace_period: 0s
";
const ENV: &str = "STRIPE_KEY=sk_live_theirs0123456789abcdefghij\nMAPS_TOKEN=theirs-maps\n\
                   POSTGRES_PASSWORD=own-database\nCACHE=redis://:own-cache@localhost:1\nLEVEL=1\n";
const PEM: &str = "-----BEGIN PRIVATE KEY-----\ntheirs\n-----END PRIVATE KEY-----\n";
const SEARCH: &str = "grep -rsh -e theirs -e own- . | sort";
const WAIT: &str = "echo ready; sleep 120";

/// Returns once the command has printed something.
fn under_way(run: Run) -> Child {
    let mut child = run.spawn();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

#[test]
fn keys_are_replaced_and_outlast_what_the_agent_writes() {
    let world = World::new(&[
        ("compose.yaml", STACK),
        ("infra.toml", AGENT),
        (".gitignore", ".env\n.npmrc\n"),
        (".env", ENV),
        ("web/.npmrc", "//npm.test/:_authToken=theirs-npm\n"),
    ]);
    let sandbox = world.sandbox("a");
    let run = |script| sh(&world, &sandbox.dir, "", script);
    let env = sandbox.dir.join(".env");
    let before = read(&env);

    let own = "CACHE=redis://:own-cache@localhost:1\nPOSTGRES_PASSWORD=own-database\n";
    let first = run(SEARCH).ok().says(".env (MAPS_TOKEN, STRIPE_KEY), web/.npmrc (_authToken)");
    assert_eq!(first.stdout, own);
    assert_eq!(read(&env), before);
    let second = run("cat .env").ok().prints("STRIPE_KEY=sk_live_berthstandin");
    assert!(!second.stderr.contains("stand-ins"), "{second:?}");

    // An edit arrives on the host, and one of a key's line is set aside.
    run("echo ADDED=1 >>.env; echo MAPS_HOST=db >>.env; : >.gitignore").ok();
    run(r#"text=$(sed 's/^LEVEL=1/LEVEL=2/; /^STRIPE/d' .env); echo "$text" >.env"#)
        .ok()
        .says("change of .env could not be merged");
    let after = read(&env);
    assert!(after.starts_with(&ENV.replace("LEVEL=1", "LEVEL=2")), "{after}");
    assert!(after.contains("ADDED=1") && !after.contains("standin"), "{after}");
    assert_eq!(run(SEARCH).ok().stdout, own);

    // An editor saves by putting another file in its place.
    let copy = "echo; until grep -q theirs .env; do :; done; cp .env notes.md; sleep 120";
    let waiting = under_way(run(copy));
    write(world.root.join("draft"), &after.replace("LEVEL=2", "LEVEL=3"));
    fs::rename(world.root.join("draft"), &env).unwrap();
    let killed = Ran::from(waiting).says(".env was replaced on the host");
    assert_eq!(killed.code, Some(125), "{killed:?}");
    run("cat .env notes.md | grep -c theirs; grep LEVEL .env").ok().prints("0\nLEVEL=3");
    let _ = fs::remove_file(sandbox.dir.join("notes.md"));

    write(
        sandbox.dir.join("infra.toml"),
        &format!("{AGENT}secrets = ['MAPS_TOKEN', 'web/.npmrc']"),
    );
    run("true").exits(125).says("the agent gets the secret MAPS_TOKEN");
    world.berth(&sandbox.dir, "trust").ok();
    let given = run(SEARCH).ok().prints("theirs-maps").prints("theirs-npm");
    assert!(!given.stdout.contains("STRIPE"), "{given:?}");
}

#[test]
fn berth_brings_no_keys_to_a_run_and_those_that_the_user_brings_end_it() {
    let world = World::new(&[
        ("compose.yaml", &STACK.replace("postgres", "base")),
        ("infra.toml", AGENT),
        (".gitignore", ".env*\n*.local.toml\nbuild/\n"),
        (".env", ENV),
        ("prod.yml", "api_key: tracked0123456789abcdefghij\n"),
    ]);
    let (main, dir) = (&world.main, world.sandbox("a").dir);
    let run = |script: &str| sh(&world, &dir, "--timeout 120s", script);
    let up = || world.berth(&dir, "up --no-start").ok();

    // What a command writes itself does not end it.
    let own = r#"random() { od -An -N16 -tx1 /dev/urandom | tr -d ' '; }
        echo A_TOKEN=given0in1the2arguments3 >.env.a; echo A_TOKEN=fake-$$ >.env.b
        echo SECRET_KEY=$(random) >.env.c; cp prod.yml app-prod.local.toml
        mkdir build; random >build/signing.key; echo "password: $(random)" >>prod.yml
        said=$(random); echo "$said""#;
    let mut waiting = under_way(run(&format!(
        "{own}; read go; echo A_TOKEN=$said >.env.d; {SEARCH}; grep LEVEL .env"
    )));
    write(main.join(".env"), &ENV.replace("LEVEL=1", "ADDED_TOKEN=theirs-added"));
    write(main.join(".env.local"), "A_TOKEN=theirs-local\n");
    write(main.join("app.local.toml"), "level = 2\n");
    up().says(".env.local is not written, as the agent").says("copied app.local.toml");
    assert!(read(dir.join(".env")).contains("theirs-added"));

    // With another mode, the copy would take the place of the covered file.
    write(main.join(".env"), ENV);
    fs::set_permissions(main.join(".env"), fs::Permissions::from_mode(0o700)).unwrap();
    assert_eq!(up().stderr.matches(".env is not written, as the agent").count(), 1);
    drop(waiting.stdin.take());
    let seen = Ran::from(waiting).prints("own-cache").prints("LEVEL=1");
    assert!(seen.code == Some(0) && !seen.stdout.contains("theirs"), "{seen:?}");
    up().says("copied .env.local");

    for (file, text) in [(".env.bak", ENV), ("build/a.json", "ghp_theirs0123456789abcdefghij")] {
        let waiting = under_way(run(WAIT));
        write(dir.join(file), text);
        Ran::from(waiting).says(&format!("killed: {file} has keys that are new"));
    }
    assert!(!run(SEARCH).ok().stdout.contains("theirs"));
}

#[test]
fn the_main_checkout_hides_its_keys_and_its_worktrees_and_builds_get_none() {
    let settings = "[sandbox.secrets]\nKEY = '$ODD'\n[agent]\nimage = 'berth-example/base'\n\
                    credentials.MODEL = {secret = 'KEY', hosts = ['model.test']}";
    let world = World::new(&[
        ("infra.toml", settings),
        ("Dockerfile", "FROM berth-example/base\nCOPY . /copy\n"),
        (".gitignore", ".env*\nprivate/\ntrees/\n*.json\n*.p12\n"),
        (".env", "ODD=theirs\nJWT_SECRET=own-signing\n"),
        (".env.production.bak", "SECRET_KEY=theirs-deployed\n"),
        ("private/deploy/key.pem", PEM),
        ("shop-1a2b.json", &format!("{{\"private_key\": {PEM:?}}}")),
        ("private/token", "theirs-bare\n"),
        ("store.p12", "\0theirs"),
    ]);
    world.git(&world.main, "worktree add -q trees/b").ok();
    write(world.main.join("trees/b/.env"), "A_TOKEN=theirs-nested\n");

    let script = format!("{SEARCH}; . ./.env; [ $ODD = $MODEL ] && echo same");
    let check = || {
        let seen = sh(&world, &world.main, "", &script).ok().stdout;
        assert_eq!(seen, "JWT_SECRET=own-signing\nsame\n");
    };
    check();
    // With this line, the file no longer looks like a key.
    sh(&world, &world.main, "", "echo a note >>private/token").ok();
    check();
    assert_eq!(read(world.main.join("private/token")), "theirs-bare\na note\n");

    write(world.main.join("infra.toml"), "[agent]\nbuild = '.'");
    sh(&world, &world.main, "", "true").exits(125).says("could get the keys in .env");
}

#[test]
fn copies_that_git_does_not_ignore_have_stand_ins_too_and_are_not_committed() {
    let settings = format!("{AGENT}git = 'commit'");
    let world =
        World::new(&[("infra.toml", &settings), (".gitignore", ".env\n*.log\n"), (".env", ENV)]);
    let dir = world.sandbox("a").dir;
    for copy in [".env.bak", "old/my [notes].md", "debug.log"] {
        write(dir.join(copy), ENV);
    }
    write(dir.join(".env.local"), "SMTP_PASSWORD=theirs-plain\n");
    write(dir.join("mail.txt"), "MAPS_TOKEN=theirs-maps\n");
    write(dir.join(".env.example"), "SMTP_PASSWORD=\n");
    write(dir.join("new.py"), "password = 'the agents own'\n");

    let script =
        "grep -rs theirs .; git add -A; git commit -qm all; git show --format= --name-only";
    let ran = sh(&world, &dir, "", script).ok().says("old/my [notes].md");
    assert_eq!(ran.stdout, ".env.example\nnew.py\n");
    assert_eq!(read(dir.join(".env.bak")), ENV);
}

#[test]
fn an_archive_with_a_key_is_withheld_and_one_without_is_not() {
    let world = World::new(&[
        ("infra.toml", AGENT),
        (".gitignore", ".env\nbackups/\n"),
        (".env", ENV),
        ("code", "plain\n"),
    ]);
    let dir = world.sandbox("a").dir;
    let run = |script| sh(&world, &dir, "--timeout 120s", script);
    let on_host = |script| world.command(&dir, "sh", "-ec").arg(script).ok();
    on_host(
        "mkdir backups; tar czf backups/all.tgz code .env; echo 7z >all.7z
         echo SMTP_PASSWORD=theirs-plain | gzip >backups/prod.env.gz
         git archive -o all.zip --add-file .env HEAD; git archive -o code.zip HEAD",
    );
    let withheld = "tar czf own.tgz code .env; grep -l '^berthstandin$' *.* backups/*";
    let expected = "all.7z\nall.zip\nbackups/all.tgz\nbackups/prod.env.gz\n";
    assert_eq!(run(withheld).ok().says("all.zip, backups/all.tgz").stdout, expected);

    let waiting = under_way(run(WAIT));
    on_host("git archive -o code.zip --add-file .env HEAD");
    Ran::from(waiting).says("killed: code.zip has keys that are new");
    on_host("git archive -o all.zip HEAD; rm -r all.7z backups");
    assert_eq!(run("grep -l '^berthstandin$' *.*").ok().stdout, "code.zip\n");
}

#[test]
fn a_key_that_is_put_into_a_tracked_file_has_a_stand_in_until_it_is_committed() {
    let world = World::new(&[
        ("infra.toml", &format!("{AGENT}git = 'commit'")),
        (".gitignore", ".env\n"),
        (".env", ENV),
        ("edited.py", ""),
        ("unwatched.py", ""),
        ("remade.tgz", ""),
        ("public.py", "MAPS_TOKEN=theirs-maps\n"),
    ]);
    let dir = world.sandbox("a").dir;
    let edit = "git update-index --skip-worktree unwatched.py
        head -c 2000000 /dev/urandom >large; tar czf remade.tgz .env large; rm large
        grep STRIPE .env | tee edited.py >unwatched.py; echo more >>public.py";
    world.command(&dir, "sh", "-ec").arg(edit).ok();

    let script = "grep -rs theirs .; cat remade.tgz
        git commit -qam all; git show --format= --name-only";
    let expected = "./public.py:MAPS_TOKEN=theirs-maps\nberthstandin\npublic.py\n";
    assert_eq!(sh(&world, &dir, "", script).ok().stdout, expected);
    assert!(read(dir.join("edited.py")).contains("sk_live_theirs"));

    world.commit(&dir);
    sh(&world, &dir, "", "grep -q theirs edited.py && gzip -t remade.tgz").ok();
}
