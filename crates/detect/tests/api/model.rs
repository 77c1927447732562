use detect::{Condition, FileSource, MountKind, Origin, Project};

use crate::folder::Folder;

fn load(yaml: &str) -> (Folder, Project) {
    let folder = Folder::with(&[("compose.yaml", yaml), (".env", "BIND=127.0.0.1:8000\nBARE=b")]);
    folder.write("app.env", "\nFILE=f");
    let project = folder.loader().env([("HOME", "/home/me")]).load().unwrap();
    assert_eq!(project.problems, []);
    (folder, project)
}

#[test]
fn every_form_of_port_is_read() {
    for (entry, expected) in [
        ("80", "* any 80/tcp"),
        ("'0:80'", "* any 80/tcp"),
        ("'${UNSET}:80'", "* any 80/tcp"),
        ("22:22", "* 22 22/tcp"),
        ("127.0.0.1::80", "127.0.0.1 any 80/tcp"),
        ("'[::1]:53:53/UDP'", "::1 53 53/udp"),
        ("'::1:53:53'", "::1 53 53/tcp"),
        ("'$BIND:80'", "127.0.0.1 8000 80/tcp"),
        ("8000-8002:80", "* 8000-8002 80/tcp"),
        ("65534-65535:80-81", "* 65534 80/tcp, * 65535 81/tcp"),
        ("80-81/sctp", "* any 80/sctp, * any 81/sctp"),
        ("{target: '80', published: 81, host_ip: 10.0.0.1, protocol: udp}", "10.0.0.1 81 80/udp"),
        ("{target: 80, published: 81-82}", "* 81-82 80/tcp"),
    ] {
        let (_folder, project) = load(&format!("services:\n  app:\n    ports:\n      - {entry}"));
        let ports = project.services["app"].ports.iter().map(|port| {
            let address = port.host_ip.map_or("*".into(), |ip| ip.to_string());
            let published = port.published.map_or("any".into(), |range| range.to_string());
            format!("{address} {published} {}/{}", port.target, port.protocol)
        });
        assert_eq!(ports.collect::<Vec<_>>().join(", "), expected, "{entry}");
    }
}

#[test]
fn a_port_lists_its_numbers_and_variables() {
    let (_folder, project) = load("services: {app: {ports: ['${FIRST:-81}-83:${INNER:-80}']}}");
    let port = &project.services["app"].ports[0];
    assert_eq!(port.published_numbers().collect::<Vec<_>>(), [81, 82, 83]);
    assert_eq!(port.variables, ["FIRST", "INNER"]);
}

#[test]
fn every_form_of_mount_is_read() {
    use MountKind::{Bind, Other, Tmpfs, Volume};
    for (entry, kind, source, read_only) in [
        (".:/t", Bind, Some("ROOT"), false),
        ("./a/../.env:/t/:ro,z", Bind, Some("ROOT/.env"), true),
        ("$PWD/a:/t:cached", Bind, Some("ROOT/a"), false),
        ("~/.cache:/t", Bind, Some("/home/me/.cache"), false),
        ("/var//run/:/t", Bind, Some("/var/run"), false),
        ("data:/t:ro", Volume, Some("data"), true),
        ("/t", Volume, None, false),
        (
            "{type: bind, source: a, target: /t, read_only: '${RO:-yes}'}",
            Bind,
            Some("ROOT/a"),
            true,
        ),
        ("{type: tmpfs, target: /t}", Tmpfs, None, false),
        ("{type: image, source: x, target: /t}", Other, Some("x"), false),
    ] {
        let (folder, project) =
            load(&format!("volumes: {{data: }}\nservices:\n  app:\n    volumes:\n      - {entry}"));
        let mount = &project.services["app"].mounts[0];
        let found = mount.source.as_ref().map(|source| folder.redact(source));
        assert_eq!(
            (mount.kind, found.as_deref(), mount.read_only),
            (kind, source, read_only),
            "{entry}"
        );
        assert_eq!(mount.target, "/t");
        assert_eq!(project.host_paths.len(), usize::from(kind == Bind), "{entry}");
    }
}

#[test]
fn environment_values_know_their_origin_and_line() {
    let (folder, project) = load(
        "services:
           app:
             env_file: app.env
             environment:
               - PLAIN=$$1
               - MADE=${BARE}!
               - BARE
             privileged: true",
    );
    let app = &project.services["app"];
    for (name, value, origin, line) in [
        ("PLAIN", "$1", Origin::Literal, 5),
        ("MADE", "b!", Origin::Interpolated, 6),
        ("BARE", "b", Origin::Inherited, 7),
        ("FILE", "f", Origin::File(folder.root.join("app.env")), 2),
    ] {
        let found = &app.environment[name];
        assert_eq!(
            (found.value.as_deref(), &found.origin, found.at.line),
            (Some(value), &origin, line)
        );
    }
    assert_eq!(folder.redact(&app.at), "ROOT/compose.yaml:2:12");
    assert_eq!(app.location_of("privileged").unwrap().line, 8);
    assert_eq!(app.attributes.get("privileged").unwrap().as_bool(), Some(true));
}

#[test]
fn resources_know_their_fixed_names() {
    let (folder, project) = load(
        "services: {app: {secrets: [key]}, vpn: {network_mode: host}}
networks: {own: , fixed: {name: front}, outer: {external: true}}
volumes:
  old: {external: {name: legacy}}
  disk: {driver: local, driver_opts: {o: bind, device: ./disk}}
secrets: {key: {file: key.pem}, token: {environment: TOKEN}}
configs: {inline: {content: x}}",
    );
    let networks = project.networks.iter().map(|(key, n)| (&**key, n.name.as_deref(), n.external));
    assert_eq!(
        networks.collect::<Vec<_>>(),
        [
            ("default", None, false),
            ("fixed", Some("front"), false),
            ("outer", Some("outer"), true),
            ("own", None, false)
        ]
    );
    assert!(project.services["vpn"].networks.is_empty());
    assert_eq!(project.volumes["old"].name.as_deref(), Some("legacy"));
    assert!(project.volumes["old"].external);
    assert_eq!(folder.redact(&project.volumes["disk"].driver_opts["device"]), "ROOT/disk");
    assert_eq!(project.secrets["key"].source, FileSource::File(folder.root.join("key.pem")));
    assert_eq!(project.secrets["token"].source, FileSource::Environment("TOKEN".into()));
    assert_eq!(project.configs["inline"].source, FileSource::Content);
    assert_eq!(project.host_paths[0].service.as_deref(), Some("app"));
}

#[test]
fn profiles_and_names_select_services() {
    let (folder, project) = load(
        "services:
           web: {depends_on: {db: {condition: service_healthy}, trace: {condition: service_started, required: false}}}
           db: {}
           trace: {profiles: [debug]}
           shell: {profiles: [debug], volumes_from: ['web:ro', 'container:other']}
           docs: {profiles: [docs]}",
    );
    assert_eq!(project.services["web"].depends_on[0].condition, Condition::Healthy);
    let enabled = |project: &Project, profiles: &str, named: &str| {
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        Vec::from_iter(project.enabled_services(&words(profiles), &words(named))).join(" ")
    };
    assert_eq!(enabled(&project, "", ""), "db web");
    assert_eq!(enabled(&project, "debug", ""), "db shell trace web");
    assert_eq!(enabled(&project, "*", ""), "db docs shell trace web");
    assert_eq!(enabled(&project, "", "docs nothing"), "docs");
    assert_eq!(enabled(&project, "", "shell"), "db shell trace web");

    let (_folder, nameless) = load("services: {app: {profiles: ['', dev]}}");
    assert_eq!([enabled(&nameless, "", ""), enabled(&nameless, "other", "")], ["app", ""]);

    let project = folder.loader().env([("COMPOSE_PROFILES", "docs, other")]).load().unwrap();
    assert_eq!(project.active_profiles, ["docs", "other"]);
    assert_eq!(enabled(&project, "", ""), "db docs web");
    assert_eq!(enabled(&project, "debug", ""), "db shell trace web");
}
