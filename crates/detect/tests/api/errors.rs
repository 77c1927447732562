use crate::folder::Folder;

const SECRET: &str = "hunter2";

/// The error or the problems of each project, none of which may show the secret.
fn messages(projects: &[&[(&str, &str)]]) -> String {
    let mut lines = Vec::new();
    for files in projects {
        let folder = Folder::with(files);
        match folder.loader().env([("SECRET", SECRET)]).load() {
            Err(error) => lines.push(folder.redact(format!("error {error}"))),
            Ok(project) => {
                assert_ne!(project.problems, [], "{files:?}");
                lines
                    .extend(project.problems.iter().map(|p| folder.redact(format!("problem {p}"))));
            }
        }
    }
    let all = lines.join("\n");
    assert!(!all.contains(SECRET), "{all}");
    all
}

#[test]
fn errors_name_the_cause_and_the_line() {
    const C: &str = "compose.yaml";
    let messages = messages(&[
        &[],
        &[(C, "services:\n  app: [")],
        &[(C, "services:\n\tapp: {}")],
        &[(C, "- app")],
        &[(C, "services:\n  app: {}\n  app: {}")],
        &[(C, "services:\n  app: nginx")],
        &[(C, "services:\n  app:\n    ports: 80:80")],
        &[(C, "services:\n  app:\n    environment: $SECRET")],
        &[(C, "services:\n  app:\n    image: {{ image }}")],
        &[(C, "services:\n  app:\n    <<: text")],
        &[(C, "services:\n  app: *nowhere")],
        &[(C, "x-a: &a\n  b: *a")],
        &[(C, "include: a.yaml")],
        &[(C, "include: [a.yaml]")],
        &[(C, "include: [$SECRET.yaml]")],
        &[(C, "include: [a.yaml]"), ("a.yaml", "include:\n  - compose.yaml")],
        &[(C, "services:\n  a: {extends: b}\n  b: {extends: a}")],
        &[(C, "services:\n  a: {extends: {file: compose.yaml, service: a}}")],
        &[(C, "services:\n  a: {extends: $SECRET}")],
        &[(".env", "COMPOSE_FILE=$SECRET.yaml")],
        &[(".env", "A=1\nKEY='hunter2")],
        &[(".env", "KEY=a\nhunter2/more")],
        &[(".env", "KEY=hunter2${")],
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn problems_do_not_stop_loading() {
    let yaml = "include:
  - oci://example.test/stack
  - ${STAGE}.yaml
x-twice: &twice
  user: ${WHO:?say who, not $SECRET}
services:
  app:
    <<: *twice
    hostname: ${SECRET
    ports:
      - ${PORT}:${PORT}
      - $SECRET:80
      - $SECRET:80:80
      - 1-3:1-2
      - 80/$SECRET
      - {target: $SECRET}
      - {published: 80}
    volumes:
      - ${DATA}:/data
      - $SECRET:/named
      - ~/cache:/cache
      - {type: bind, target: /t}
    env_file: [missing.env, $SECRET.env, broken.env, needy.env]
    environment:
      - KEY: value
    networks: [$SECRET]
    secrets: [key]
    depends_on: {db: {condition: $SECRET}, ghost: {condition: service_started}}
  db: {<<: *twice, links: [cache]}
  cache: {depends_on: [db]}
";
    let messages = messages(&[&[
        ("compose.yaml", yaml),
        (".env", "A=${FROM_SHELL:?hunter2}"),
        ("broken.env", "A=\"hunter2"),
        ("needy.env", "\nA=${NEEDED:?}"),
    ]]);
    insta::assert_snapshot!(messages);
}

#[test]
fn debug_output_hides_values() {
    let yaml = "services:
  app: {environment: [A=$SECRET, SECRET], env_file: .env, command: $SECRET, build: {args: [SECRET]}}
volumes: {share: {driver_opts: {o: password=$SECRET}}}";
    let folder = Folder::with(&[("compose.yaml", yaml), (".env", "B=hunter2")]);
    let loader = folder.loader().env([("SECRET", SECRET)]);
    let entries = detect::dotenv::read(folder.root.join(".env"), |_| None).unwrap();
    let shown = format!("{loader:?} {:?} {entries:?}", loader.load().unwrap());
    assert!(shown.contains("SECRET") && !shown.contains(SECRET), "{shown}");
}
