//! Recognises the services whose first start is worth a prebuild.
//!
//! These images make their files before they listen beyond loopback, so a database that is ready
//! is complete.

use std::collections::BTreeSet;
use std::path::Path;

use detect::{Project, Service, Value};

use crate::setup::memory_folders;

/// The last part of an image's name.
const IMAGES: [&str; 9] = [
    "mariadb",
    "mongo",
    "mysql",
    "percona",
    "percona-server",
    "pgvector",
    "postgis",
    "postgres",
    "timescaledb",
];
/// Where those images keep their data.
const DATA_FOLDERS: [&str; 3] = ["/data/db", MYSQL_FOLDER, "/var/lib/postgresql"];
pub(super) const MYSQL_FOLDER: &str = "/var/lib/mysql";
const SERVERS: [&str; 4] = ["mariadbd", "mongod", "mysqld", "postgres"];
/// With one of these, more than the image's own start makes the data.
const OTHER_ACTORS: [&str; 5] = ["entrypoint", "post_start", "pre_start", "pre_stop", "provider"];

/// The `enabled` databases that can have their first start before any other service runs.
pub(crate) fn databases(project: &Project, enabled: &BTreeSet<String>) -> BTreeSet<String> {
    let starts_alone = |service: &&Service| {
        service.depends_on.is_empty()
            && OTHER_ACTORS.iter().all(|attribute| service.attributes.get(attribute).is_none())
            // Such a password is only in the log of the first start.
            && !service.environment.keys().any(|name| name.ends_with("RANDOM_ROOT_PASSWORD"))
            && !memory_folders(service).any(is_data_folder)
    };
    let services = enabled.iter().filter_map(|name| project.services.get(name));
    let found = services.filter(|service| is_database(service)).filter(starts_alone);
    found.map(|service| service.name.clone()).collect()
}

/// Whether `service` runs a database server. A client that shares its image or its volume does not.
pub(super) fn is_database(service: &Service) -> bool {
    let name = service.image.as_deref().and_then(|image| image.split('@').next());
    let name = name.and_then(|image| image.rsplit('/').next()?.split(':').next());
    let has_its_files = name.is_some_and(|name| IMAGES.contains(&name))
        || service.mounts.iter().any(|mount| is_data_folder(&mount.target));

    let program = match service.attributes.get("command") {
        Some(Value::List(words)) => words.first().and_then(Value::as_str),
        Some(Value::String(line)) => line.split_whitespace().next(),
        _ => None,
    };
    let is_server = |program: &str| {
        program.starts_with('-') || SERVERS.iter().any(|name| Path::new(program).ends_with(name))
    };
    has_its_files && program.is_none_or(is_server)
}

fn is_data_folder(path: &str) -> bool {
    DATA_FOLDERS.iter().any(|folder| Path::new(path).starts_with(folder))
}
