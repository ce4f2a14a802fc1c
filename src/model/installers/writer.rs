//! Who writes a field, where that is not the object's installer.

use crate::model::fields::Manager;
use crate::objects::meta::FIELD_MANAGER;
use crate::objects::text::any_fits;

/// kubectl and the consoles. A browser or Lens goes by its user agent.
const PEOPLE: [&str; 7] =
    ["kubectl*", "oc", "k9s", "dashboard", "headlamp*", "node-fetch", "Mozilla"];
const AUTOSCALERS: [&str; 2] = ["kube-controller-manager", "keda*"];
/// Nobody has tuned what these write. The last five only ever stand for how an object began.
const ROUTINE: [&str; 10] = [
    FIELD_MANAGER,
    "kubectl-rollout",
    "Reloader",
    "cert-manager-cainjector",
    "kube-controller-manager",
    "kubectl-create",
    "kubectl-expose",
    "kubectl-last-applied",
    "before-first-apply",
    "ancient-changes",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Writer {
    Person,
    /// A job, a script or an unknown controller. What it sets is a hand edit too.
    Program,
    Autoscaler,
    Routine,
}

impl Writer {
    /// `user` is empty where only the manager is known.
    pub fn of(manager: Manager, user: &str, writes_replicas: bool) -> Self {
        let may_be_a_machine = user.is_empty() || is_machine(user);
        if writes_replicas && any_fits(&AUTOSCALERS, manager.name) {
            Self::Autoscaler
        } else if any_fits(&ROUTINE, manager.name) {
            Self::Routine
        } else if is_for_people(manager.name) {
            Self::Person
        } else if manager.scales && may_be_a_machine {
            Self::Autoscaler
        } else {
            Self::Program
        }
    }

    pub fn edits_by_hand(self) -> bool {
        matches!(self, Self::Person | Self::Program)
    }
}

pub fn is_for_people(manager: &str) -> bool {
    any_fits(&PEOPLE, manager)
}

pub fn is_machine(user: &str) -> bool {
    any_fits(&["system:serviceaccount:*", "system:node:*", "system:kube-*"], user)
}
