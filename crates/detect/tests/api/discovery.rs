use std::io;
use std::path::PathBuf;

use detect::{ErrorKind, Loader, Project};

use crate::folder::Folder;

const APP: &str = "services: {app: {image: '${A:-}${B:-}', hostname: $COMPOSE_PROJECT_NAME}}";

fn names(folder: &Folder, paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| folder.redact(path.display()).replace("ROOT/", "")).collect()
}

fn image(project: &Project) -> &str {
    project.services["app"].image.as_deref().unwrap_or_default()
}

#[test]
fn the_search_walks_up_and_reads_both_env_files() {
    let folder = Folder::with(&[
        ("compose.yml", APP),
        ("docker-compose.yml", "unread"),
        ("docker-compose.override.yaml", "# nothing yet"),
        (".env", "A=top\nB=top"),
        ("src/.env", "A=near"),
    ]);
    let project = Loader::new(folder.root.join("src/../src")).load().unwrap();
    assert_eq!(project.dir, folder.root);
    assert_eq!(names(&folder, &project.files), ["compose.yml", "docker-compose.override.yaml"]);
    assert_eq!(names(&folder, &project.sources)[..2], ["src/.env", ".env"]);
    assert_eq!(image(&project), "neartop");

    let error = Loader::new(folder.root.join("src")).ceiling(".").load().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::NoComposeFile { .. }), "{error}");
}

#[test]
fn compose_file_may_come_from_dotenv_and_loses_to_named_files() {
    let folder = Folder::with(&[
        (".env", "A=a\nCOMPOSE_PATH_SEPARATOR=;\nCOMPOSE_FILE=ops/base.yaml;${A}.yaml"),
        ("ops/base.yaml", APP),
        ("ops/compose.override.yaml", "unread"),
        ("ops/.env", "B=b"),
        ("a.yaml", "services: {}"),
    ]);
    let listed = folder.loader().load().unwrap();
    assert_eq!(names(&folder, &listed.files), ["ops/base.yaml", "a.yaml"]);
    assert_eq!((image(&listed), listed.dir.clone()), ("ab", folder.root.join("ops")));

    let named = folder.loader().files(["ops/base.yaml"]).load().unwrap();
    assert_eq!(names(&folder, &named.sources), ["ops/.env", "ops/base.yaml"]);
}

#[test]
fn the_environment_beats_env_files() {
    let folder = Folder::with(&[
        ("compose.yaml", APP),
        (".env", "A=a\nB=$A"),
        ("x", "A=x\nB=x"),
        ("y", "B=$A.y"),
    ]);
    let check = |loader: Loader, expected| assert_eq!(image(&loader.load().unwrap()), expected);
    check(folder.loader().env([("A", "e")]), "ee");
    check(folder.loader().env_files(["x", "y"]), "xx.y");
    check(folder.loader().env([("COMPOSE_ENV_FILES", "x,y")]), "xx.y");
    check(folder.loader().env([("COMPOSE_DISABLE_ENV_FILE", "true")]), "");
    assert_eq!(folder.loader().load().unwrap().value("B"), Some("a"));
}

#[test]
fn a_folder_named_dotenv_is_passed_over() {
    let folder = Folder::with(&[("compose.yaml", APP), (".env/bin/python", "")]);
    assert_eq!(names(&folder, &folder.loader().load().unwrap().sources), ["compose.yaml"]);
}

#[test]
fn the_name_has_four_sources() {
    let folder = Folder::with(&[("compose.yaml", APP)]);
    let check = |loader: Loader, expected: &str| {
        let project = loader.load().unwrap();
        assert_eq!(project.name, expected);
        assert_eq!(project.services["app"].hostname.as_deref(), Some(expected));
    };
    check(folder.loader(), "mycaf");
    folder.write("compose.override.yaml", "name: _Shop.${STAGE:-dev}");
    check(folder.loader(), "shopdev");
    folder.write(".env", "COMPOSE_PROJECT_NAME=from-env");
    check(folder.loader(), "from-env");
    check(folder.loader().project_name("given"), "given");
}

#[test]
fn a_hook_stands_for_the_disk() {
    let project = Loader::new("/nowhere/app/src")
        .read_with(|path| match path.to_str().unwrap() {
            "/nowhere/app/compose.yaml" => Ok(b"include: [../db.yaml]".into()),
            "/nowhere/db.yaml" => Ok(APP.into()),
            "/nowhere/.env" => Ok(b"A=a".into()),
            _ => Err(io::ErrorKind::NotFound.into()),
        })
        .load()
        .unwrap();
    assert_eq!(image(&project), "a");
    assert_eq!(project.sources.len(), 3);
}

#[test]
fn a_missing_include_carries_its_path() {
    let folder = Folder::with(&[("compose.yaml", "include:\n  - ./a/../local.yaml")]);
    let error = folder.loader().load().unwrap_err();
    let ErrorKind::MissingFile { path, .. } = error.kind() else { panic!("{error}") };
    assert_eq!((path, error.location().unwrap().line), (&folder.root.join("local.yaml"), 2));
}
