//! What pods depend on and the cluster lacks.

/// What may yet come, as an object does that is next in the same apply.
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
    /// Possibly more room for volumes than the driver of this class reports.
    Capacity(String),
    /// The end of another workload's use of this claim.
    ReleaseOf(String),
    /// A sign that the `ReadWriteOnce` volume of this claim is no disk, and so serves several nodes.
    SharingOf(String),
    /// The end of a resize in place, which frees what a running pod has given up.
    Resize,
    /// A pod that matches this selector, which the pods need affinity to.
    AffinityTarget(String),
}
