//! Each test reads as a Compose file, a config, and the plan that they give.

use std::fmt::{Display, Write};
use std::path::Path;

use super::*;
use crate::base::environment::Environment;
use crate::git::Repository;
use crate::state::assign_subnets;

fn load(dir: &str, compose: &str, name: &str, secrets: &Secrets) -> Project {
    let compose = compose.to_owned();
    let read = move |path: &Path| {
        if path.ends_with("compose.yaml") {
            Ok(compose.clone().into_bytes())
        } else {
            Err(std::io::ErrorKind::NotFound.into())
        }
    };
    let loader = detect::Loader::new(dir).project_name(name).env(secrets.exposed());
    loader.read_with(read).load().unwrap()
}

/// Plans the sandbox of a worktree `/src/app-a` whose main checkout is `/src/app`, as text.
fn plan(compose: &str, config: &str) -> String {
    let config = Config::parse("infra.toml".into(), config.to_owned()).unwrap();
    let secrets = Secrets::from_iter([("PASSWORD", "hunter2")]);
    let project = load("/src/app-a", compose, "app-a-12345", &secrets);
    let main = load("/src/app", compose, "app", &secrets);
    let repository =
        Repository { common_dir: "/src/app/.git".into(), main: Some("/src/app".into()) };
    let git_dir = "/src/app/.git/worktrees/a".into();
    let checkout = Checkout {
        repository,
        root: "/src/app-a".into(),
        git_dir,
        branch: None,
        asked_in: PathBuf::new(),
    };
    let needs = port_needs(&project, &config);
    let ports = PortMap::default().assign(&needs, 0, |_| false, |_| true).unwrap();
    let enabled = project.enabled_services(&[], &[]);
    let addresses = AddressRewriter::new(&project, &config, &ports);
    let rewritten = addresses.in_project(&project, &enabled);
    let mut plan = Plan::new(&PlanInput {
        env: &Environment::default(),
        is_podman: false,
        project: &rewritten.project,
        as_read: std::slice::from_ref(&project),
        edited_files: &[],
        addresses: &addresses,
        main: Some(&main),
        enabled: &enabled,
        config: &config,
        checkout: &checkout,
        mount_policy: &MountPolicy::new(&checkout, &config, &Environment::default()),
        generated: Path::new("/slot/generated"),
        name: &ProjectName("app-a-12345".into()),
        labels: &runtime::Labels::new(),
        ports: &ports,
        subnets: &assign_subnets(&[], &subnet_needs(&project, &config), 0, &[], &[]).unwrap(),
        secrets: &secrets,
        redactor: &secrets.redactor(),
        relay_image: &|| Ok(RelayImage::new("relay", &[], runtime::Labels::new())),
    });

    plan.isolation = EditedEnvFiles::default().merged_with([&rewritten.report, &plan.isolation]);
    describe(&plan)
}

/// The override without its labels, which every service has, and then the report.
fn describe(plan: &Plan) -> String {
    let mut text = String::new();
    for line in plan.document.to_string().lines().filter(|line| line.trim() != "labels: {}") {
        writeln!(text, "{line}").unwrap();
    }
    for (name, value) in plan.hidden.exposed() {
        writeln!(text, "hidden: {name}={value}").unwrap();
    }

    let Isolation { rewrites, doubts, shared } = &plan.isolation;
    list(&mut text, "rewrite", rewrites);
    list(&mut text, "doubt", doubts);
    list(&mut text, "shared", shared);
    list(&mut text, "notice", &plan.notices);
    list(&mut text, "problem", &plan.problems);
    list(&mut text, "problem", &plan.hazards);
    text
}

fn list(text: &mut String, kind: &str, items: &[impl Display]) {
    for item in items {
        writeln!(text, "{kind}: {item}").unwrap();
    }
}

#[test]
fn ports() {
    insta::assert_snapshot!(plan(
        "services:
           dns: {image: x, ports: ['53:53', '53:53/udp', '0.0.0.0:80:80', '[::1]:81:81', '9000']}
           media: {image: x, ports: ['7000-7001:6000-6001/udp', '8000-8002:80']}
           debug: {image: x, profiles: [debug], ports: [{target: 5, published: '${P:-80}', name: n}]}
           monitor: {image: x, network_mode: host, ports: ['9100:9100']}",
        "",
    ));
}

#[test]
fn container_names() {
    insta::assert_snapshot!(plan(
        "services:
           vpn: {image: x, container_name: my-vpn, networks: [front, back]}
           db: {image: x, container_name: '${COMPOSE_PROJECT_NAME}-pg', networks: [back]}
           app:
             image: x
             network_mode: container:my-vpn
             volumes_from: ['container:my-vpn:ro', 'container:elsewhere']
           old: {image: x, networks: [back], external_links: [my-vpn, 'app-db-1:pg']}
networks: {front: {}, back: {}}",
        "",
    ));
}

#[test]
fn fixed_external_and_shared_objects() {
    insta::assert_snapshot!(plan(
        "services:
           app:
             image: x
             networks: [fixed, outer, proxy]
             volumes: ['plain:/a', 'fixed:/b', 'twin:/c', 'outer:/d', 'cache:/e']
networks:
  fixed: {name: fixed-net, driver_opts: {com.docker.network.bridge.name: br-app}}
  outer: {external: true}
  proxy: {external: true, name: traefik}
volumes: {plain: {}, fixed: {name: pg}, twin: {name: pg}, outer: {external: true}, cache: {}}",
        "sandbox.share = { volumes = ['cache'], networks = ['traefik'] }",
    ));
}

#[test]
fn built_images() {
    insta::assert_snapshot!(plan(
        "services:
           api: {build: {context: ., tags: ['shop:dev']}, image: shop/api}
           worker: {image: 'docker.io/shop/api:latest'}
           Base: {build: ., pull_policy: build}
           cron: {image: app-Base}
           tools:
             build:
               args: {BASE_IMAGE: 'shop:dev', USER: shop/api}
               additional_contexts: {api: 'docker-image://shop/api'}
           db:
             image: postgres
             volumes: [{type: image, source: shop/api, target: /api, image: {subpath: out}}]
             pre_start: [{command: 'true'}, {image: app-Base, environment: {P: '${PASSWORD}'}}]",
        "",
    ));
}

#[test]
fn fixed_subnets() {
    insta::assert_snapshot!(plan(
        "services:
           dns:
             image: x
             networks: {lab: {ipv4_address: 172.20.0.53, ipv6_address: 'fd00:1::53'}}
           app:
             image: x
             command: ping 172.20.0.53
             networks: {lab: {}, outer: {ipv4_address: 192.168.5.9}}
             dns: [172.20.0.53, 1.1.1.1]
             extra_hosts: ['ns:172.20.0.53']
             environment:
               DNS: 172.20.0.53:53,[fd00:1::53]:53
               TRUSTED: 172.20.0.0/16 172.16.0.0/12
               VERSION: 1.172.20.0.53
networks:
  outer: {external: true}
  lab:
    enable_ipv6: true
    ipam:
      config:
        - {subnet: 172.20.0.0/16, gateway: 172.20.0.1, ip_range: 172.20.1.0/24}
        - {subnet: 'fd00:1::/64'}",
        "",
    ));
}

#[test]
fn addresses() {
    insta::assert_snapshot!(plan(
        "services:
           db: {image: x, ports: ['5432:5432']}
           proxy: {image: x, ports: ['80:80']}
           web:
             image: x
             ports: ['3000:3000']
             environment:
               ANOTHER_PORT: http://localhost:30000 $$HOME
               APP_URL: http://localhost
               BASE_URL: http://localhost:3000
               DATABASE_URL: postgres://u:${PASSWORD}@127.0.0.1:5432/$$db
               DB_HOST: localhost
               DB_PORT: 5432
               FORCED: localhost:3000
               LISTEN: 127.0.0.1:3000
               SWITCHED_OFF: localhost:5432
           files:
             image: x
             ports: ['9001:9001']
             command: serve --listen 0.0.0.0:9001 --public-url=http://localhost:9001
             entrypoint: [run, --self, 'http://localhost:9001', --cors, 'http://localhost:9001']
             healthcheck: {test: 'curl localhost:9001 localhost'}
             labels:
               caddy: localhost:3000
               homepage.href: http://localhost:9001/?key=${PASSWORD}
             logging: {driver: fluentd, options: {fluentd-address: 'localhost:5432'}}
             post_start: [{command: 'notify host.docker.internal:3000', privileged: false}]
           undeclared:
             build: {context: ., args: {API: 'http://localhost:9001', BASE_IMAGE: 'localhost:80/a'}}
             command: sh -c 'serve 3000 & curl localhost:3000'
           kafka:
             image: x
             ports: ['9092:9092']
             environment:
               KAFKA_ADVERTISED_LISTENERS: IN://kafka:29092,OUT://localhost:9092
               KAFKA_LISTENERS: IN://:29092,OUT://:9092
           plain-kafka:
             image: x
             ports: ['9093:9093']
             environment: {KAFKA_ADVERTISED_LISTENERS: 'A://localhost:9093,B://host.docker.internal:9093'}",
        "sandbox.rewrite = { 'web.FORCED' = true, SWITCHED_OFF = false }",
    ));
}

#[test]
fn what_lies_outside_the_worktree() {
    insta::assert_snapshot!(plan(
        "services:
           db: {image: x, volumes: ['../data:/d', '/srv/models:/m', '/srv/docs:/r:ro', 'bound:/b']}
           tool:
             image: x
             privileged: true
             pid: host
             volumes: ['/var/run/docker.sock:/s:ro', '/etc/localtime:/etc/localtime', './x:/x']
           off: {image: x, profiles: [off], volumes: ['../other:/d']}
volumes:
  bound: {driver_opts: {type: none, o: bind, device: /srv/pg}}",
        "[sandbox]
         share.paths = ['/srv/models']
         share.engine = ['tool']
         mounts.code = ['src:/app/src']
         mounts.code_targets = ['db', 'tol']
         mounts.shared = ['models:/models:ro']
         mounts.shared_targets = ['tool']",
    ));
}

#[test]
fn watchers() {
    insta::assert_snapshot!(plan(
        "services:
           proxy:
             image: x
             restart: always
             command: --constraints=Label(`com.docker.compose.project`,`app`)
             tmpfs: [/run, '/tmp:size=1m']
             volumes:
               - /var/run/docker.sock:/var/run/docker.sock:ro
               - ./a:/a:z
               - fixed:/run/b:Z
               - /etc/ssl/:/ssl:ro
           web:
             build: .
             container_name: app-web
             networks: [default, edge]
             environment: {VIRTUAL_HOST: web.localhost}
             labels:
               - traefik.docker.network=edge
               - traefik.http.middlewares.auth.basicauth.users=me:$$1$$${PASSWORD}
               - ofelia.enabled=true
               - com.docker.extension=kept
           gen: {image: x, profiles: [gen], volumes: ['/var/run:/host/run:ro']}
           admin: {image: x, volumes: ['/var/run/docker.sock:/var/run/docker.sock']}
           odd: {image: x, volumes: ['/var/run/docker.sock:/app/docker.sock']}
networks: {edge: {external: true}}
volumes: {fixed: {name: pg}}",
        "sandbox.share.engine = ['admin']",
    ));
}

#[test]
fn routes_of_a_shared_proxy() {
    insta::assert_snapshot!(plan(
        "services:
           web:
             image: x
             container_name: app-web
             networks: {proxy: {aliases: [www, api]}}
             environment: {VIRTUAL_HOST: web.localhost}
             labels: {caddy: web.localhost, caddy.reverse_proxy: '{{upstreams}}', team: shop}
           worker: {image: x, networks: [proxy], command: 'curl http://api/'}
           docs: {image: x, networks: [proxy], labels: {traefik.enable: 'true'}}
           inner: {image: x, environment: {VIRTUAL_HOST: inner.localhost}, labels: {team: shop}}
networks: {proxy: {external: true}}",
        "sandbox.share = { networks = ['proxy'], routes = ['docs'] }",
    ));
}
