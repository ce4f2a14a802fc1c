//! What CSI drivers publish: how their volumes are used, and how many and how much there can be.

use internment::ArcIntern;
use serde::Deserialize;

use crate::objects::meta::Parts;
use crate::objects::quantity::Quantity;
use crate::objects::selector::{NodeSelector, NodeTerm, Operator, Requirement, Selector};

#[derive(Debug, Deserialize)]
#[serde(from = "Parts<DriverSpec>")]
pub struct CsiDriver {
    /// Its volumes are attached to a node before they are mounted, as disks are.
    pub attaches: bool,
    /// The scheduler provisions only where it has published a [`StorageCapacity`].
    pub tracks_capacity: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DriverSpec {
    attach_required: Option<bool>,
    storage_capacity: bool,
}

impl From<Parts<DriverSpec>> for CsiDriver {
    fn from(Parts { spec, .. }: Parts<DriverSpec>) -> Self {
        Self {
            attaches: spec.attach_required.unwrap_or(true),
            tracks_capacity: spec.storage_capacity,
        }
    }
}

/// The most volumes that each driver attaches to the node of the same name.
#[derive(Debug, Deserialize)]
#[serde(from = "Parts<CsiNodeSpec>")]
pub struct CsiNode(Box<[(ArcIntern<str>, i64)]>);

impl CsiNode {
    pub fn limit_of(&self, driver: &str) -> Option<i64> {
        self.0.iter().find(|(name, _)| **name == *driver).map(|(_, limit)| *limit)
    }

    pub fn has_limits(&self) -> bool {
        !self.0.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CsiNodeSpec {
    drivers: Vec<NodeDriver>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeDriver {
    name: String,
    allocatable: Allocatable,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Allocatable {
    count: Option<i32>,
}

impl From<Parts<CsiNodeSpec>> for CsiNode {
    fn from(Parts { spec, .. }: Parts<CsiNodeSpec>) -> Self {
        let limits = spec.drivers.iter().filter_map(|driver| {
            Some((driver.name.as_str().into(), driver.allocatable.count?.into()))
        });
        Self(limits.collect())
    }
}

/// What one storage class can still provision for some nodes.
#[derive(Debug, Deserialize)]
#[serde(from = "CapacityObject")]
pub struct StorageCapacity {
    pub class: ArcIntern<str>,
    pub nodes: NodeSelector,
    total: Option<Quantity>,
    largest_volume: Option<Quantity>,
}

impl StorageCapacity {
    pub fn bytes_left(&self) -> i64 {
        match self.total {
            Some(total) => total.max(self.largest_volume.unwrap_or(total)).units(),
            None => self.largest_volume.map_or(0, |_| i64::MAX),
        }
    }

    /// How many volumes of this size there is room for.
    pub fn volumes_of(&self, size: Quantity) -> i64 {
        let is_too_large = self.largest_volume.is_some_and(|largest| largest < size);
        if is_too_large { 0 } else { self.bytes_left() / size.units().max(1) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CapacityObject {
    storage_class_name: String,
    node_topology: Option<Selector>,
    capacity: Option<Quantity>,
    maximum_volume_size: Option<Quantity>,
}

impl From<CapacityObject> for StorageCapacity {
    fn from(object: CapacityObject) -> Self {
        // Without a topology, no node reaches it.
        let terms = object.node_topology.into_iter().map(as_node_term);
        Self {
            class: object.storage_class_name.as_str().into(),
            nodes: NodeSelector { node_selector_terms: terms.collect() },
            total: object.capacity,
            largest_volume: object.maximum_volume_size,
        }
    }
}

fn as_node_term(Selector { match_labels, mut match_expressions }: Selector) -> NodeTerm {
    match_expressions.extend(match_labels.iter().map(|(key, value)| Requirement {
        key: key.into(),
        operator: Operator::In,
        values: vec![value.into()],
    }));
    NodeTerm { match_expressions, match_fields: Vec::new() }
}
