//! The serving certificate: issuing one, checking one, and swapping it under a running listener.

mod error;
pub mod files;
mod issue;
mod serving;

pub use self::error::CertificateError;
pub use self::issue::{BACKDATED, Issued};
pub use self::serving::{Pair, ServingCertificate, crypto};
