//! Patterns in which a `*` stands for any text.

pub fn any_fits(patterns: &[impl AsRef<str>], text: &str) -> bool {
    patterns.iter().any(|pattern| fits(pattern.as_ref(), text))
}

/// Whether `text` is `pattern` with each `*` replaced by something.
fn fits(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts
        .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

/// Whether it is one of these `words`, which spaces part.
pub fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, text, expected) in [
            ("a", "a", true),
            ("a", "ab", false),
            ("a*", "ab", true),
            ("a*b*c", "a-b-c", true),
            ("a*a", "a", false),
        ] {
            assert_eq!(super::fits(pattern, text), expected, "{pattern} {text}");
        }
    }
}
