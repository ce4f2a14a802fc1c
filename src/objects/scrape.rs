//! The keys of scrape annotations, as Prometheus reads them.
//!
//! It turns every character of a key but letters and digits into `_`. So `prometheus.io/port` and
//! `prometheus-io.port` are one setting, here called `port`.

/// A JSON object of the keys and values that Plimsoll has copied. A key whose value has changed
/// since is no longer ours.
pub const RECORD: &str = "plimsoll.dev/scrape-copied";

const NAMES: [&str; 5] = ["scrape", "scrape_slow", "scheme", "path", "port"];

pub fn setting_name(key: &str, prefix: &str) -> Option<String> {
    let (head, rest) = key.split_at_checked(prefix.len())?;
    if sanitized(head).ne(sanitized(prefix)) {
        return None;
    }
    let name: String = sanitized(rest).collect();
    (NAMES.contains(&&*name) || name.starts_with("param_")).then_some(name)
}

/// The label that discovery makes of a key: the parts of `start`, and then the key.
pub fn label_name(start: &[&str], key: &str) -> String {
    let mut name = String::with_capacity(48 + key.len());
    name.extend(start.iter().copied());
    name.extend(sanitized(key));
    name
}

fn sanitized(text: &str) -> impl Iterator<Item = char> {
    text.bytes().map(|byte| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' })
}
