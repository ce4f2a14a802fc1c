//! Finds the line on which a field is written, in YAML or JSON.

use serde_saphyr::granit_parser::{Event, Parser};

use crate::objects::field_path::{FieldPath, Step};

/// The line of `field` in the document that starts on line `start`, or of the nearest parent that
/// is written out.
pub fn line_of(text: &str, start: usize, field: &FieldPath) -> usize {
    let mut found = start;
    walk(text, start, |path, line| {
        if field.steps().starts_with(path) {
            found = line;
        }
    });
    found
}

/// The line of each item of the List that starts on line `start`.
pub fn of_items(text: &str, start: usize) -> Vec<usize> {
    let mut lines = Vec::new();
    walk(text, start, |path, line| {
        if matches!(path, [Step::Key(key), Step::Index(_)] if key == "items") {
            lines.push(line);
        }
    });
    lines
}

/// Visits each key and each list item of one document, with its path and its line.
fn walk(text: &str, start: usize, mut visit: impl FnMut(&[Step], usize)) {
    let above = start.saturating_sub(1);
    let offset = text.split_inclusive('\n').take(above).map(str::len).sum::<usize>();
    let events = Parser::new_from_str(&text[offset..])
        .map_while(Result::ok)
        .map(|(event, span)| (event, above + span.start.line()))
        .skip_while(|(event, _)| !matches!(event, Event::MappingStart(..)));

    // The last step is where the walk stands. `Step::Any` is a mapping that awaits its next key.
    let mut path = Vec::new();
    for (event, line) in events {
        let starts_a_value = matches!(
            event,
            Event::MappingStart(..)
                | Event::SequenceStart(..)
                | Event::Scalar(..)
                | Event::Alias(_)
        );
        if starts_a_value && matches!(path.last(), Some(Step::Index(_))) {
            visit(&path, line);
        }
        let finished = match event {
            Event::MappingStart(..) => {
                path.push(Step::Any);
                continue;
            }
            Event::SequenceStart(..) => {
                path.push(Step::Index(0));
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                path.pop();
                String::new()
            }
            Event::Scalar(text, ..) => text.into_owned(),
            Event::Alias(_) => String::new(),
            _ => continue,
        };
        // What has just finished was an item, a key or a key's value.
        let Some(step) = path.last_mut() else { break };
        match step {
            Step::Index(index) => *index += 1,
            Step::Key(_) => *step = Step::Any,
            Step::Any => {
                *step = Step::Key(finished);
                visit(&path, line);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_in_its_own_document() {
        let text = "items: 1\n---\nb: {items: 1}\nitems:\n  - x: 1\n  - x: 1\n    z: 2\n";
        let line = |path: &str| line_of(text, 3, &path.parse().unwrap());
        assert_eq!(["items", "items[1].z", "items[1].missing", "missing"].map(line), [4, 7, 6, 3]);
        assert_eq!(of_items(text, 3), [5, 6]);
    }
}
