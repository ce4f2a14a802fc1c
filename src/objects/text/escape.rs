//! Keeps users' text as text in terminals, headers and shell commands.

use std::borrow::Cow;
use std::fmt::Write;

/// Characters that move a terminal's cursor or reorder what it shows, but for the line feed.
fn needs_escape(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{61c}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Escapes control characters other than the line feed, and what a CI runner would take for a
/// command. The escapes are also valid inside a JSON string.
pub fn printable(text: &str) -> Cow<'_, str> {
    let escaped = without_controls(text);
    if escaped.contains("::") || escaped.contains("##") {
        return Cow::Owned(without_commands(&escaped));
    }
    escaped
}

/// The same for text that has to stay on its line.
pub fn inline(text: &str) -> String {
    printable(&text.replace('\n', "\\n")).into_owned()
}

/// GitHub Actions obeys `::` at the start of a line and `##[` anywhere, Azure Pipelines `##vso[`,
/// and TeamCity `##teamcity[`.
fn without_commands(text: &str) -> String {
    let lines = text.split_inclusive('\n').map(|line| {
        let is_command = line.trim_start().starts_with("::");
        if is_command { Cow::Owned(line.replacen(':', "\\u003a", 1)) } else { Cow::Borrowed(line) }
    });
    let commands = ["#[", "#vso[", "#teamcity["].into_iter();
    commands.fold(lines.collect(), |text: String, command| {
        text.replace(&format!("#{command}"), &format!("\\u0023{command}"))
    })
}

fn without_controls(text: &str) -> Cow<'_, str> {
    // Most text is plain ASCII, which a loop without an early exit checks many bytes at a time.
    let is_plain = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~' | b'\n'));
    if is_plain || !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// Folds text into one printable line of at most `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut line = String::with_capacity(text.len());
    for part in printable(text).lines().map(str::trim) {
        if !line.is_empty() {
            line.push_str(if line.ends_with([':', '.']) { " " } else { "; " });
        }
        line.push_str(part);
    }
    if line.len() > limit {
        line.truncate(line.floor_char_boundary(limit.saturating_sub(3)));
        line.push_str("...");
    }
    line
}

/// Quotes one word for a POSIX shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c)) {
        Cow::Borrowed(word)
    } else {
        Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_become_visible() {
        assert_eq!(printable("a\u{1b}[2J\u{202e}b\n"), "a\\u001b[2J\\u202eb\n");
    }

    #[test]
    fn nothing_is_left_that_a_ci_runner_obeys() {
        assert_eq!(printable("a\n  ::error::b ##[c]"), "a\n  \\u003a:error::b \\u0023#[c]");
        assert_eq!(inline("arn:aws:iam::1\n::error::b"), "arn:aws:iam::1\\n::error::b");
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        assert_eq!(one_line("节点:\n  内存不足", 16), "节点: 内...");
    }

    #[test]
    fn quotes_survive_a_shell() {
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }
}
