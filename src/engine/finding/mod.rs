//! What a rule has to say about an object.
//!
//! A [`Finding`] has a [`Code`] for programs and a [`Message`] for people. Whatever acts on a
//! finding goes by its code and severity, and whatever prints it picks the parts of the message
//! that it has room for. Nothing reads the text back.

mod message;

use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub use self::message::{Fixes, Message, Point};
use crate::engine::code::Acceptance;
pub use crate::engine::code::Code;
use crate::engine::policy::{Active, Mode};
use crate::objects::meta::ObjectRef;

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
    /// The release whose next run, or whose deploy, resets something.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub release: String,
    /// For a warning that somebody has decided to live with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Box<Acceptance>>,
    /// An earlier report, which a command was given as its baseline, has it too.
    #[serde(rename = "inBaseline", skip_serializing_if = "std::ops::Not::not")]
    pub is_in_baseline: bool,
    /// What the client is told instead, where that shows values which it has sent.
    #[serde(skip)]
    pub for_sender: Option<Box<Message>>,
    /// The object that it is about, if it is also found when another is reviewed.
    #[serde(skip)]
    pub object: Option<Box<ObjectRef>>,
    /// The field or the other object that it is about, where one object can have several such.
    #[serde(skip)]
    pub part: String,
}

/// What stays the same about a finding when its numbers or its words change.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Key {
    code: Code,
    object: String,
    part: String,
}

/// Baselines store this text.
impl Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let gap = if self.part.is_empty() { "" } else { " " };
        write!(f, "{} {}{gap}{}", self.code.name(), self.object, self.part)
    }
}

/// The order in which to look at findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Denial,
    /// A warning of a deploy or a drain that will not get through.
    Blockage,
    Warning,
    Note,
    Accepted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
        Self { policy: policy.name.clone(), ..Self::general(policy.mode, severity, code, message) }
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
            release: String::new(),
            accepted: None,
            is_in_baseline: false,
            for_sender: None,
            object: None,
            part: String::new(),
        }
    }

    #[must_use]
    pub fn about(self, object: ObjectRef, part: impl Into<String>) -> Self {
        Self { object: Some(object.into()), part: part.into(), ..self }
    }

    pub fn key(&self, reviewed: impl Display) -> Key {
        let object = self.object.as_ref().map_or_else(|| reviewed.to_string(), ToString::to_string);
        Key { code: self.code, object, part: self.part.clone() }
    }

    pub fn priority(&self) -> Priority {
        match self.severity {
            Severity::Deny => Priority::Denial,
            Severity::Warn if self.accepted.is_some() => Priority::Accepted,
            Severity::Warn if self.code.is_of_a_blockage() => Priority::Blockage,
            Severity::Warn => Priority::Warning,
            Severity::Info => Priority::Note,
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
