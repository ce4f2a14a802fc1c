//! Bad usage or input, for the person at the terminal.

use std::error::Error;
use std::fmt::Display;

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Plain(&'static str),
    #[error("{place}: {source}")]
    At { place: String, source: Cause },
}

impl Failure {
    pub fn new(message: &'static str) -> Self {
        Self::Plain(message)
    }

    /// `place` is a file, a flag or an object.
    pub fn at(place: impl Display, cause: impl Into<Cause>) -> Self {
        Self::At { place: place.to_string(), source: cause.into() }
    }
}
