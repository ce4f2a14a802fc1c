//! What can go wrong in a call to the API server.

use std::error::Error;

use kube::core::Status;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server answered {}: {}", .0.code, .0.message)]
    Status(#[source] Box<Status>),
    #[error("cannot reach the API server: {}", root_cause(&**.0))]
    Connection(#[source] Box<dyn Error + Send + Sync>),
    #[error("the API server did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("the API server has failed a consistent read, so its cache may be stale")]
    Inconsistent,
    #[error("cannot read the API server's answer: {0}")]
    Body(#[from] serde_json::Error),
    #[error("the API server does not serve the kind {0}")]
    NotServed(String),
    #[error(transparent)]
    Request(#[from] kube::core::request::Error),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status(status) = self { Some(status.code) } else { None }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// Another writer came first.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// A few words for a warning.
    pub fn brief(&self) -> &'static str {
        match self.code() {
            Some(401 | 403) => "access is forbidden",
            Some(410) => "the watch expired",
            Some(_) => "the API server refused",
            None => "the API server is not answering",
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            kube::Error::SerdeError(error) => Self::Body(error),
            other => Self::Connection(other.into()),
        }
    }
}

/// The innermost source, such as "Connection refused". The layers above it only name libraries.
fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_error_shows_its_root_cause_and_keeps_the_chain() {
        let refused = std::io::Error::other("refused");
        let error = ApiError::from(kube::Error::Service(refused.into()));
        assert_eq!(error.to_string(), "cannot reach the API server: refused");
        assert!(error.source().unwrap().is::<kube::Error>());
    }
}
