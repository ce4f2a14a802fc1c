//! What a rule has to say about an object.
//!
//! A [`Finding`] has a [`Code`] for programs and a [`Message`] for people. Whatever acts on a
//! finding goes by its code and severity, and whatever prints it picks the parts of the message
//! that it has room for. Nothing reads the text back.

mod code;
mod message;

use serde::Serialize;

pub use self::code::Code;
pub use self::message::{Fixes, Message, Point};
use crate::engine::policy::{Active, Mode};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// Empty for what no one policy decides.
    pub policy: String,
    pub code: Code,
    /// What enforcement would do, whatever the mode.
    pub severity: Severity,
    pub mode: Mode,
    /// It holds no value that could be a secret.
    pub message: Message,
    /// What the client is told instead, where that shows values which it has sent.
    #[serde(skip)]
    pub for_sender: Option<Box<Message>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warn,
    Deny,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warn => "warn",
            Self::Deny => "deny",
        }
    }
}

impl Finding {
    pub fn new<S>(
        policy: &Active<S>,
        severity: Severity,
        code: Code,
        message: impl Into<Message>,
    ) -> Self {
        Self {
            policy: policy.name.clone(),
            code,
            severity,
            mode: policy.mode,
            message: message.into(),
            for_sender: None,
        }
    }

    pub fn general(
        mode: Mode,
        severity: Severity,
        code: Code,
        message: impl Into<Message>,
    ) -> Self {
        Self {
            policy: String::new(),
            code,
            severity,
            mode,
            message: message.into(),
            for_sender: None,
        }
    }

    pub fn message_for_sender(&self) -> &Message {
        self.for_sender.as_deref().unwrap_or(&self.message)
    }

    pub fn denies(&self) -> bool {
        self.severity == Severity::Deny && self.mode == Mode::Enforce
    }

    /// Whether it belongs in the log, the audit annotation and an Event: a denial or one that is
    /// withheld, a mutation or an override.
    pub fn is_decision(&self) -> bool {
        self.severity == Severity::Deny
            || self.code == Code::FitLetThrough
            || self.code.is_mutation()
            || self.code.is_override()
    }

    /// Whether it is a denial, real or would-be, that holds only if the index is current.
    pub fn rests_on_index(&self) -> bool {
        self.severity == Severity::Deny && self.code.rests_on_index()
    }
}
