//! The steps and processes that `berth init` proposes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::world::{Run, World, read, write};

const TOOLS: &str = "node npm pnpm yarn python3 uv poetry ruby bundle php composer";
const IGNORED: (&str, &str) = (".gitignore", ".env\nnode_modules/\n.venv/\nvendor/\n");
const POSTGRES: &str = "services:\n  db: {image: postgres, ports: ['5432:5432']}\n";
const MANAGE: (&str, &str) = (
    "manage.py",
    "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site.settings')\nimport django\n",
);
const SETTINGS: (&str, &str) =
    ("site/settings.py", "load_dotenv()\nDATABASES = {'default': dj_database_url.config()}\n");
const VITE: &str = r#"{"scripts": {"dev": "vite"}, "devDependencies": {"vite": "6"}}"#;

/// `berth init WORDS` on a host that has git, and of the other programs only `tools`.
fn init(world: &World, tools: &str, words: &str) -> Run {
    let folder = world.root.join("bin");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    let git = world.command(&world.root, "sh", "-c 'command -v git'").ok().stdout;
    symlink(git.trim(), folder.join("git")).unwrap();
    for tool in tools.split_whitespace() {
        write(folder.join(tool), "#!/bin/sh\necho 20.1.0\n");
        fs::set_permissions(folder.join(tool), PermissionsExt::from_mode(0o755)).unwrap();
    }
    world.berth(&world.main, &format!("init {words}")).env("PATH", folder)
}

/// The steps and processes that `init --auto` writes for these files.
fn written(files: &[(&str, &str)]) -> String {
    let world = World::offline(&[&[IGNORED], files].concat());
    init(&world, TOOLS, "--auto").ok();
    init(&world, TOOLS, "--auto").ok().says("nothing to add");
    let config = read(world.main.join("infra.toml"));
    config.split_once("[sandbox.files]\n").unwrap().1.to_owned()
}

/// Why `init` leaves `name` out, or nothing if it proposes to run it.
fn left_out(files: &[(&str, &str)], name: &str) -> String {
    let world = World::offline(&[&[IGNORED], files].concat());
    let report = init(&world, TOOLS, "--dry-run --json").ok().json();
    assert!(!report.to_string().contains("hunter2"), "{report}");
    let proposal = report["proposals"].as_array().unwrap().iter().find(|it| it["name"] == name);
    let proposal = proposal.unwrap_or_else(|| panic!("no `{name}` in {report}"));
    proposal["left_out"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn each_lock_file_gets_its_step_also_with_no_compose_file() {
    insta::assert_snapshot!(written(&[
        ("package.json", r#"{"workspaces": ["libs/*"], "packageManager": "npm@10.0.0"}"#),
        ("package-lock.json", ""),
        ("yarn.lock", ""),
        ("libs/ui/package.json", "{}"),
        ("apps/my [café]/package.json", "{}"),
        ("apps/my [café]/pnpm-lock.yaml", ""),
        ("berry/package.json", "{}"),
        ("berry/yarn.lock", "\n__metadata:\n"),
        ("ml/uv.lock", ""),
        ("ml/requirements.txt", ""),
        ("jobs/poetry.lock", ""),
        ("jobs/Gemfile.lock", ""),
        ("pip/requirements.txt", ""),
        ("pip/requirements-dev.txt", "-r requirements.txt\n"),
        ("shop/composer.lock", ""),
        ("docs/requirements.txt", ""),
        ("tests/fixtures/app/Gemfile.lock", ""),
    ]));
}

#[test]
fn code_beside_a_database_in_compose_runs_on_the_host() {
    insta::assert_snapshot!(written(&[
        ("compose.yaml", POSTGRES),
        (".env", "DATABASE_URL=postgres://me:hunter2@localhost/app\n"),
        MANAGE,
        SETTINGS,
        ("requirements.txt", "Django\ncelery\n"),
        ("Procfile", "release: ./manage.py migrate\nweb: gunicorn site\nworker: celery worker\n"),
        ("ui/package.json", VITE),
        ("ui/package-lock.json", ""),
        ("ui/vite.config.ts", "export default { server: { port: 3001 } }\n"),
    ]));
}

#[test]
fn code_in_a_service_is_migrated_there_and_kept_off_the_host() {
    let compose = format!(
        "{POSTGRES}  worker: {{build: ., command: celery worker}}\n  web:\n    build: .\n    \
         volumes: ['.:/srv']\n    environment: ['DATABASE_URL=postgres://db/app']\n"
    );
    insta::assert_snapshot!(written(&[
        ("compose.yaml", &compose),
        ("Dockerfile", "FROM python\nRUN uv sync\nCMD uv run manage.py runserver\n"),
        MANAGE,
        SETTINGS,
        ("uv.lock", ""),
    ]));
}

#[test]
fn files_as_people_save_them_give_the_same_rails_and_prisma_proposals() {
    let files = [
        ("compose.yaml", POSTGRES),
        ("Gemfile.lock", ""),
        ("bin/rails", ""),
        ("config/application.rb", ""),
        ("db/migrate/1.rb", ""),
        (
            "config/database.yml",
            "development:\n  adapter: postgresql\n  host: <%= ENV.fetch('DB_HOST') { 'localhost' } %>\nproduction:\n  host: db.example.test\n",
        ),
        (
            "Procfile.dev",
            "web: env DEBUG=1 bin/rails server -p 3002\n# old: x\ncss: bin/rails css:watch\njs: bin/vite dev\n",
        ),
        ("Procfile", "web: bundle exec puma\n"),
        (
            "api/package.json",
            r#"{"scripts": {"dev": "tsx watch src/main.ts"}, "devDependencies": {"prisma": "6"}}"#,
        ),
        ("api/pnpm-lock.yaml", ""),
        ("api/src/main.ts", "app.listen(process.env.PORT ?? 4000)\n"),
        (
            "api/prisma/schema.prisma",
            "datasource db {\n  provider = \"sqlite\"\n  url = \"file:./dev.db\"\n}\n",
        ),
        ("api/prisma/migrations/1/migration.sql", ""),
    ];
    let clean = written(&files);
    insta::assert_snapshot!(clean);

    let resaved =
        files.map(|(name, text)| (name, format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    assert_eq!(written(&resaved.each_ref().map(|(name, text)| (*name, text.as_str()))), clean);
}

#[test]
fn an_app_that_would_refuse_the_names_of_serve_is_told_its_setting() {
    let told = |files: &[(&str, &str)]| {
        let world = World::offline(&[&[("compose.yaml", POSTGRES)], files].concat());
        init(&world, TOOLS, "--check").ok().stderr
    };
    let rails = |settings| told(&[("bin/rails", ""), ("config/application.rb", settings)]);
    let setting = r"config.hosts << /.+\.localhost/";
    for settings in ["", "config.hosts << '.localhost'", "# config.hosts.clear"] {
        assert!(rails(settings).contains(setting), "{settings}");
    }
    for settings in [setting, "config.hosts.clear"] {
        assert_eq!(rails(settings), "");
    }

    let django = |list| told(&[MANAGE, (SETTINGS.0, &format!("ALLOWED_HOSTS = {list}\n"))]);
    for list in ["['localhost']", "[]\nASGI_APPLICATION = 'site.asgi.application'"] {
        assert!(django(list).contains(r#"add ".localhost""#), "{list}");
    }
    for list in ["[]", "['*']", "[\r\n  'a.test',\r\n  \".localhost\",\r\n]"] {
        assert_eq!(django(list), "", "{list}");
    }
}

#[test]
fn only_a_database_of_the_sandbox_is_migrated_or_served_from() {
    let foreign = "leads to a database that is not the sandbox's";
    let local = "add a Compose service that publishes that port";
    let unknown = "do not show that its database is the sandbox's";
    let from_url = SETTINGS.1;
    let postgres = "'ENGINE': 'postgresql',\n";
    let cases = [
        (
            from_url,
            "DATABASE_URL=postgres://a:hunter2@127.0.0.1:5432/x\nPROD_URL=postgres://p.test",
            "",
        ),
        (from_url, "DATABASE_URL=postgres://a:hunter2@db.example.test/x", foreign),
        (from_url, "DATABASE_URL=postgres://localhost:5433/x", local),
        (from_url, "DATABASE_URL=postgres:///x", foreign),
        (from_url, "DATABASE_URL=postgres://db/x", "a host that only containers find"),
        ("dj_database_url.config()", "DATABASE_URL=postgres://localhost/x", unknown),
        (postgres, "", unknown),
        (&format!("{postgres}'HOST': os.getenv('DB_HOST', 'localhost'),"), "", ""),
        (
            &format!("dotenv\n{postgres}'HOST': os.getenv('DB_HOST', 'localhost'),"),
            "DB_HOST=a.test",
            foreign,
        ),
        (&format!("{postgres}'HOST': 'localhost',\n'PORT': '5544',"), "", local),
        (
            &format!(
                "{postgres}'HOST': 'db' if CI else 'localhost',\n'PORT': 5544 if CI else 5432"
            ),
            "",
            "",
        ),
        ("'ENGINE': 'sqlite3', 'NAME': BASE_DIR / 'db.sqlite3'", "", ""),
        ("'ENGINE': 'sqlite3', 'NAME': '/var/app.db'", "", "a file outside the worktree"),
    ];
    for (settings, dotenv, reason) in cases {
        let own = [(SETTINGS.0, settings), (".env", dotenv)];
        let files = [&[("compose.yaml", POSTGRES), MANAGE, ("uv.lock", "")], &own[..]].concat();
        let found = left_out(&files, "migrate");
        assert!(
            found.ends_with(reason) && found.is_empty() == reason.is_empty(),
            "{own:?}: {found}"
        );
        assert!(reason.is_empty() || !left_out(&files, "web").is_empty(), "{own:?}");
    }
}

#[test]
fn a_migration_that_a_service_runs_or_could_not_run_is_left_out() {
    let reason = |services: &str, script: &str| {
        let compose = format!("{POSTGRES}{services}");
        let files = [
            ("compose.yaml", compose.as_str()),
            ("Dockerfile", "FROM python\nRUN pip install django\nCOPY . .\nCMD [\"/start\"]\n"),
            ("docker/start", script),
            MANAGE,
            (SETTINGS.0, "'HOST': 'db'"),
        ];
        left_out(&files, "migrate")
    };
    let web = "  web: {build: .}\n";
    assert_eq!(reason(web, "# no need to migrate\n./manage.py runserver"), "");
    assert_eq!(reason(web, "./manage.py migrate"), "the service `web` migrates when it starts");
    let tasks = "reset() {\n  ./manage.py migrate\n}\nserve() {\n  ./manage.py runserver\n}\n";
    assert_eq!(reason(web, &format!("{tasks}serve")), "");
    assert!(reason(web, &format!("{tasks}reset")).contains("migrates"));
    let job = format!("{web}  job: {{build: ., command: [./manage.py, migrate]}}\n");
    assert_eq!(reason(&job, ""), "the service `job` migrates when it starts");
    assert!(reason(web, "export DATABASE_URL=x").contains("sets variables as it starts"));
    assert!(
        reason("  web: {image: python, volumes: ['.:/a']}\n", "").contains("may lack the packages")
    );
    assert!(reason("  web: {image: ghcr.test/us/site}\n", "").contains("may hold this code"));
}

#[test]
fn a_server_that_could_collide_or_never_listen_is_left_out() {
    let reason = |script: &str, more: &[(&str, &str)]| {
        let manifest = VITE.replace(r#""dev": "vite""#, &format!(r#""dev": "{script}""#));
        left_out(&[&[("package.json", manifest.as_str()), ("yarn.lock", "")], more].concat(), "web")
    };
    assert_eq!(reason("next dev -p 3005", &[]), "");
    for script in ["turbo dev", "tsc --watch", "vite build --watch", "vite & node api.js"] {
        assert!(reason(script, &[]).starts_with("it is not clear which port"), "{script}");
    }
    let code = ("app.js", "connect('mongodb://me:hunter2@a.test'); app.listen(3000)");
    assert!(reason("node app.js", &[code]).starts_with("its code leads to a database"));
    let grafana = ("compose.yaml", "services:\n  charts: {image: grafana, ports: ['3000:3000']}\n");
    assert_eq!(reason("next dev", &[grafana]), "it would replace the service `charts`");
    assert_eq!(reason("vite", &[(".nvmrc", "v22\n")]), "it needs the step `packages`");
    assert!(
        reason("vite", &[(".env", "REDIS_URL=redis://:hunter2@a.test")]).starts_with("REDIS_URL")
    );
}

#[test]
fn a_server_with_no_script_is_proposed_or_the_reason_is_said() {
    let files = |code| {
        let manifest = r#"{"main": "./lib/start.js", "dependencies": {"pg": "8"}}"#;
        let app = [("package.json", manifest), ("package-lock.json", ""), ("lib/start.js", code)];
        [&app[..], &[("compose.yaml", POSTGRES)]].concat()
    };
    let plain = files("const port = 3000\napp.listen(port)");
    let config = written(&plain);
    assert!(config.contains("\nPORT = 3000\n"), "{config}");
    assert!(config.ends_with("\nrun = \"node ./lib/start.js\"\nport = \"PORT\"\n"), "{config}");

    let without_compose = left_out(&plain[..3], "web");
    assert!(without_compose.starts_with("the package `pg` leads to localhost:5432"));
    let reason = |code| left_out(&files(code), "web");
    assert!(reason("app.listen(process.env.PORT)").contains("no .env beside it sets that"));
    assert!(reason("test ? app.listen(3001) : app.listen(3000)").contains("not clear which port"));
    assert!(!written(&files("module.exports = {}")).contains("processes"));

    let world = World::offline(&[&[IGNORED], &files("app.listen(process.env.PORT)")[..]].concat());
    init(&world, TOOLS, "--auto").ok();
    write(world.main.join(".env"), "PORT=4000\n");
    init(&world, TOOLS, "--auto").ok().says("PORT = 4000");
    assert!(!read(world.main.join("infra.toml")).contains("# [processes"));
}

#[test]
fn what_is_left_out_for_a_service_moves_the_app_to_the_host() {
    let world = World::offline(&[
        IGNORED,
        ("compose.yaml", "services:\n  web: {build: ., ports: ['8000:8000']}\n"),
        ("Dockerfile", "FROM python\nCOPY . .\nRUN uv sync\n"),
        MANAGE,
        (SETTINGS.0, "'ENGINE': 'sqlite3'"),
        ("uv.lock", ""),
    ]);
    init(&world, TOOLS, "--auto").ok().says("keep one of the two");
    let path = world.main.join("infra.toml");
    let mut config = "[sandbox.ports]\nPORT = 8000\n".to_owned();
    for proposal in read(&path).split("\n\n").filter(|it| it.starts_with("# Left out")) {
        config.extend(proposal.lines().skip(1).map(|line| format!("{}\n", &line[2..])));
    }
    write(&path, &config);

    init(&world, TOOLS, "--auto").ok();
    assert!(!read(&path).contains("service ="), "{}", read(&path));
    world.berth(&world.main, "new --no-start a").ok();
}

#[test]
fn a_dev_containers_command_runs_in_its_service_and_never_on_the_host() {
    let compose = ("compose.yaml", "services:\n  dev: {image: node, volumes: ['.:/work']}\n");
    let settings = |more: &str| {
        format!(
            "// ours\n{{ \"postCreateCommand\": {{\"a\": [\"echo\", \"a b\"], \"b\": \"make\"}}, /* x */\n\
             \"workspaceFolder\": \"/work\", {more} }}"
        )
    };
    let file = ".devcontainer/devcontainer.json";
    let in_service = r#""dockerComposeFile": ["../compose.yaml"], "service": "dev","#;
    let step = written(&[compose, (file, &settings(in_service))]);
    assert!(
        step.ends_with("service = \"dev\"\ndir = \"/work\"\nrun = \"(echo 'a b') && (make)\"\n"),
        "{step}"
    );

    let reason = |more: &str| left_out(&[compose, (file, &settings(more))], "devcontainer");
    assert!(reason(r#""image": "node""#).contains("could change your system"));
    assert!(reason(&format!(r#"{in_service} "features": {{"go": {{}}}}"#)).contains("`features`"));
}

#[test]
fn a_later_run_switches_on_what_it_left_out_and_nothing_that_the_user_has() {
    let app = [IGNORED, ("package.json", VITE), ("package-lock.json", ""), (".env.example", "A=1")];
    let world = World::offline(&app);
    let path = world.main.join("infra.toml");
    init(&world, "", "--auto").ok().says("npm is not installed").says("cp .env.example .env");
    let commented = read(&path);
    assert!(commented.contains("# [[setup]]") && !commented.contains("\n[[setup]]"));

    write(world.main.join(".env"), "");
    init(&world, TOOLS, "--check").ok().says("would add the step `packages`: npm ci");
    init(&world, TOOLS, "--auto").ok().says("with 3 new entries");
    let active = read(&path);
    assert!(active.contains("\nPORT = 5173\n") && !active.contains("Left out"), "{active}");

    write(&path, &commented.replace("# Left out, as npm is not installed", "# Not for us"));
    init(&world, TOOLS, "--auto").ok().says("it needs the step `packages`");
    assert!(!read(&path).contains("\n[[setup]]"));

    write(&path, "[[setup]]\nname = 'all'\nrun = 'make'\n");
    init(&world, TOOLS, "--auto").ok().says("with 0 new entries").says("a set-up of its own");
}

#[test]
fn a_repository_with_nothing_to_run_is_still_told_that_it_has_no_compose_file() {
    let world = World::offline(&[("README.md", "")]);
    init(&world, TOOLS, "--auto").exits(2).says("Compose file");
    write(world.main.join("uv.lock"), "");
    write(world.main.join("deploy/compose.yaml"), POSTGRES);
    world.commit(&world.main);
    init(&world, TOOLS, "--auto").ok().says("Compose does not find deploy/compose.yaml");
}

#[test]
fn of_a_collection_of_projects_only_the_root_counts() {
    let locks: Vec<_> = (0..9).map(|number| format!("p{number}/uv.lock")).collect();
    let locks = locks.iter().map(String::as_str).chain(["uv.lock"]);
    let config = written(&locks.map(|lock| (lock, "")).collect::<Vec<_>>());
    assert_eq!(config.matches("[[setup]]").count(), 1, "{config}");
}
