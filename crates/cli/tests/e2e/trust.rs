//! Trust, remote includes and the secrets of env files, where they need an engine.

use crate::world::{Run, Sandbox, World, read, write};

const SERVICE: &str = "image: berth-example/base, init: true, stop_grace_period: 0s";

#[test]
fn env_file_secrets_are_masked_and_a_changed_one_reaches_the_container() {
    let compose = format!(
        "services:
  app: {{{SERVICE}, env_file: .env, environment: {{GIVEN: '${{GIVEN}}'}},
        command: [sh, -c, 'echo $$STRIPE_KEY $$DATABASE_URL $$DEBUG; exec sleep 600']}}"
    );
    let dotenv = "STRIPE_KEY=sk_made_up\nDATABASE_URL=postgres://postgres:hunter22@db/postgres\n\
                  DEBUG=true\nSOURCE=first-value\n";
    let matrix = "[program]\ncommand = ['sh', '-c', 'echo $STRIPE_KEY; exit 3', 'sh']\n\
                  runs_in = {service = 'app'}\n[safe]\nx = []\n";
    let world = World::new(&[
        ("compose.yaml", &compose),
        ("infra.toml", "[sandbox.secrets]\nGIVEN = '$SOURCE'\n"),
        ("smoke.toml", matrix),
        (".gitignore", ".env\n"),
        (".env", dotenv),
    ]);
    let dir = world.sandbox("a").dir;
    let masked = "[secret] postgres://postgres:[secret]@db/postgres true";
    world.berth(&dir, "logs").ok().prints(masked);
    let report = world.berth(&dir, "smoke run --json").exits(1).prints("[redacted]");
    assert!(!report.stdout.contains("sk_made_up") && !report.stderr.contains("sk_made_up"));

    // The container has the old value until it is replaced.
    let copy = read(dir.join(".env"));
    write(dir.join(".env"), &copy.replace("sk_made_up", "sk_another"));
    world.berth(&dir, "logs").ok().prints(masked);
    write(dir.join(".env"), &copy);

    write(world.main.join(".env"), &dotenv.replace("first-value", "second-value"));
    world.berth(&dir, "up").ok();
    assert_eq!(world.berth(&dir, "exec app -- printenv GIVEN").ok().stdout, "second-value\n");
}

#[test]
fn secret_files_and_copied_settings_are_masked() {
    let compose = format!(
        "services:
  app: {{{SERVICE}, secrets: [key], volumes: [./config:/config],
        command: [sh, -c, 'cat /run/secrets/key /config/secrets.yml; exec sleep 600']}}
secrets: {{key: {{file: ./key.txt}}}}"
    );
    let world = World::new(&[
        ("compose.yaml", &compose),
        (".gitignore", "key.txt\nsecrets.yml\n"),
        ("key.txt", "made-up-one\n"),
        ("config/secrets.yml", "api_key: made-up-two\n"),
        ("config/app.yml", ""),
    ]);
    let dir = world.sandbox("a").dir;
    let logs = world.berth(&dir, "logs").ok().prints("api_key: [secret]");
    assert!(!logs.stdout.contains("made-up"), "{logs:?}");
}

#[test]
#[ignore = "slow: Compose fetches the include at each step"]
fn a_remote_include_needs_trust_and_is_isolated_like_any_service() {
    let service = |name: &str, more: &str| {
        format!("  {name}: {{{SERVICE}, command: [sleep, '600'], {more}}}\n")
    };
    let own = format!("services:\n{}", service("app", ""));
    let world = World::new(&[("compose.yaml", &own)]);
    let library = world.root.join("library.git");
    let cache = service(
        "cache",
        "container_name: the-cache, ports: ['6391:80'], volumes: ['./conf:/conf:ro'], healthcheck: {test: [CMD, 'true']}",
    );
    write(library.join("stacks/cache.yaml"), &format!("services:\n{cache}"));
    write(library.join("stacks/conf/greeting"), "hello");
    world.git(&library, "init -q -b main").ok();
    world.commit(&library);
    // git takes the address for the folder, so no server is needed.
    let berth = |dir, words: &str| -> Run {
        (world.berth(dir, words).env("XDG_CACHE_HOME", world.root.join("cache")))
            .env("GIT_CONFIG_COUNT", "1")
            .env("GIT_CONFIG_KEY_0", format!("url.{}/.insteadOf", world.root.display()))
            .env("GIT_CONFIG_VALUE_0", "git://127.0.0.1/")
    };
    let including =
        format!("include: ['git://127.0.0.1/library.git#main:stacks/cache.yaml']\n{own}");

    let dir = world.sandbox("a --no-start").dir;
    write(dir.join("compose.yaml"), &including);
    berth(&dir, "up").exits(1).says("compose.yaml:1:11: Compose fetches a remote file");
    berth(&dir, "detect").output();
    assert!(!world.root.join("cache/docker-compose").exists());
    berth(&dir, "trust").ok();
    let first = Sandbox::from(berth(&dir, "up --json").ok().json());
    berth(&dir, "exec cache -- cat /conf/greeting").ok().prints("hello");

    write(world.main.join("compose.yaml"), &including);
    world.commit(&world.main);
    let second = Sandbox::from(berth(&world.main, "new b --json").ok().json());
    let ports = [6391, first.port("cache", 80), second.port("cache", 80)];
    assert_eq!(std::collections::BTreeSet::from(ports).len(), 3);

    // What the remote file asks for later is judged too, unless the main checkout includes it.
    write(world.main.join("compose.yaml"), &own);
    let stronger = cache.replace("init: true", "init: true, cap_add: [SYS_TIME]");
    write(library.join("stacks/cache.yaml"), &format!("services:\n{stronger}"));
    world.commit(&library);
    berth(&dir, "up").exits(1).says("cache has `cap_add`");
}

#[test]
fn trust_and_its_lack_outlast_a_sandbox_whose_worktree_stays() {
    let compose = format!("services:\n  app: {{{SERVICE}}}\n");
    let world = World::new(&[("compose.yaml", &compose)]);
    let dir = world.sandbox("a --no-start").dir;
    write(dir.join("infra.toml"), "[sandbox.secrets]\nA = 'cmd://true'\n");
    world.berth(&dir, "trust").ok();
    world.berth(&dir, "done --keep-worktree").ok();
    world.berth(&dir, "trust --check").ok();
    world.berth(&dir, "up --no-start").ok();

    world.berth(&dir, "done --keep-worktree").ok();
    write(dir.join("compose.yaml"), &compose.replace("init:", "volumes: ['../app:/a:ro'], init:"));
    world.berth(&dir, "up").exits(1).says("app reads outside the worktree");
}

#[test]
fn a_git_filter_runs_the_main_checkouts_script_and_never_the_branchs() {
    let by_top_level = r#"sh "$(git rev-parse --show-toplevel)/filter.sh""#;
    for command in ["sh filter.sh %f", by_top_level] {
        let world = World::new(&[
            ("compose.yaml", &format!("services: {{app: {{{SERVICE}}}}}")),
            (".gitattributes", "*.enc filter=rot"),
            ("filter.sh", "tr a-z n-za-m"),
        ]);
        let script = r#"for step in smudge clean; do git config filter.rot.$step "$0"; done
            git config filter.rot.required true
            git init -q ../library; git -C ../library commit -qm one --allow-empty
            git -c protocol.file.allow=always submodule add -q ../library lib
            printf plain >z.enc; git add -A; git commit -qm filtered
            git checkout -qb pr; echo "touch '$1'; tr a-z n-za-m" >filter.sh
            git commit -qam script; git checkout -q -; rm -f "$1""#;
        let marker = world.root.join("ran");
        world.command(&world.main, "sh", "-ec").arg(script).arg(command).arg(&marker).ok();

        let dir = world.sandbox("pr --no-start").dir;
        assert_eq!(read(dir.join("z.enc")), "plain");
        write(dir.join("z.enc"), "edits");
        world.berth(&world.main, "ls --unsaved").ok();
        world.berth(&world.main, "done pr").exits(1).says("z.enc");
        write(dir.join("z.enc"), "plain");
        world.berth(&world.main, "done pr").ok();
        assert!(!dir.exists() && !marker.exists(), "{command}");
    }
}
