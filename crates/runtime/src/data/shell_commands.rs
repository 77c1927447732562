//! Measures, empties and copies with `du`, `df`, `rm` and `cp` in a helper container.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bollard::models::HostConfig;

use super::error::{DataError, Result};
use super::location::{Access, Location};
use super::part::{Part, folders_above};
use super::plan::Transfer;
use super::script::Script;
use super::shell::{Job, Shell};

/// The most paths that one command gets, which keeps it below the kernel's limit.
const PATHS_AT_ONCE: usize = 256;

/// A part of a location, and where a helper container has the location.
pub(super) struct Mounted<'a> {
    location: &'a Location,
    part: &'a Part,
    path: PathBuf,
}

impl Mounted<'_> {
    /// The paths that hold the part, and little else.
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        match self.part {
            Part::Named(names) => names.iter().map(|name| self.path.join(name)).collect(),
            Part::All | Part::Filtered(_) => vec![self.path.clone()],
        }
    }
}

/// Collects the mounts of one helper container.
#[derive(Default)]
pub(super) struct Mounts {
    pub(super) host: HostConfig,
    count: usize,
}

impl Mounts {
    /// Mounts `location` at a path of its own.
    pub(super) fn add<'a>(
        &mut self,
        location: &'a Location,
        part: &'a Part,
        access: Access,
    ) -> Mounted<'a> {
        let path = format!("/berth/{}", self.count);
        self.count += 1;
        location.mount(&mut self.host, &path, access);
        Mounted { location, part, path: path.into() }
    }

    /// Mounts the source and the target of each transfer.
    pub(super) fn add_transfers<'a>(&mut self, transfers: &'a [Transfer]) -> MountedTransfers<'a> {
        let mut mounted = MountedTransfers { sources: Vec::new(), targets: Vec::new() };
        for Transfer { from, to, part } in transfers {
            mounted.sources.push(self.add(from, part, Access::Read));
            mounted.targets.push(self.add(to, part, Access::Write));
        }
        mounted
    }
}

/// The mounted sources and targets of a copy, both in the order of its transfers.
pub(super) struct MountedTransfers<'a> {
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

/// What a copy asks of one file system, in bytes.
struct Demand<'a> {
    first_target: &'a Location,
    needed: u64,
    /// The free space, and what the targets hold now.
    available: u64,
}

impl Shell {
    /// The bytes that each location takes on disk.
    pub(super) async fn sizes(&mut self, mounts: &[Mounted<'_>]) -> Result<Vec<u64>> {
        let jobs = jobs("measure", mounts, |mount| Script::new("size").args(mount.paths()));
        self.read(&jobs, kibibytes).await
    }

    /// When each was made, if that is known.
    pub(super) async fn birth_times(&mut self, mounts: &[Mounted<'_>]) -> Result<Vec<Option<u64>>> {
        let jobs = jobs("examine", mounts, |mount| Script::new("stat -c %W").args(mount.paths()));
        self.read(&jobs, |word| Some(word.parse().ok().filter(|seconds| *seconds > 0))).await
    }

    /// The sum of the lengths of all their files.
    pub(super) async fn length(&mut self, mounts: &[Mounted<'_>]) -> Result<u64> {
        let jobs = jobs("measure", mounts, |mount| Script::new("length").args(mount.paths()));
        Ok(self.read(&jobs, |word| word.parse::<u64>().ok()).await?.into_iter().sum())
    }

    /// The bytes that a copy of each would take. Only GNU's `cp` keeps holes.
    async fn sizes_of_copies(&mut self, mounts: &[Mounted<'_>]) -> Result<Vec<u64>> {
        let sizes = self.sizes(mounts).await?;
        if self.has_gnu_cp {
            return Ok(sizes);
        }
        let jobs = jobs("measure", mounts, |mount| Script::new("length").args(mount.paths()));
        let lengths = self.read(&jobs, |word| word.parse::<u64>().ok()).await?;
        Ok(sizes.into_iter().zip(lengths).map(|(size, length)| size.max(length)).collect())
    }

    /// The file system at each of the container's `paths`.
    pub(super) async fn disks(&mut self, paths: &[&Path]) -> Result<Vec<Disk>> {
        let job = |path| Job {
            operation: "find the free space".into(),
            script: Script::new("df -Pk").arg(path),
        };
        self.read(&paths.iter().map(job).collect::<Vec<_>>(), Disk::parse).await
    }

    /// Deletes the part of each location.
    pub(super) async fn empty(&mut self, mounts: &[Mounted<'_>]) -> Result<()> {
        let mut jobs = Vec::new();
        for mount in mounts {
            let script = match mount.part {
                Part::All => Script::new("find")
                    .arg(&mount.path)
                    .code("-mindepth 1 -maxdepth 1 -exec rm -rf {} +"),
                Part::Named(_) => Script::new("rm -f").args(mount.paths()),
                Part::Filtered(filter) => {
                    let paths = filter.pick(mount.location, self.list(&mount.path).await?).await?;
                    let mut script = Script::new("true");
                    for batch in paths.chunks(PATHS_AT_ONCE) {
                        let batch = batch.iter().map(|path| mount.path.join(path));
                        script = script.then("rm -rf").args(batch);
                    }
                    script
                }
            };
            jobs.push(Job { operation: format!("empty {}", mount.location), script });
        }
        self.run(&jobs, drop).await.map(drop)
    }

    /// Checks that the copy is safe and fits, and returns its size. It changes nothing.
    pub(super) async fn check_copy(&mut self, mounted: &MountedTransfers<'_>) -> Result<u64> {
        self.require_distinct(mounted).await?;
        let needed = self.sizes_of_copies(&mounted.sources).await?;
        let held = self.sizes(&mounted.targets).await?;
        let paths: Vec<_> = mounted.targets.iter().map(|target| target.path.as_path()).collect();
        let disks = self.disks(&paths).await?;

        let mut demands = BTreeMap::new();
        for (index, disk) in disks.iter().enumerate() {
            let demand = demands.entry(&disk.identity).or_insert(Demand {
                first_target: mounted.targets[index].location,
                needed: 0,
                available: disk.free,
            });
            demand.needed += needed[index];
            demand.available += held[index];
        }
        for Demand { first_target, needed, available } in demands.into_values() {
            if needed > available {
                let location = first_target.clone();
                return Err(DataError::NoSpace { location, needed, available });
            }
        }
        Ok(needed.iter().sum())
    }

    /// Copies each source to its target, side by side. `on_written` gets the bytes written so far.
    pub(super) async fn copy(
        &mut self,
        mounted: &MountedTransfers<'_>,
        on_written: impl FnMut(u64),
    ) -> Result<()> {
        let cp = if self.has_gnu_cp { "cp -a --reflink=auto" } else { "cp -a" };
        let mut jobs = Vec::new();
        for (from, to) in mounted.sources.iter().zip(&mounted.targets) {
            let script = match from.part {
                Part::All => Script::new(cp).arg(from.path.join(".")).arg(&to.path),
                Part::Named(_) => Script::new("for file in")
                    .args(from.paths())
                    .code(&format!(r#"; do [ ! -e "$file" ] || {cp} "$file""#))
                    .arg(&to.path)
                    .code("|| exit; done"),
                Part::Filtered(filter) => {
                    let paths = filter.pick(from.location, self.list(&from.path).await?).await?;
                    copy_paths(cp, &paths, &from.path, &to.path)
                }
            };
            let operation = format!("copy {} to {}", from.location, to.location);
            jobs.push(Job { operation, script });
        }
        self.run(&jobs, on_written).await.map(drop)
    }

    /// Refuses a target that is the same folder as a source. Two volumes can be, through their
    /// driver's options, and emptying the target would then destroy the source.
    async fn require_distinct(&mut self, mounted: &MountedTransfers<'_>) -> Result<()> {
        let script = |target: &Mounted| {
            Script::new("for source in")
                .args(mounted.sources.iter().map(|source| &source.path))
                .code("; do if [ $source -ef")
                .arg(&target.path)
                .code("]; then echo it is also a source; exit 1; fi; done")
        };
        self.run(&jobs("copy to", &mounted.targets, script), drop).await.map(drop)
    }

    /// Runs `jobs`, and parses what each printed.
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

/// Copies `paths` from one folder to another, with the folders above them.
fn copy_paths(cp: &str, paths: &[PathBuf], from: &Path, to: &Path) -> Script {
    let mut by_folder: BTreeMap<&Path, Vec<PathBuf>> = BTreeMap::new();
    for path in paths {
        by_folder.entry(path.parent().unwrap_or(Path::new(""))).or_default().push(from.join(path));
    }
    let mut script = Script::new("true");
    for folder in folders_above(paths) {
        script = script.then("folder_like").arg(from.join(folder)).arg(to.join(folder));
        for batch in by_folder.remove(folder).unwrap_or_default().chunks(PATHS_AT_ONCE) {
            script = script.then(cp).args(batch).arg(to.join(folder));
        }
    }
    script
}

/// A job for each location. `verb` names it in an error.
fn jobs(verb: &str, mounts: &[Mounted], script: impl Fn(&Mounted) -> Script) -> Vec<Job> {
    let job = |mount: &Mounted| Job {
        operation: format!("{verb} {}", mount.location),
        script: script(mount),
    };
    mounts.iter().map(job).collect()
}

impl Disk {
    /// Reads `df -Pk` from its end, since a device's name may hold spaces.
    fn parse(output: &str) -> Option<Self> {
        let words: Vec<_> = output.split(' ').collect();
        let [identity @ .., _used, free, _share, _path] = words.as_slice() else { return None };
        Some(Self { identity: identity.join(" "), free: kibibytes(free)? })
    }
}

/// Reads a number of KiB, and returns bytes.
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
