//! A label selector as kubectl's `-l` takes it, such as `pool=data,zone in (a,b),!spot`.

use std::str::FromStr;

use super::selector::{Operator, Requirement, Selector};

/// The longer spellings come first.
const OPERATORS: [(&str, Operator); 7] = [
    ("notin", Operator::NotIn),
    ("in", Operator::In),
    ("!=", Operator::NotIn),
    ("==", Operator::In),
    ("=", Operator::In),
    (">", Operator::Gt),
    ("<", Operator::Lt),
];

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not like key=value, key!=value, key, !key or key in (a,b)")]
pub struct SyntaxError(String);

impl FromStr for Selector {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let mut is_in_list = false;
        let clauses = text.split(|c| {
            is_in_list = c == '(' || (is_in_list && c != ')');
            c == ',' && !is_in_list
        });
        let each = clauses
            .map(str::trim)
            .map(|clause| requirement(clause).ok_or_else(|| SyntaxError(clause.into())));
        Ok(Self { match_expressions: each.collect::<Result<_, _>>()?, ..Self::default() })
    }
}

fn requirement(clause: &str) -> Option<Requirement> {
    let (is_negated, rest) =
        clause.strip_prefix('!').map_or((false, clause), |rest| (true, rest.trim()));
    let (key, rest) = rest.split_at(rest.find(|c| !is_of_a_label(c)).unwrap_or(rest.len()));
    let (operator, values) = match (key, is_negated, rest.trim()) {
        (_, true, "") if !key.is_empty() => (Operator::DoesNotExist, Vec::new()),
        ("", ..) | (_, true, _) => return None,
        (_, false, "") => (Operator::Exists, Vec::new()),
        (_, false, comparison) => operator_and_values(comparison)?,
    };
    Some(Requirement { key: key.into(), operator, values })
}

fn operator_and_values(text: &str) -> Option<(Operator, Vec<String>)> {
    let (spelling, operator) =
        OPERATORS.into_iter().find(|(spelling, _)| text.starts_with(spelling))?;
    let mut values = text[spelling.len()..].trim();
    if spelling.ends_with("in") {
        values = values.strip_prefix('(')?.strip_suffix(')')?;
    }
    let values: Vec<_> = values.split(',').map(|value| value.trim().to_owned()).collect();
    values.iter().all(|value| value.chars().all(is_of_a_label)).then_some((operator, values))
}

fn is_of_a_label(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_./".contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_kubectl_takes_is_read() {
        for (text, expected) in [
            ("a=b", "a=b"),
            ("a == b, example.com/c!=d", "a=b,example.com/c notin (d)"),
            ("a in (b, c),d notin(e),f,! g", "a in (b,c),d notin (e),f,!g"),
            ("cores>4,role=", "cores>4,role="),
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_malformed_one_selects_nothing_by_accident() {
        for text in
            ["", "a=b,", "=b", "!", "!a=b", "a b", "a in b", "a in (b", "a=(b,c)", "a=b c", "é=é"]
        {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
