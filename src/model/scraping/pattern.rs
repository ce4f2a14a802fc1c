//! The regular expressions of relabelling: Go's syntax, matched against the whole text.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::RwLock;
use regex::{Regex, RegexBuilder};

use crate::objects::deadline::checkpoint;

const LONGEST_SOURCE: usize = 8 << 10;
/// In bytes, both for one compiled expression and for what it learns as it runs.
const LARGEST_PROGRAM: usize = 128 << 10;

/// Rules are kept as text, and a compiled expression takes a hundred times as much memory. Those of a
/// config file are run on every pod. A monitor's are run on few, and there can be thousands.
pub(super) static OF_FILES: Cache = Cache::holding(1024);
pub(super) static OF_MONITORS: Cache = Cache::holding(48);

pub(super) struct Cache {
    most: usize,
    known: LazyLock<RwLock<HashMap<Box<str>, Compiled>>>,
}

/// `None` for an expression that is too large.
type Compiled = Option<Arc<Regex>>;

pub(super) fn is_valid(source: &str) -> bool {
    let mut parser = regex_syntax::ast::parse::ParserBuilder::new().octal(true).build();
    is_plain(source) || source.len() > LONGEST_SOURCE || parser.parse(&anchored(source)).is_ok()
}

impl Cache {
    const fn holding(most: usize) -> Self {
        Self { most, known: LazyLock::new(RwLock::default) }
    }

    /// `None` if the expression is too large to run.
    pub fn matches(&self, source: &str, text: &str) -> Option<bool> {
        if is_plain(source) && text.is_ascii() {
            return Some(source.split('|').any(|word| is_spelled(word, text)));
        }
        Some(self.compiled(source)?.is_match(text))
    }

    pub fn compiled(&self, source: &str) -> Compiled {
        if source.len() > LONGEST_SOURCE {
            return None;
        }
        if let Some(known) = self.known.read().get(source) {
            return known.clone();
        }
        checkpoint();
        let mut builder = RegexBuilder::new(&anchored(source));
        builder.octal(true).size_limit(LARGEST_PROGRAM).dfa_size_limit(LARGEST_PROGRAM);
        let regex = builder.build().ok().map(Arc::new);
        let mut known = self.known.write();
        // Any fixed order of eviction would miss each time, once one pod needs more than it holds.
        if known.len() >= self.most
            && let Some(evicted) = known.keys().nth(fastrand::usize(..self.most)).cloned()
        {
            known.remove(&evicted);
        }
        known.insert(source.into(), regex.clone());
        regex
    }
}

/// Whether it is only a choice of words, as each selector of a monitor is. Those need no compiling.
fn is_plain(source: &str) -> bool {
    source.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_/:;.|".contains(&byte))
}

fn is_spelled(word: &str, text: &str) -> bool {
    word.len() == text.len()
        && word.bytes().zip(text.bytes()).all(|(wanted, found)| wanted == b'.' || wanted == found)
}

fn anchored(source: &str) -> String {
    format!("^(?s:{})$", from_go(source))
}

/// Rewrites what the two dialects read differently.
fn from_go(source: &str) -> String {
    let (mut rest, mut rust) = (source, String::new());
    // Where the members of the open character class start, in `rust`.
    let mut class: Option<usize> = None;
    while let Some(next) = rest.chars().next() {
        let taken = match (next, class) {
            ('\\', _) => escape(rest, &mut rust),
            ('[', None) => {
                let opening = if rest.starts_with("[^") { "[^" } else { "[" };
                rust.push_str(opening);
                class = Some(rust.len());
                opening.len()
            }
            ('[', Some(_)) if let Some(named) = posix_class(rest) => copy(named, &mut rust),
            (']', Some(start)) if rust.len() > start => {
                class = None;
                copy("]", &mut rust)
            }
            ('[' | ']' | '&' | '~', Some(_)) => quote(&rest[..1], &mut rust),
            ('{', None) => match repetition(rest) {
                Some(count) => copy(count, &mut rust),
                None => quote("{", &mut rust),
            },
            _ => copy(&rest[..next.len_utf8()], &mut rust),
        };
        rest = &rest[taken..];
    }
    rust
}

/// `rest` starts with a backslash. Like the two below, it returns how much it has read.
fn escape(rest: &str, rust: &mut String) -> usize {
    let Some(letter) = rest[1..].chars().next() else { return copy(rest, rust) };
    let ascii = match letter {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'b' => r"(?-u:\b)",
        'B' => r"(?-u:\B)",
        '<' => "<",
        '>' => ">",
        'Q' => {
            let quoted = rest[2..].split(r"\E").next().unwrap_or_default();
            return (quote(quoted, rust) + 4).min(rest.len());
        }
        'p' | 'P' | 'x' if rest[2..].starts_with('{') => {
            return copy(rest.split_inclusive('}').next().unwrap_or(rest), rust);
        }
        _ => return copy(&rest[..=letter.len_utf8()], rust),
    };
    rust.push_str(ascii);
    2
}

fn copy(text: &str, rust: &mut String) -> usize {
    rust.push_str(text);
    text.len()
}

fn quote(text: &str, rust: &mut String) -> usize {
    regex_syntax::escape_into(text, rust);
    text.len()
}

/// As in `[:alpha:]`.
fn posix_class(rest: &str) -> Option<&str> {
    let name = rest.strip_prefix("[:")?;
    let end = name.find(|c: char| !c.is_ascii_alphabetic() && c != '^')?;
    name[end..].starts_with(":]").then(|| &rest[..end + 4])
}

/// As in `{2}`, `{2,}` or `{2,5}`. To Go any other brace is only a character.
fn repetition(rest: &str) -> Option<&str> {
    let end = 1 + rest[1..].find(|c: char| !c.is_ascii_digit() && c != ',')?;
    let counts = &rest[1..end];
    let is_count =
        counts.starts_with(|c: char| c.is_ascii_digit()) && counts.matches(',').count() < 2;
    (is_count && rest[end..].starts_with('}')).then(|| &rest[..=end])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_expression_means_what_it_does_in_go() {
        for (source, text, expected) in [
            ("web", "website", false),
            ("a|b", "b", true),
            ("v1.2;true", "v1-2;true", true),
            (".", "é", true),
            ("a.*", "a\nb", true),
            (r"\d+", "٣", false),
            (r"[\w-]+", "a-b", true),
            (r"\w", "é", false),
            (r"\Qa.b\E.", "a.bc", true),
            (r"\Qa.b", "a-b", false),
            ("a{x}", "a{x}", true),
            ("a{,2}", "a{,2}", true),
            ("a{2}", "aa", true),
            ("[a&&b]", "&", true),
            ("[[a]", "[", true),
            ("[]a]", "]", true),
            ("[[:alpha:]]+", "ab", true),
            (r"\<a\>", "<a>", true),
            (r"\101", "A", true),
            (r"\x{41}\p{Greek}", "Aα", true),
        ] {
            assert!(is_valid(source), "{source}");
            assert_eq!(OF_FILES.matches(source, text), Some(expected), "{source} on {text}");
        }
    }

    #[test]
    fn one_that_is_invalid_or_huge_gives_no_answer() {
        assert!(!is_valid("(a") && !is_valid("(?!a)") && !is_valid("*"));
        assert_eq!(OF_FILES.matches("((a{100}){100}){100}", "a"), None);
    }

    proptest! {
        #![proptest_config(crate::scene::seeded())]

        #[test]
        fn a_plain_one_matches_as_if_it_were_compiled(source in "[ab.|]{0,5}", text in "[ab.]{0,3}") {
            prop_assert_eq!(OF_FILES.matches(&source, &text), OF_FILES.compiled(&source).map(|regex| regex.is_match(&text)));
        }

        #[test]
        fn a_valid_one_compiles(source in r"[\\\[\]{}^:,&1dQEpé(){}-]{0,10}") {
            prop_assert!(is_valid(&source) || OF_FILES.compiled(&source).is_none());
        }
    }
}
