//! An agent that is like a service, or has a dev container's image.

use super::{passed, sh};
use crate::world::{World, write};

const STACK: &str = "services:
  app:
    build: .
    command: sleep 600
    env_file: .env
    environment: {DATABASE_URL: 'postgres://me:own-word@app/a'}
    # Some engines cannot look into a container with a file mounted inside a read-only mount.
    volumes: ['.:/code', /code/packages, './agent:/conf:ro', './Dockerfile:/conf/tool:ro']
    stop_grace_period: 0s
";
const DOCKERFILE: &str = "FROM berth-example/base
WORKDIR /srv
COPY .env .
RUN mkdir -p /code/packages && echo installed >/code/packages/one
RUN echo app:x:4321:4321::/home/app:/bin/sh >>/etc/passwd && umask 077 \\
 && mkdir -p /home/app/.local/lib && echo private >/home/app/.local/lib/two && chown -R 4321 /home/app
USER 4321
";
const ON_BASE: &str = "ARG BASE\nFROM ${BASE}\nCOPY too* /\n";

#[test]
fn like_gives_a_services_image_folders_and_variables_without_its_keys() {
    let world = World::new(&[
        ("compose.yaml", STACK),
        ("Dockerfile", DOCKERFILE),
        ("agent/Dockerfile", ON_BASE),
        ("agent/tool", "layered\n"),
        ("infra.toml", ""),
        (".gitignore", ".env\npackages\n"),
        (".env", "MAIL_TOKEN=theirs-mail\n"),
    ]);
    write(world.main.join("infra.toml"), "[agent]\nlike = 'app'");
    world.commit(&world.main);
    let script = "test -f compose.yaml && echo $DATABASE_URL $HOME; echo new >/code/new
        cat /code/packages/one /home/app/.local/lib/two ~/.local/lib/two
        env | grep theirs; grep -rsh theirs /srv /code; grep -c berthstandin /srv/.env /code/.env
        echo x 2>/dev/null >>/code/.git || git -C /code status --short";
    assert_eq!(
        passed(sh(&world, &world.main, "--new a", script)),
        "postgres://me:own-word@app/a /berth/home installed private private \
         /srv/.env:1 /code/.env:1 ?? new"
    );

    let sandbox = world.sandbox("a");
    let with = |settings: &str| {
        write(sandbox.dir.join("infra.toml"), &format!("[agent]\n{settings}"));
        sh(&world, &sandbox.dir, "", "cat /tool; ls -A /srv")
    };
    assert_eq!(passed(with("like = 'app'\nbuild = 'agent'")), "layered .env");
    write(sandbox.dir.join("agent/tool"), "changed\n");
    assert_eq!(passed(with("like = 'app'\nbuild = 'agent'")), "changed .env");
    // BuildKit puts a Compose service in an image's labels, and the agent is none.
    let of_services = format!(
        "ps --filter name={} --format '{{{{.Label \"com.docker.compose.service\"}}}}'",
        sandbox.project
    );
    assert_eq!(world.docker(&of_services).ok().stdout.trim(), "app");
    with("like = 'ap'").exits(125).says("gets the image and variables of a service");

    world.berth(&world.main, "done a --force").ok();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
#[ignore = "slow: builds two images"]
fn a_dev_containers_dockerfile_is_the_base_of_the_agents() {
    let settings = r#"{"build": {"dockerfile": "Dev", "target": "dev", "args": {"WHO": "ours"}},}"#;
    let dockerfile = "FROM berth-example/base AS dev\nARG WHO\nRUN echo $WHO >/who\n\
                      FROM dev\nRUN rm /who\n";
    let world = World::new(&[
        (".devcontainer/devcontainer.json", settings),
        (".devcontainer/Dev", dockerfile),
    ]);
    // After this run, only berth's own edit of the settings passes without `berth trust`.
    sh(&world, &world.main, "--image berth-example/base", "true").ok();
    // The agent's own install needs a network. Nothing of this is committed.
    world.berth(&world.main, "init --agent claude").ok();
    write(world.main.join(".berth/agent/Dockerfile"), ON_BASE);
    write(world.main.join(".berth/agent/tool"), "layered\n");

    let run = sh(
        &world,
        &world.main,
        "--new a",
        "cat /who /tool; echo $CLAUDE_CODE_OAUTH_TOKEN | cut -c-25",
    );
    let run = run.env("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-made-up");
    assert_eq!(passed(run), "ours layered sk-ant-oat01-berthstandin");
}

#[test]
fn a_run_on_a_new_branch_needs_no_compose_file_and_no_settings() {
    let world = World::new(&[("a", "")]);
    let run =
        sh(&world, &world.main, "--new b --image berth-example/base", "git branch --show-current");
    assert_eq!(passed(run), "b");
}

#[test]
fn git_works_where_the_service_mounts_only_a_subfolder() {
    let stack = "services:
  app:
    image: berth-example/base
    command: sleep 600
    working_dir: /srv/app
    volumes: ['./back end:/srv/app']
    stop_grace_period: 0s";
    let settings = "[agent]\nlike = 'app'\ngit = 'commit'";
    let world =
        World::new(&[("compose.yaml", stack), ("infra.toml", settings), ("back end/lib/a", "")]);
    let dir = world.sandbox("a").dir;
    let script = "set -e; pwd; touch lib/b c; git add /srv/app/c; cd lib; git add b
        sh -lc 'git commit -qm /srv/app/absent'";
    assert_eq!(passed(sh(&world, &dir, "", script)), "/srv/app");
    let shown = world.git(&dir, "show --format=%s --name-only").ok().stdout;
    assert_eq!(shown, "/srv/app/absent\n\nback end/c\nback end/lib/b\n");
    assert_eq!(world.git(&dir, "status --porcelain").ok().stdout, "");
}
