//! Whether an operator makes a workload, and not a person.

use crate::objects::text::any_fits;
use crate::objects::workload::Workload;

pub struct Operator {
    /// For messages.
    pub name: String,
    /// It compares the live template with its own, and rewrites it for as long as they differ.
    pub loops: bool,
}

/// An operator that loops, and that sets no owner reference by default. Any one sign gives it away,
/// since each can be configured.
struct Looping {
    name: &'static str,
    /// The group and kind of its resource.
    owner: (&'static str, &'static str),
    label: (&'static str, &'static str),
    user: &'static str,
}

const LOOPING: [Looping; 1] = [Looping {
    name: "Zalando's Postgres Operator",
    owner: ("acid.zalan.do", "postgresql"),
    label: ("application", "spilo"),
    user: "system:serviceaccount:*postgres-operator",
}];

impl Operator {
    /// By what the workload itself shows.
    pub fn of(workload: &Workload) -> Option<Self> {
        Self::writing(workload, "")
    }

    /// By that, or by the user who writes it.
    pub fn writing(workload: &Workload, user: &str) -> Option<Self> {
        let controller = workload.meta.controller();
        let looping = LOOPING.iter().find(|known| {
            let ((group, kind), (key, value)) = (known.owner, known.label);
            match controller {
                Some(owner) => owner.is_a(group, kind),
                None => {
                    workload.meta.labels.get(key) == Some(value) || any_fits(&[known.user], user)
                }
            }
        });
        let name = match (controller, looping) {
            (Some(owner), _) => owner.to_string(),
            (None, Some(known)) => known.name.into(),
            (None, None) => return None,
        };
        Some(Self { name, loops: looping.is_some() })
    }
}
