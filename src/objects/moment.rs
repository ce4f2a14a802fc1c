//! When an object was created.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

/// In seconds, which is as much as the API server keeps, and small enough for every pod and claim.
/// It is 0 where an object does not say, or says something that is no time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "Option<String>")]
pub struct Moment(u32);

impl From<Option<String>> for Moment {
    fn from(text: Option<String>) -> Self {
        let time = text.and_then(|text| text.parse::<Timestamp>().ok());
        Self(time.and_then(|time| time.as_second().try_into().ok()).unwrap_or(0))
    }
}

impl Moment {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub fn timestamp(self) -> Option<Timestamp> {
        Timestamp::from_second(self.0.into()).ok().filter(|_| self.0 > 0)
    }
}
