//! What pods depend on and the cluster lacks.

/// An object that does not exist, and may be next in the same apply.
#[derive(Debug, Clone, PartialEq)]
pub enum Missing {
    PriorityClass(String),
    RuntimeClass(String),
    Claim(String),
    Volume(String),
    StorageClass(String),
    /// Possibly more free volumes of this class, which nothing provisions. An empty name is no
    /// class.
    VolumesOfClass(String),
    /// A pod that matches this selector, which the pods need affinity to.
    AffinityTarget(String),
}
