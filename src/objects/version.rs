//! Versions of Kubernetes.

/// The newest that Plimsoll's rules were read against. A cluster of unknown version is taken for it.
pub const NEWEST_KNOWN: u16 = 36;

/// From such as `v1.34` or `v1.34.3-eks-1`.
pub fn minor_version(text: &str) -> Option<u16> {
    text.strip_prefix("v1.")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
