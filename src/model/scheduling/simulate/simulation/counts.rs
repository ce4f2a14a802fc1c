//! How many of a counter's pods each topology domain has.

use foldhash::HashMap;

/// One in this many domains must have a pod for a vector to be worth its memory.
const SPARSEST: usize = 16;

#[derive(Clone)]
pub struct Counts {
    by_domain: ByDomain,
    /// How many domains have any.
    occupied: usize,
}

#[derive(Clone)]
enum ByDomain {
    Dense(Vec<i64>),
    Sparse(HashMap<usize, i64>),
}

impl Counts {
    /// None yet, of about this many pods.
    pub fn new(domains: usize, pods: usize) -> Self {
        let by_domain = if domains <= (pods + 1) * SPARSEST {
            ByDomain::Dense(vec![0; domains])
        } else {
            ByDomain::Sparse(HashMap::default())
        };
        Self { by_domain, occupied: 0 }
    }

    #[inline]
    pub fn get(&self, domain: usize) -> i64 {
        match &self.by_domain {
            ByDomain::Dense(all) => all[domain],
            ByDomain::Sparse(all) => all.get(&domain).copied().unwrap_or(0),
        }
    }

    pub fn occupied(&self) -> usize {
        self.occupied
    }

    /// Each domain that has any, with how many.
    pub fn iter(&self) -> impl Iterator<Item = (usize, i64)> {
        let (dense, sparse) = match &self.by_domain {
            ByDomain::Dense(all) => (all.as_slice(), None),
            ByDomain::Sparse(all) => (&[][..], Some(all)),
        };
        let sparse = sparse.into_iter().flatten().map(|(domain, pods)| (*domain, *pods));
        dense.iter().copied().enumerate().chain(sparse).filter(|(_, pods)| *pods != 0)
    }

    /// Returns whether the domain had none before, or has none now.
    pub fn add(&mut self, domain: usize, change: i64) -> bool {
        let count = match &mut self.by_domain {
            ByDomain::Dense(all) => &mut all[domain],
            ByDomain::Sparse(all) => all.entry(domain).or_default(),
        };
        let had_none = *count == 0;
        *count += change;
        let has_none = *count == 0;
        if has_none && let ByDomain::Sparse(all) = &mut self.by_domain {
            all.remove(&domain);
        }
        self.occupied = self.occupied + usize::from(had_none) - usize::from(has_none);
        had_none || has_none
    }
}
