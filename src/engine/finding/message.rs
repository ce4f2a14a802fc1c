//! A finding's text in its parts, and how they are laid out as lines.

use std::fmt;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    /// What is wrong, in one line that can stand alone. Most warnings have nothing more.
    pub headline: String,
    pub causes: Vec<Point>,
    /// What else helps to understand it.
    pub notes: Vec<Point>,
    pub fixes: Fixes,
    /// How to be admitted without a fix.
    pub override_hint: Option<String>,
}

/// One line, and the list that it introduces, if any.
#[derive(Debug, Clone, PartialEq)]
pub struct Point {
    pub text: String,
    pub details: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Fixes {
    #[default]
    None,
    /// Changes of which any one is enough, each a few words such as `3 replicas`.
    AnyOf(Vec<String>),
    /// Instructions, as sentences.
    Steps(Vec<Point>),
}

impl Message {
    /// The headline, with a colon if causes follow.
    pub fn first_line(&self) -> String {
        introducing(&self.headline, &self.causes)
    }

    /// A line feed in a user's text starts no line of its own.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.first_line()];
        lines.extend(self.explanation());
        lines.extend(self.fixes.lines());
        lines.extend(self.override_hint.clone());
        for line in lines.iter_mut().filter(|line| line.contains('\n')) {
            *line = line.replace('\n', "\\n");
        }
        lines
    }

    /// The lines between the headline and the fixes.
    pub fn explanation(&self) -> impl Iterator<Item = String> {
        let causes = self.causes.iter().flat_map(|cause| cause.lines("  "));
        causes.chain(self.notes.iter().flat_map(|note| note.lines("")))
    }
}

impl Point {
    pub fn with_details(text: impl Into<String>, details: Vec<String>) -> Self {
        Self { text: text.into(), details }
    }

    fn lines(&self, indent: &str) -> Vec<String> {
        let mut lines = vec![format!("{indent}{}", introducing(&self.text, &self.details))];
        lines.extend(self.details.iter().map(|detail| format!("{indent}  {detail}")));
        lines
    }
}

impl Fixes {
    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::None => Vec::new(),
            Self::AnyOf(changes) => match changes.as_slice() {
                [] => Vec::new(),
                [only] => vec![format!("This would pass: {only}.")],
                several => vec![format!("Any one of these would pass: {}.", several.join("; "))],
            },
            Self::Steps(steps) => steps.iter().flat_map(|step| step.lines("")).collect(),
        }
    }
}

fn introducing<T>(text: &str, list: &[T]) -> String {
    if list.is_empty() { text.into() } else { format!("{text}:") }
}

impl From<String> for Message {
    fn from(headline: String) -> Self {
        Self { headline, ..Self::default() }
    }
}

impl From<String> for Point {
    fn from(text: String) -> Self {
        Self { text, details: Vec::new() }
    }
}

impl From<&str> for Point {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.lines().join("\n"))
    }
}

/// In JSON output a message is its text.
impl serde::Serialize for Message {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn causes_are_indented_beneath_the_headline_and_fixes_follow() {
        let message = Message {
            headline: "It does not fit".into(),
            causes: vec![Point::with_details("1 node has room", vec!["a takes 1".into()])],
            notes: vec!["Mind the unit.".into()],
            fixes: Fixes::AnyOf(vec!["1 replica".into(), "one more node".into()]),
            override_hint: Some("Or annotate it.".into()),
        };
        let expected = [
            "It does not fit:",
            "  1 node has room:",
            "    a takes 1",
            "Mind the unit.",
            "Any one of these would pass: 1 replica; one more node.",
            "Or annotate it.",
        ];
        assert_eq!(message.lines(), expected);
    }
}
