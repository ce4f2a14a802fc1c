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
    #[error("{} inputs could not be read", .0.len())]
    Several(Vec<Failure>),
}

impl Failure {
    pub fn new(message: &'static str) -> Self {
        Self::Plain(message)
    }

    pub fn of_all(mut all: Vec<Self>) -> Option<Self> {
        if all.len() > 1 { Some(Self::Several(all)) } else { all.pop() }
    }

    /// Each gets a line of its own.
    pub fn parts(&self) -> &[Self] {
        if let Self::Several(all) = self { all } else { std::slice::from_ref(self) }
    }

    /// `place` is a file, a flag or an object.
    pub fn at(place: impl Display, cause: impl Into<Cause>) -> Self {
        Self::At { place: place.to_string(), source: cause.into() }
    }
}
