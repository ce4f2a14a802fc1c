//! Whether a release's config has the value that was set by hand.
//!
//! Only the chart knows which value sets which field, and no rule renders a chart. So a value counts
//! if it is equal, and if the keys that lead to it name the field: `replicaCount` for `replicas`.

use serde_json::Value;

use crate::engine::rules::Context;
use crate::model::fields::Part;
use crate::model::installers::{ConfigKind, HandEdit, Kept};
use crate::objects::deadline::checkpoint;
use crate::objects::field_path::children;
use crate::objects::yaml;

/// The fields by which an item of a list, a patch or a parameter says what it is about.
const NAMING: [&str; 3] = ["name", "path", "target"];
/// A longer list is not compared whole.
const LONGEST_LIST: usize = 50;
/// Text of this length is equal by no accident.
const TELLING: usize = 12;

/// By the configs that are stored.
pub fn is_carried(edit: &HandEdit, context: Context) -> bool {
    is_carried_elsewhere(edit, None, context)
}

/// The same, but for the one of a kind that is being replaced.
pub(super) fn is_carried_elsewhere(
    edit: &HandEdit,
    replaced: Option<&ConfigKind>,
    context: Context,
) -> bool {
    let Some(installer) = context.policies.installers.named(&edit.release.installer) else {
        return false;
    };
    let configs = context.cluster.release_configs.of(&edit.release, installer);
    let mut others =
        configs.iter().filter(|(kind, _)| replaced.is_none_or(|own| own.kind != kind.kind));
    others.any(|(kind, config)| Values::of(kind, config).carry(edit))
}

/// Each with the words that lead to it, in lower case.
pub(super) struct Values(Vec<(String, Value)>);

impl Values {
    pub fn of(kind: &ConfigKind, config: &Value) -> Self {
        let mut values = Self(Vec::new());
        for path in &kind.values {
            if let Some(value) = path.get(config) {
                values.add(path.keys().last().unwrap_or_default(), value, true);
            }
        }
        values
    }

    /// Text that holds YAML, as a patch does, is opened once.
    fn add(&mut self, words: &str, value: &Value, opens_text: bool) {
        checkpoint();
        match value {
            Value::Object(fields) => {
                let names = NAMING.iter().filter_map(|key| fields.get(*key)).map(Value::to_string);
                let words = format!("{words} {}", names.collect::<String>());
                for (key, field) in fields {
                    self.add(&format!("{} {key}", tail(&words)), field, opens_text);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add(words, item, opens_text)),
            Value::String(text)
                if opens_text && (text.contains(": ") || text.starts_with(['{', '['])) =>
            {
                let documents = yaml::documents(text).unwrap_or_default().into_iter();
                documents
                    .filter(|tree| !tree.is_string())
                    .for_each(|tree| self.add(words, &tree, false));
            }
            _ => {}
        }
        let is_flat =
            |items: &Vec<Value>| items.len() <= LONGEST_LIST && !items.iter().any(has_a_list);
        if !value.is_object() && value.as_array().is_none_or(is_flat) {
            self.0.push((words.to_lowercase(), value.clone()));
        }
    }

    pub fn carry(&self, edit: &HandEdit) -> bool {
        let is_telling = |value: &Value| value.as_str().is_some_and(|text| text.len() >= TELLING);
        let speaks_for_itself = |(words, value): &(String, Value)| {
            (is_telling(value) && edit.has_now(Some(value))) || gives_item(edit, words, value)
        };
        self.about(edit).iter().any(|(words, value)| gives(edit, words, value))
            || self.0.iter().any(speaks_for_itself)
    }

    /// Those whose words name the field. Of a chart with several workloads, only the ones under the
    /// object's own name count.
    fn about(&self, edit: &HandEdit) -> Vec<&(String, Value)> {
        let stems = stems(edit);
        let related: Vec<_> = self.0.iter().filter(|(words, _)| has_stems(words, &stems)).collect();
        let own: Vec<_> =
            related.iter().copied().filter(|(words, _)| names_the_object(words, edit)).collect();
        let mut about = if own.is_empty() { related } else { own };
        // Beside a `replicaCount` that is as it was, `redis.replicaCount` is another workload's.
        let depth = |words: &str| words.split_whitespace().count();
        let unchanged = about.iter().filter(|(_, value)| edit.had(Some(value)));
        if let Some((nearest, _)) = unchanged.min_by_key(|(words, _)| depth(words)).copied() {
            let has_its_root = |words: &str| words.split(' ').next() == nearest.split(' ').next();
            about.retain(|(words, _)| !has_its_root(words) || depth(words) <= depth(nearest));
        }
        about
    }
}

fn has_a_list(value: &Value) -> bool {
    value.is_array() || children(value).any(|(_, child)| has_a_list(child))
}

fn has_stems(words: &str, stems: &[String]) -> bool {
    checkpoint();
    let letters = letters(words);
    stems.iter().all(|stem| letters.contains(stem)) && !is_a_bound(words, stems)
}

/// By a word of its name that is not the release's: `worker` for `shop-worker`.
fn names_the_object(words: &str, HandEdit { object, release, .. }: &HandEdit) -> bool {
    let is_in = |name: &str, word: &str| name.split('-').any(|own| own == word);
    let mut each = words.split(|c: char| !c.is_alphanumeric());
    each.any(|word| word.len() > 1 && is_in(&object.name, word) && !is_in(&release.name, word))
}

/// The last words are the ones that tell, and values can be nested deeply.
fn tail(words: &str) -> &str {
    &words[words.ceil_char_boundary(words.len().saturating_sub(300))..]
}

/// An autoscaler's `maxReplicas` does not set `replicas`.
fn is_a_bound(words: &str, stems: &[String]) -> bool {
    let key = words.rsplit(' ').next().unwrap_or_default();
    ["min", "max"]
        .iter()
        .any(|bound| stems.iter().any(|stem| key.starts_with(&format!("{bound}{stem}"))))
}

fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// What the words of a value must have to be about the field.
fn stems(edit: &HandEdit) -> Vec<String> {
    match edit.field.parts() {
        [.., Part::Item(keys), Part::Key(key)] if key == "value" => {
            keys.values().map(|name| letters(&name.to_string())).collect()
        }
        [.., Part::Key(holder), Part::Key(key)] if holder == "requests" || holder == "limits" => {
            vec![holder.clone(), letters(key)]
        }
        _ => edit
            .field
            .keys()
            .next_back()
            .map(|key| letters(key).trim_end_matches('s').into())
            .into_iter()
            .collect(),
    }
}

/// A chart often takes an image's tag alone, and a null takes a value away.
fn gives(edit: &HandEdit, words: &str, value: &Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    match &edit.now {
        Kept::Value(Value::String(now)) if words.ends_with("tag") => {
            now.ends_with(&format!(":{text}"))
        }
        Kept::Value(Value::String(now)) if *now == text => true,
        _ => edit.has_now(Some(value).filter(|value| !value.is_null())),
    }
}

/// Whether it names an item that was added by hand.
fn gives_item(edit: &HandEdit, words: &str, value: &Value) -> bool {
    let Some(Part::Item(keys)) = edit.field.parts().last() else { return false };
    edit.now != Kept::Unset && words.ends_with("name") && keys.get("name") == Some(value)
}
