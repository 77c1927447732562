//! `du`, `df`, `rm` and `cp` in a helper container.

use std::collections::BTreeMap;

use bollard::models::HostConfig;

use super::error::{DataError, Result};
use super::location::{Access, Location};
use super::plan::Transfer;
use super::shell::{Job, Shell};

/// A location, and where a helper container has it.
pub(super) struct Mounted<'a> {
    location: &'a Location,
    path: String,
}

/// Collects the mounts of one helper container.
#[derive(Default)]
pub(super) struct Mounts {
    pub(super) host: HostConfig,
    count: usize,
}

impl Mounts {
    pub(super) fn add<'a>(&mut self, location: &'a Location, access: Access) -> Mounted<'a> {
        let path = format!("/berth/{}", self.count);
        self.count += 1;
        location.mount(&mut self.host, &path, access);
        Mounted { location, path }
    }

    /// The sources and the targets, each in the order of `transfers`.
    pub(super) fn add_transfers<'a>(&mut self, transfers: &'a [Transfer]) -> Route<'a> {
        let (sources, targets) = (transfers.iter())
            .map(|Transfer { from, to }| {
                (self.add(from, Access::Read), self.add(to, Access::Write))
            })
            .unzip();
        Route { sources, targets }
    }
}

/// The two ends of each transfer.
pub(super) struct Route<'a> {
    pub(super) sources: Vec<Mounted<'a>>,
    pub(super) targets: Vec<Mounted<'a>>,
}

/// A file system.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Disk {
    /// Its device and size, which tell it from the others.
    identity: String,
    pub(super) free: u64,
}

impl Shell {
    /// The bytes that each location takes on disk.
    pub(super) async fn sizes(&mut self, places: &[Mounted<'_>]) -> Result<Vec<u64>> {
        // `du` fails when a running service deletes a file under it, yet its total is good.
        let jobs = jobs("measure", places, |path| format!("du -sk {path} 2>/dev/null || true"));
        self.read(&jobs, |output| kibibytes(output.split(' ').next()?)).await
    }

    /// The file system at each of the container's `paths`.
    pub(super) async fn disks(&mut self, paths: &[&str]) -> Result<Vec<Disk>> {
        let job = |path| Job {
            operation: "find the free space".into(),
            script: format!("df -Pk {path}"),
        };
        self.read(&paths.iter().map(job).collect::<Vec<_>>(), Disk::parse).await
    }

    pub(super) async fn empty(&mut self, places: &[Mounted<'_>]) -> Result<()> {
        let script =
            |path: &str| format!("find {path} -mindepth 1 -maxdepth 1 -exec rm -rf {{}} +");
        self.run(&jobs("empty", places, script), drop).await.map(drop)
    }

    /// Checks that the copy is safe and fits, and returns its size. It changes nothing.
    pub(super) async fn survey(&mut self, route: &Route<'_>) -> Result<u64> {
        self.require_distinct(route).await?;
        let needed = self.sizes(&route.sources).await?;
        let held = self.sizes(&route.targets).await?;
        let paths: Vec<_> = route.targets.iter().map(|target| target.path.as_str()).collect();
        let disks = self.disks(&paths).await?;

        let mut demands = BTreeMap::new();
        for (index, disk) in disks.iter().enumerate() {
            let (_, sum, available) =
                demands.entry(&disk.identity).or_insert((index, 0, disk.free));
            *sum += needed[index];
            *available += held[index];
        }
        match demands.into_values().find(|(_, needed, available)| needed > available) {
            Some((index, needed, available)) => {
                let location = route.targets[index].location.clone();
                Err(DataError::NoSpace { location, needed, available })
            }
            None => Ok(needed.iter().sum()),
        }
    }

    pub(super) async fn copy(
        &mut self,
        route: &Route<'_>,
        on_written: impl FnMut(u64),
    ) -> Result<()> {
        let reflink = if self.has_gnu_cp { "--reflink=auto" } else { "" };
        let job = |(from, to): (&Mounted, &Mounted)| Job {
            operation: format!("copy {} to {}", from.location, to.location),
            script: format!("cp -a {reflink} {}/. {}", from.path, to.path),
        };
        let jobs: Vec<_> = route.sources.iter().zip(&route.targets).map(job).collect();
        self.run(&jobs, on_written).await.map(drop)
    }

    /// Two volumes can be one folder, through their driver's options. Emptying the target would
    /// then destroy the source.
    async fn require_distinct(&mut self, route: &Route<'_>) -> Result<()> {
        let sources: Vec<_> = route.sources.iter().map(|source| source.path.as_str()).collect();
        let sources = sources.join(" ");
        let script = |target: &str| {
            format!(
                "for source in {sources}; do \
                 if [ $source -ef {target} ]; then echo it is also a source; exit 1; fi; done"
            )
        };
        self.run(&jobs("copy to", &route.targets, script), drop).await.map(drop)
    }

    async fn read<T>(&mut self, jobs: &[Job], parse: fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let outputs = self.run(jobs, drop).await?;
        let parsed = jobs.iter().zip(outputs).map(|(job, output)| {
            parse(&output).ok_or_else(|| DataError::Helper {
                operation: job.operation.clone(),
                output: format!("the helper container answered {output:?}"),
            })
        });
        parsed.collect()
    }
}

fn jobs(verb: &str, places: &[Mounted], script: impl Fn(&str) -> String) -> Vec<Job> {
    let job = |place: &Mounted| Job {
        operation: format!("{verb} {}", place.location),
        script: script(&place.path),
    };
    places.iter().map(job).collect()
}

impl Disk {
    /// Reads `df -Pk` from its end, since a device's name may hold spaces.
    fn parse(output: &str) -> Option<Self> {
        let words: Vec<_> = output.split(' ').collect();
        let [identity @ .., _used, free, _share, _path] = words.as_slice() else { return None };
        Some(Self { identity: identity.join(" "), free: kibibytes(free)? })
    }
}

fn kibibytes(word: &str) -> Option<u64> {
    word.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::Disk;

    #[test]
    fn a_disk_is_known_by_its_device_and_size() {
        let disk = |line: &str| Disk::parse(&format!("Filesystem 1024-blocks Mounted on {line}"));
        let first = disk("my disk 900 500 400 56% /berth/1").unwrap();
        assert_eq!(first.free, 400 * 1024);
        assert_eq!(first.identity, disk("my disk 900 501 399 56% /berth/3").unwrap().identity);
        assert_ne!(first.identity, disk("my disk 800 500 300 63% /berth/3").unwrap().identity);
        assert_eq!(disk(""), None);
    }
}
