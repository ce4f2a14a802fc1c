//! Named resources: exact as users write them, and rounded as the scheduler counts them.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::quantity::Quantity;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(from = "String")]
pub enum Resource {
    Cpu,
    Memory,
    EphemeralStorage,
    Pods,
    Other(Box<str>),
}

impl From<String> for Resource {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl From<&str> for Resource {
    fn from(name: &str) -> Self {
        match name {
            "cpu" => Self::Cpu,
            "memory" => Self::Memory,
            "ephemeral-storage" => Self::EphemeralStorage,
            "pods" => Self::Pods,
            other => Self::Other(other.into()),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

const MEBIBYTE: i64 = 1 << 20;

impl Resource {
    pub fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::EphemeralStorage => "ephemeral-storage",
            Self::Pods => "pods",
            Self::Other(name) => name,
        }
    }

    pub fn is_hugepages(&self) -> bool {
        self.name().starts_with("hugepages-")
    }

    /// A resource that a device plugin or an operator advertises, such as `nvidia.com/gpu`.
    pub fn is_extended(&self) -> bool {
        self.name().contains('/') && !self.name().contains("kubernetes.io/")
    }

    fn is_bytes(&self) -> bool {
        matches!(self, Self::Memory | Self::EphemeralStorage)
            || self.is_hugepages()
            || self.name() == "storage"
    }

    /// The scheduler's unit: millicores for cpu, whole units for the rest.
    pub fn round(&self, quantity: Quantity) -> i64 {
        if *self == Self::Cpu { quantity.millis() } else { quantity.units() }
    }

    pub fn quantity(&self, amount: i64) -> Quantity {
        if *self == Self::Cpu {
            Quantity::from_millis(amount)
        } else {
            Quantity::from_units(amount)
        }
    }

    /// The finest step worth suggesting to a person.
    pub fn step(&self) -> i64 {
        if self.is_bytes() { MEBIBYTE } else { 1 }
    }

    /// To a whole number of steps, towards 0.
    pub fn round_down(&self, amount: i64) -> i64 {
        amount - amount % self.step()
    }

    /// A part and its whole in one unit, as in `2000m/3920m`.
    pub fn show_share(&self, part: i64, whole: i64) -> String {
        let (unit, suffix) = match self {
            Self::Cpu if part % 1000 == 0 && whole % 1000 == 0 => (1000, ""),
            Self::Cpu => (1, "m"),
            _ if !self.is_bytes() || whole < MEBIBYTE => (1, ""),
            _ if part % (1 << 30) == 0 && whole % (1 << 30) == 0 => (1 << 30, "Gi"),
            _ => (MEBIBYTE, "Mi"),
        };
        format!("{}{suffix}/{}{suffix}", part / unit, whole / unit)
    }

    /// An amount as a valid quantity, exact where it is a whole number of steps and rounded down
    /// otherwise.
    pub fn show(&self, amount: i64) -> String {
        match self {
            Self::Cpu if amount % 1000 == 0 => (amount / 1000).to_string(),
            Self::Cpu => format!("{amount}m"),
            _ if !self.is_bytes() || amount < MEBIBYTE => amount.to_string(),
            _ if amount % (1 << 30) == 0 => format!("{}Gi", amount >> 30),
            _ if amount % MEBIBYTE != 0 && amount % 1_000_000 == 0 => {
                format!("{}M", amount / 1_000_000)
            }
            _ => format!("{}Mi", amount >> 20),
        }
    }
}

/// The `resources` of a container, a pod or a claim.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

impl Resources {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.limits.is_empty()
    }
}

/// Quantities as written, sorted by resource.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ResourceList(Vec<(Resource, Quantity)>);

impl ResourceList {
    pub fn get(&self, resource: &Resource) -> Option<Quantity> {
        Some(self.0[position(&self.0, resource).ok()?].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Resource, Quantity)> {
        self.0.iter().map(|(resource, quantity)| (resource, *quantity))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, resource: &Resource, quantity: Quantity) {
        self.merge_one(resource, quantity, |_, new| new);
    }

    pub fn add(&mut self, other: &Self) {
        other
            .iter()
            .for_each(|(resource, quantity)| self.merge_one(resource, quantity, |a, b| a + b));
    }

    pub fn raise_to(&mut self, other: &Self) {
        other.iter().for_each(|(resource, quantity)| self.merge_one(resource, quantity, Ord::max));
    }

    /// Takes from `other` only what is missing here.
    pub fn fill_from(&mut self, other: &Self) {
        other
            .iter()
            .for_each(|(resource, quantity)| self.merge_one(resource, quantity, |own, _| own));
    }

    fn merge_one(
        &mut self,
        resource: &Resource,
        quantity: Quantity,
        combine: fn(Quantity, Quantity) -> Quantity,
    ) {
        match position(&self.0, resource) {
            Ok(at) => self.0[at].1 = combine(self.0[at].1, quantity),
            Err(at) => self.0.insert(at, (resource.clone(), quantity)),
        }
    }

    pub(super) fn keep_only_common(&mut self) {
        self.0.retain(|(resource, _)| COMMON.contains(resource));
        self.0.shrink_to_fit();
    }

    pub fn rounded(&self) -> Amounts {
        let mut amounts = Amounts::default();
        self.iter()
            .for_each(|(resource, quantity)| amounts.set(resource, resource.round(quantity)));
        amounts
    }
}

impl<'de> Deserialize<'de> for ResourceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListVisitor;

        impl<'de> Visitor<'de> for ListVisitor {
            type Value = ResourceList;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of quantities")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<ResourceList, A::Error> {
                let mut entries = Vec::<(Resource, _)>::with_capacity(2);
                while let Some(entry) = map.next_entry()? {
                    entries.push(entry);
                }
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Ok(ResourceList(entries))
            }
        }

        deserializer.deserialize_map(ListVisitor)
    }
}

/// Where a resource is in a sorted list, or where it would go.
fn position<T>(list: &[(Resource, T)], resource: &Resource) -> Result<usize, usize> {
    // Most lists are built in order.
    if list.last().is_none_or(|(last, _)| last < resource) {
        return Err(list.len());
    }
    list.binary_search_by(|(name, _)| name.cmp(resource))
}

/// Whole amounts by resource, in the units of [`Resource::round`]. An absent resource is 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Amounts {
    common: [i64; 4],
    /// Sorted, without zeros.
    other: Vec<(Resource, i64)>,
}

/// Those that every node has.
pub static COMMON: [Resource; 4] =
    [Resource::Cpu, Resource::Memory, Resource::EphemeralStorage, Resource::Pods];

impl Amounts {
    #[inline]
    pub fn get(&self, resource: &Resource) -> i64 {
        match resource {
            Resource::Cpu => self.common[0],
            Resource::Memory => self.common[1],
            Resource::EphemeralStorage => self.common[2],
            Resource::Pods => self.common[3],
            Resource::Other(_) => position(&self.other, resource).map_or(0, |at| self.other[at].1),
        }
    }

    pub fn set(&mut self, resource: &Resource, amount: i64) {
        if let Some(index) = COMMON.iter().position(|common| common == resource) {
            self.common[index] = amount;
            return;
        }
        match position(&self.other, resource) {
            Ok(at) if amount == 0 => drop(self.other.remove(at)),
            Ok(at) => self.other[at].1 = amount,
            Err(_) if amount == 0 => {}
            Err(at) => self.other.insert(at, (resource.clone(), amount)),
        }
    }

    /// The resources with an amount other than 0.
    pub fn iter(&self) -> impl Iterator<Item = (&Resource, i64)> {
        let other = self.other.iter().map(|(resource, amount)| (resource, *amount));
        COMMON.iter().zip(self.common).chain(other).filter(|(_, amount)| *amount != 0)
    }

    pub fn add(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            self.set(resource, self.get(resource).saturating_add(amount));
        }
    }

    pub fn quantities(&self) -> ResourceList {
        let each = self.iter().filter(|(resource, _)| **resource != Resource::Pods);
        ResourceList(
            each.map(|(resource, amount)| (resource.clone(), resource.quantity(amount))).collect(),
        )
    }

    /// Lowers each amount to that in `most`.
    pub fn lower_to(&mut self, most: &Self) {
        for (resource, amount) in self.clone().iter() {
            self.set(resource, amount.min(most.get(resource)));
        }
    }

    /// What it has more of than `other`.
    #[must_use]
    pub fn beyond(&self, other: &Self) -> Self {
        let mut more = Self::default();
        for (resource, amount) in self.iter() {
            more.set(resource, amount.saturating_sub(other.get(resource)).max(0));
        }
        more
    }

    pub fn subtract(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            self.set(resource, self.get(resource).saturating_sub(amount));
        }
    }
}
