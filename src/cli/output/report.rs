//! What `check` and `audit` have to print.

use serde_json::{Value, json};

use crate::finding::Finding;
use crate::objects::meta::ObjectRef;
use crate::review::Outcome;

pub struct Judged {
    pub object: ObjectRef,
    pub outcome: Outcome,
    /// The file and line of its manifest.
    pub origin: Option<(String, usize)>,
    /// The object before and after mutation.
    pub diff: Option<[Value; 2]>,
}

pub struct Report {
    pub results: Vec<Judged>,
    /// What could not be judged.
    pub notes: Vec<String>,
    pub is_audit: bool,
}

impl Report {
    pub fn is_allowed(&self) -> bool {
        self.results.iter().all(|judged| judged.outcome.is_allowed())
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.results.iter().flat_map(|judged| &judged.outcome.findings)
    }

    /// How many objects pass `test`.
    pub(super) fn count(&self, test: impl Fn(&Outcome) -> bool) -> usize {
        self.results.iter().filter(|judged| test(&judged.outcome)).count()
    }

    pub(super) fn to_json(&self) -> Value {
        let results: Vec<_> = self.results.iter().map(Judged::to_json).collect();
        json!({"results": results, "notes": self.notes})
    }
}

impl Judged {
    fn to_json(&self) -> Value {
        let mut result = json!(self.object);
        result["allowed"] = self.outcome.is_allowed().into();
        result["patch"] = json!(self.outcome.patch);
        if let Some(fit) = self.outcome.fit {
            result["fit"] = json!(fit);
        }
        result["findings"] = json!(self.outcome.findings);
        if let Some((file, line)) = &self.origin {
            result["source"] = json!({"file": file, "line": line});
        }
        result
    }
}
