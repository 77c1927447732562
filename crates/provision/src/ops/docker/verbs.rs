//! The arguments of `docker`'s commands that name an object, and what each command does with it.

use std::ffi::OsString;

use self::Role::{Change, Create, Filter, Join, Name, Read};
use crate::base::args::Flags::{self, WithValue, WithoutValue};
use crate::base::args::is_listed;
use crate::state::ObjectKind::{self, Container, Image, Network, Volume};

/// What an operand or a flag's value is to its command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// An object that is only looked at.
    Read(ObjectKind),
    /// An object that is changed, removed or entered.
    Change(ObjectKind),
    /// An object that a container is joined to, which a shared one may be.
    Join(ObjectKind),
    /// A network or volume that is made unless it exists.
    Create(ObjectKind),
    /// The name that a container or an image gets.
    Name(ObjectKind),
    /// A filter of a list.
    Filter(ObjectKind),
    /// An object of any kind that is looked at.
    Inspect,
    /// The tag that a build gets.
    BuildTag,
    /// An image that goes to a registry or comes from one, and so cannot have another name.
    Published,
    /// `CONTAINER:PATH` or a local path, which is read.
    CopySource,
    /// `CONTAINER:PATH` or a local path, which is written.
    CopyTarget,
    /// `CONTAINER[:ALIAS]`.
    Link,
    /// `CONTAINER[:MODE]`.
    VolumesFrom,
    /// `VOLUME:PATH[:MODE]`, or a bind mount.
    ShortMount,
    /// `type=…,source=…`.
    LongMount,
    /// A network, `name=NETWORK,…` or `container:CONTAINER`.
    NetworkMode,
    /// `container:CONTAINER`, or another mode of a namespace.
    Namespace,
    /// `[[ADDRESS:]HOST_PORT:]PORT`.
    Port,
    /// Anything that names no object.
    Other,
}

/// One of `docker`'s commands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Verb {
    pub(super) flags: Flags,
    /// The role of each operand. The last is also that of any further ones.
    pub(super) operands: &'static [Role],
    /// The flags whose values have a role.
    pub(super) options: &'static [(&'static str, Role)],
    /// Whether all after the first operand is the command line of another program.
    pub(super) runs_a_program: bool,
    /// The kinds of which it removes every unused object.
    pub(super) prunes: &'static [ObjectKind],
    /// Whether it tags images as a file says, and not as its arguments do.
    pub(super) bakes: bool,
}

/// The commands that have commands below them.
const GROUPS: &str = "builder buildx container image network system volume";

const RUN: Verb = Verb {
    flags: WithoutValue(
        "-d --detach --disable-content-trust --init -i --interactive --no-healthcheck \
         --oom-kill-disable --privileged -P --publish-all -q --quiet --read-only --rm --sig-proxy \
         -t --tty --use-api-socket",
    ),
    options: &[
        ("--ipc --pid", Role::Namespace),
        ("--link", Role::Link),
        ("--mount", Role::LongMount),
        ("--name", Name(Container)),
        ("--net --network", Role::NetworkMode),
        ("-p --publish", Role::Port),
        ("-v --volume", Role::ShortMount),
        ("--volumes-from", Role::VolumesFrom),
    ],
    runs_a_program: true,
    ..Verb::new("", &[Read(Image)])
};

const EXEC: Verb = Verb {
    flags: WithoutValue("-d --detach -i --interactive --privileged -t --tty"),
    runs_a_program: true,
    ..Verb::new("", &[Change(Container)])
};

const BUILD: Verb = Verb {
    options: &[("-t --tag", Role::BuildTag), ("--network", Role::NetworkMode)],
    ..Verb::new("-c -f -m -o -t --tag --network", &[Role::Other])
};

const UPDATE_FLAGS: &str = "--blkio-weight --cpu-period --cpu-quota --cpu-rt-period \
    --cpu-rt-runtime -c --cpu-shares --cpus --cpuset-cpus --cpuset-mems -m --memory \
    --memory-reservation --memory-swap --pids-limit --restart";
const NETWORK_CREATE_FLAGS: &str = "--aux-address --config-from -d --driver --gateway --ip-range \
    --ipam-driver --ipam-opt --label -o --opt --scope --subnet";

impl Verb {
    /// `docker compose run`, whose flags name objects as those of `docker run` do.
    pub(super) const COMPOSE_RUN: Self = Self {
        flags: WithValue(
            "--cap-add --cap-drop --entrypoint -e --env --env-from-file -l --label --name -p \
             --publish --pull -u --user -v --volume --volumes -w --workdir",
        ),
        operands: &[Role::Other],
        ..RUN
    };

    /// The command at the start of `words`, and its arguments. `None` if it names no object.
    pub(super) fn find(words: &[OsString]) -> Option<(Self, &[OsString])> {
        let (first, rest) = words.split_first()?;
        let first = first.to_str()?;
        if is_listed(GROUPS, first) {
            let position = rest.iter().position(|word| Self::of(first, word).is_some());
            // Only buildx takes flags here, as in `buildx --builder NAME build`.
            let position = position.filter(|position| *position == 0 || first == "buildx")?;
            return Some((Self::of(first, &rest[position])?, &rest[position + 1..]));
        }

        let (group, verb) = match first {
            "rmi" => ("image", "rm"),
            "images" => ("image", "ls"),
            "build" | "history" | "import" | "pull" | "push" | "save" | "tag" => ("image", first),
            "events" | "inspect" => ("system", first),
            "bake" => ("buildx", first),
            _ => ("container", first),
        };
        Some((Self::of(group, &verb.into())?, rest))
    }

    /// Whether the images on the engine decide if it is allowed.
    pub(super) fn may_change_images(&self) -> bool {
        let mut roles = self.operands.iter().chain(self.options.iter().map(|(_, role)| role));
        self.prunes.contains(&Image)
            || roles.any(|role| matches!(role, Change(Image) | Name(Image) | Role::BuildTag))
    }

    /// Whether it may enter a container, or join one to a network or a volume.
    pub(super) fn may_enter(&self) -> bool {
        self.options.iter().any(|(_, role)| *role == Role::ShortMount)
            || self.operands.iter().any(|role| matches!(role, Change(Container) | Role::CopyTarget))
    }

    fn of(group: &str, verb: &OsString) -> Option<Self> {
        let verb = match verb.to_str()? {
            "list" | "ps" => "ls",
            "remove" => "rm",
            verb => verb,
        };
        match group {
            "container" => Self::of_container(verb),
            "image" => Self::of_image(verb),
            "network" => Self::of_network(verb),
            "volume" => Self::of_volume(verb),
            "system" => Self::of_system(verb),
            _ if verb == "bake" => Some(Self { bakes: true, ..Self::new("", &[Role::Other]) }),
            _ => matches!(verb, "build" | "b").then_some(BUILD),
        }
    }

    fn of_container(verb: &str) -> Option<Self> {
        let changes = |flags| Self::new(flags, &[Change(Container)]);
        let reads = |flags| Self::new(flags, &[Read(Container)]);
        Some(match verb {
            "create" | "run" => RUN,
            "exec" => EXEC,
            "attach" | "start" => changes("--checkpoint --checkpoint-dir --detach-keys"),
            "kill" | "restart" | "stop" => changes("-s --signal -t --time --timeout"),
            "pause" | "rm" | "unpause" => changes(""),
            "update" => changes(UPDATE_FLAGS),
            "commit" => {
                Self::new("-a --author -c --change -m --message", &[Change(Container), Name(Image)])
            }
            "rename" => Self::new("", &[Change(Container), Name(Container)]),
            "cp" => Self::new("", &[Role::CopySource, Role::CopyTarget]),
            "diff" | "inspect" | "stats" | "wait" => reads("-f --format"),
            "export" => reads("-o --output"),
            "logs" => reads("--since -n --tail --until"),
            "port" | "top" => Self { runs_a_program: true, ..reads("") },
            "ls" => Self::list(&[("-f --filter", Filter(Container))], &[Role::Other]),
            "prune" => Self::prune(&[Container]),
            _ => return None,
        })
    }

    fn of_image(verb: &str) -> Option<Self> {
        Some(match verb {
            "build" => BUILD,
            "history" | "inspect" | "save" => {
                Self::new("-f --format -o --output --platform", &[Read(Image)])
            }
            "import" => {
                Self::new("-c --change -m --message --platform", &[Role::Other, Name(Image)])
            }
            "pull" | "push" => Self::new("--platform", &[Role::Published]),
            "rm" => Self::new("--platform", &[Change(Image)]),
            "tag" => Self::new("", &[Read(Image), Name(Image)]),
            "ls" => Self::list(&[("-f --filter", Filter(Image))], &[Read(Image)]),
            "prune" => Self::prune(&[Image]),
            _ => return None,
        })
    }

    fn of_network(verb: &str) -> Option<Self> {
        Some(match verb {
            "connect" | "disconnect" => Self::new(
                "--alias --driver-opt --gw-priority --ip --ip6 --link --link-local-ip",
                &[Join(Network), Change(Container)],
            ),
            "create" => Self::new(NETWORK_CREATE_FLAGS, &[Create(Network)]),
            "inspect" => Self::new("-f --format", &[Read(Network)]),
            "rm" => Self::new("", &[Change(Network)]),
            "ls" => Self::list(&[("-f --filter", Filter(Network))], &[Role::Other]),
            "prune" => Self::prune(&[Network]),
            _ => return None,
        })
    }

    fn of_volume(verb: &str) -> Option<Self> {
        Some(match verb {
            "create" => Self {
                options: &[("--name", Create(Volume))],
                ..Self::new("-d --driver --label --name -o --opt", &[Create(Volume)])
            },
            "inspect" => Self::new("-f --format", &[Read(Volume)]),
            "rm" => Self::new("", &[Change(Volume)]),
            "ls" => Self::list(&[("-f --filter", Filter(Volume))], &[Role::Other]),
            "prune" => Self::prune(&[Volume]),
            _ => return None,
        })
    }

    fn of_system(verb: &str) -> Option<Self> {
        Some(match verb {
            "events" => Self::list(&[("-f --filter", Filter(Container))], &[Role::Other]),
            "inspect" => Self::new("-f --format --type", &[Role::Inspect]),
            "prune" => Self::prune(&[Container, Image, Network, Volume]),
            _ => return None,
        })
    }

    /// A command whose flags take no value, but for those listed in `with_value`.
    const fn new(with_value: &'static str, operands: &'static [Role]) -> Self {
        Self {
            flags: WithValue(with_value),
            operands,
            options: &[],
            runs_a_program: false,
            prunes: &[],
            bakes: false,
        }
    }

    fn list(options: &'static [(&'static str, Role)], operands: &'static [Role]) -> Self {
        Self { options, ..Self::new("-f --filter --format -n --last --since --until", operands) }
    }

    fn prune(prunes: &'static [ObjectKind]) -> Self {
        Self { prunes, ..Self::new("--filter", &[Role::Other]) }
    }
}
