//! Each test reads as `docker` command lines, and what is run in their place.

use runtime::Labels;

use super::owner::Owner;
use super::rewrite::rewrite;
use super::stacks::{Object, Stacks};
use super::verbs::Verb;
use crate::base::labels::{COMPOSE_PROJECT, INSTALLATION_LABEL};
use crate::state::ObjectKind::{Container, Image, Network, Volume};
use crate::state::OriginalNames;

/// The sandbox `shop-a`, beside the sandbox `shop-b`, a project `blog`, and a main stack that its
/// files call `shop` and that runs as `store`.
fn stacks() -> Stacks {
    let mut names = OriginalNames { project: "shop".into(), ..OriginalNames::default() };
    for (kind, original, own) in [
        (Container, "shop-api", "shop-a-api-1"),
        (Container, "shop-db-1", "shop-a-db-1"),
        (Container, "shop_db_1", "shop-a-db-1"),
        (Image, "shop-api", "shop-a-api"),
        (Network, "shop_default", "shop-a_default"),
        (Volume, "shop_rows", "shop-a_rows"),
        (Volume, "uploads", "shop-a_uploads"),
    ] {
        names.replaced.entry(kind).or_default().insert(original.into(), own.into());
    }
    names.shared.extend([(Volume, "cache".into()), (Image, "postgres:17".into())]);

    let objects = [
        (Container, "shop-api", "aa11", COMPOSE_PROJECT, "store"),
        (Container, "store-old-1", "aa22", COMPOSE_PROJECT, "store"),
        (Container, "shop-a-api-1", "bb11", COMPOSE_PROJECT, "shop-a"),
        (Container, "shop-b-api-1", "cc11", COMPOSE_PROJECT, "shop-b"),
        (Container, "blog-api-1", "dd11", COMPOSE_PROJECT, "blog"),
        (Container, "aa", "ee11", "none", ""),
        (Image, "shop-api", "ff11", COMPOSE_PROJECT, "store"),
        (Image, "shop-b-api", "ff22", COMPOSE_PROJECT, "shop-b"),
        (Image, "postgres:17", "ff33", "none", ""),
        (Network, "store_default", "ab11", COMPOSE_PROJECT, "store"),
        (Volume, "shop-a_rows", "", COMPOSE_PROJECT, "shop-a"),
        (Volume, "cache", "", COMPOSE_PROJECT, "shop-a"),
        (Volume, "down_rows", "", COMPOSE_PROJECT, "down"),
        (Volume, "blog_rows", "", COMPOSE_PROJECT, "blog"),
        (Volume, "snapshot", "", INSTALLATION_LABEL, "x"),
    ];
    let objects = objects.map(|(kind, name, id, key, value)| Object {
        kind,
        name: name.into(),
        id: id.into(),
        labels: Labels::new().with(key, value),
    });
    let projects = [("shop-a", Owner::Own), ("shop-b", Owner::Berth), ("store", Owner::Main)];
    Stacks {
        project: "shop-a".into(),
        labels: Labels::new().with("berth.sandbox", "shop-a"),
        services: ["api".into(), "db".into()].into(),
        ports: [(5432, 15432)].into_iter().collect(),
        names,
        aliases: ["shop".into(), "shop-a".into(), "store".into()].into(),
        projects: projects.map(|(name, owner)| (name.into(), owner)).into(),
        objects: objects.into(),
    }
}

/// Each of `lines`, followed by the arguments that it is run with or the reason why it is not.
fn outcomes(lines: &str) -> String {
    let stacks = stacks();
    let mut text = String::new();
    for line in lines.lines().map(str::trim) {
        let words: Vec<_> = line.split(' ').map(Into::into).collect();
        let outcome = match Verb::find(&words) {
            None => "unchanged".to_owned(),
            Some((verb, args)) => match rewrite(&stacks, &verb, args) {
                Err(error) => format!("refused: {error}"),
                Ok(new) if new.network_left_to_compose.is_some() => "left to Compose".to_owned(),
                Ok(new) if new.words == args => "unchanged".to_owned(),
                Ok(new) => {
                    let made = new.missing_volumes.iter().map(|name| format!(" (creates {name})"));
                    new.words.join(" ".as_ref()).display().to_string() + &String::from_iter(made)
                }
            },
        };
        text.push_str(&format!("{line}\n    {outcome}\n"));
    }
    text
}

#[test]
fn original_names_mean_the_sandbox() {
    insta::assert_snapshot!(outcomes(
        "exec -itu shop-api -e A=b shop-api cat shop-api --help
         logs -f --tail 5 /shop-api
         container remove shop_db_1 -f store-db-2 shop-a_db_1
         cp shop-api:/a:b ./shop-api:x
         cp - shop-db-1:/tmp
         inspect shop-api store_rows
         inspect --type=image shop-api
         volume rm uploads
         volume create --name uploads
         network create -d bridge shop_default
         network connect store_default blog-api-1
         run --rm -vshop_rows:/a -v cache:/b --mount src=uploads,dst=/c shop-api ls -v shop_rows:/a
         create --net name=shop_default,alias=x --link shop-api --volumes-from shop-db-1:ro x
         run --pid=container:shop-api -p 127.0.0.1:5432:5432 -p 5432 -p 80:80 x
         buildx --builder x build -t docker.io/library/shop-api:latest -t mine .
         tag shop-api mine
         rmi shop-api"
    ));
}

#[test]
fn filters_select_of_the_sandbox() {
    insta::assert_snapshot!(outcomes(
        "ps -aqf name=api
         ps --filter name=^/store-db-1$
         ps --filter name=shop-b
         ps --filter label=com.docker.compose.service=db
         ps -f label=com.docker.compose.service=db -f label=com.docker.compose.project=blog
         ps -f ancestor=shop-api -f volume=uploads -f status=exited
         volume ls -q --filter=label=com.docker.compose.project=store
         volume ls -f name=shop_
         volume prune -f --filter label=com.docker.compose.project=blog
         container prune --filter label=com.docker.compose.project=shop"
    ));
}

#[test]
fn other_stacks_are_not_changed() {
    insta::assert_snapshot!(outcomes(
        "rm -f bb11 dd11 aa11
         exec aa2 sh
         stop -t 0 shop-b-api-1
         cp x store-old-1:/x
         network rm ab1
         volume rm cache
         volume rm snapshot
         volume rm blog_rows down_rows
         run --volumes-from cc11 x
         run --name shop-api x
         rmi -f sha256:ff1
         image rm shop-b-api:latest
         rmi postgres:17
         build -t postgres:17 .
         tag mine shop-api
         commit shop-api shop-api
         pull shop-api
         push shop-api
         buildx bake
         system prune -af --volumes
         image prune -fa
         network prune --filter until=1h
         volume prune --filter label=mine --filter label!=keep
         container prune --filter label=com.docker.compose.project"
    ));
}

#[test]
fn the_rest_is_left_as_it_is() {
    let outcomes = outcomes(
        "rm -f aa dd11 bb11 unknown
         logs aa11
         cp cc11:/x .
         stop -t aa1 blog-api-1
         run -v /shop_rows:/a -v uploads --network host postgres:17
         pull postgres:17
         image prune -f
         system prune --help
         builder prune
         context use shop-api
         volume
         ps -f name=(",
    );
    assert_eq!(
        outcomes.matches("\n    unchanged").count() * 2,
        outcomes.lines().count(),
        "{outcomes}"
    );
}
