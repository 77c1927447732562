//! Giving each of a project's host ports a port of the slot's own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::model::{Error, Result};

/// The ports that a slot can get: above the privileged ones, and below those that Linux gives to
/// outgoing connections.
const USABLE: RangeInclusive<u16> = 1024..=32767;
/// The ports at which a search begins, above those that development servers like.
const STARTS: Range<u16> = 10_000..32_000;

/// A map from each host port that the project names to the slot's own port for it. One entry holds
/// for every protocol and address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct PortMap(BTreeMap<u16, u16>);

/// The host ports that a project asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct PortNeeds {
    /// Sorted and disjoint ranges. Each moves as a block, so that a published range stays a range.
    spans: Vec<RangeInclusive<u16>>,
}

impl PortNeeds {
    /// Collects `ranges`, and merges those that overlap.
    pub(crate) fn new(ranges: impl IntoIterator<Item = RangeInclusive<u16>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_by_key(|range| *range.start());

        let mut spans: Vec<RangeInclusive<u16>> = Vec::new();
        for range in ranges {
            match spans.last_mut() {
                Some(last) if range.start() <= last.end() => {
                    *last = *last.start()..=*last.end().max(range.end());
                }
                _ => spans.push(range),
            }
        }
        Self { spans }
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = u16> {
        self.spans.iter().cloned().flatten()
    }
}

impl PortMap {
    /// The slot's port for `original`.
    pub(crate) fn get(&self, original: u16) -> Option<u16> {
        self.0.get(&original).copied()
    }

    /// Each original port, with the slot's port for it.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u16, u16)> {
        self.0.iter().map(|(original, own)| (*original, *own))
    }

    /// The part of the map that the project uses now.
    pub(crate) fn for_needs(&self, needs: &PortNeeds) -> Self {
        needs.ports().filter_map(|port| Some((port, self.get(port)?))).collect()
    }

    /// This map, extended to cover `needs`. A port that is no longer needed stays the slot's, so
    /// that switching branches back and forth moves nothing.
    ///
    /// A port that `is_lost` is replaced. New ones are those that `is_free` allows, searched from
    /// a place that `seed` picks, so that registries which know nothing of each other rarely meet.
    pub(crate) fn assign(
        &self,
        needs: &PortNeeds,
        seed: u64,
        is_lost: impl Fn(u16) -> bool,
        is_free: impl Fn(u16) -> bool,
    ) -> Result<Self> {
        let originals: BTreeSet<u16> = needs.ports().collect();
        let mut map = self.clone();
        map.0.retain(|_, own| !originals.contains(own) && !is_lost(*own));

        let mut used: BTreeSet<u16> = self.0.values().copied().chain(originals).collect();
        for span in &needs.spans {
            if map.is_block(span) {
                continue;
            }
            let is_usable = |port| !used.contains(&port) && is_free(port);
            let block = first_run(candidates(seed), span.len(), is_usable)
                .ok_or(Error::OutOfPorts { count: span.len() })?;
            used.extend(block.clone());
            map.0.extend(span.clone().zip(block));
        }
        Ok(map)
    }

    /// Whether `span` is mapped to consecutive ports.
    fn is_block(&self, span: &RangeInclusive<u16>) -> bool {
        self.get(*span.start()).is_some_and(|first| {
            span.clone().all(|port| self.get(port) == first.checked_add(port - span.start()))
        })
    }
}

impl FromIterator<(u16, u16)> for PortMap {
    fn from_iter<I: IntoIterator<Item = (u16, u16)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

/// The ports that `is_free` allows, in the order in which [`PortMap::assign`] would take them.
pub(super) fn free_ports(seed: u64, is_free: impl Fn(u16) -> bool) -> impl Iterator<Item = u16> {
    candidates(seed).filter(move |port| is_free(*port))
}

/// Every usable port, from a place that `seed` picks.
fn candidates(seed: u64) -> impl Iterator<Item = u16> {
    let start = STARTS.start + u16::try_from(seed % STARTS.len() as u64).unwrap_or_default();
    (start..=*USABLE.end()).chain(*USABLE.start()..start)
}

/// The first `length` usable ports in a row.
fn first_run(
    candidates: impl Iterator<Item = u16>,
    length: usize,
    usable: impl Fn(u16) -> bool,
) -> Option<RangeInclusive<u16>> {
    let mut run: Option<RangeInclusive<u16>> = None;
    for port in candidates.filter(|port| usable(*port)) {
        let first = run.filter(|run| run.end() + 1 == port).map_or(port, |run| *run.start());
        if (first..=port).len() == length {
            return Some(first..=port);
        }
        run = Some(first..=port);
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn assign(map: &PortMap, needs: &PortNeeds, lost: &[u16]) -> Vec<(u16, u16)> {
        map.assign(needs, 0, |p| lost.contains(&p), |p| p != 10_002).unwrap().iter().collect()
    }

    #[test]
    fn only_a_lost_port_moves() {
        let needs = PortNeeds::new([80..=80, 7000..=7001, 7001..=7002]);
        let first = assign(&PortMap::default(), &needs, &[]);
        assert_eq!(first, [(80, 10_000), (7000, 10_003), (7001, 10_004), (7002, 10_005)]);

        let map: PortMap = first.iter().copied().collect();
        assert_eq!(assign(&map, &needs, &[]), first);
        assert_eq!(assign(&map, &needs, &[10_000])[..2], [(80, 10_001), (7000, 10_003)]);
    }

    #[test]
    fn a_port_that_the_project_comes_to_name_is_given_up() {
        let map = PortMap::from_iter([(80, 10_000)]);
        let needs = PortNeeds::new([80..=80, 10_000..=10_000]);
        assert_eq!(assign(&map, &needs, &[]), [(80, 10_001), (10_000, 10_003)]);
    }

    #[test]
    fn running_out_is_an_error() {
        let all = PortMap::default().assign(&PortNeeds::new([1..=65_535]), 7, |_| false, |_| true);
        assert!(matches!(all, Err(Error::OutOfPorts { count: 65_535 })));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn ports_are_usable_distinct_and_keep_their_ranges(
            ranges in prop::collection::vec((1..65_000_u16, 0..30_u16), 0..20),
            seed: u64,
        ) {
            let ranges: Vec<_> = ranges.into_iter().map(|(at, more)| at..=at + more).collect();
            let needs = PortNeeds::new(ranges.clone());
            let map = PortMap::default().assign(&needs, seed, |_| false, |p| p % 97 != 0).unwrap();
            let own: BTreeSet<_> = map.iter().map(|(_, own)| own).collect();
            prop_assert_eq!(own.len(), needs.ports().count());
            prop_assert!(own.iter().all(|port| USABLE.contains(port) && port % 97 != 0));
            prop_assert!(needs.ports().all(|port| !own.contains(&port)));
            prop_assert!(ranges.iter().all(|range| map.is_block(range)));
        }
    }
}
