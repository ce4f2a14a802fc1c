//! The labels and the accepted warnings of any object that can have a finding.

use super::view::View;
use super::{Cluster, kinds};
use crate::model::scraping::MonitorKind;
use crate::objects::Json;
use crate::objects::meta::{ACCEPT, ObjectRef};
use crate::objects::tags::Tags;

impl Cluster {
    /// Empty for an object that the index does not hold.
    pub fn tags_of(&self, name: &ObjectRef) -> Tags {
        let found = self.projected_tags(name).or_else(|| self.tags_of_whole(name));
        found.or_else(|| self.edited_tags.get(name).cloned()).unwrap_or_default()
    }

    fn projected_tags(&self, object: &ObjectRef) -> Option<Tags> {
        let (kind, ObjectRef { namespace, name, .. }) = (kinds::of(object)?, object);
        Some(if *kind == kinds::NODES {
            let node = self.nodes.named(name)?;
            Tags::new(&node.labels, node.accept.as_deref())
        } else if *kind == kinds::PODS {
            let view = View::of(self);
            let pod = view.pods().of_pending(namespace, name).first()?.shape;
            Tags::new(&pod.labels, pod.annotations.get(ACCEPT))
        } else if *kind == kinds::SERVICES.kind {
            let service = self.objects(&kinds::SERVICES).get(namespace, name)?;
            Tags::new(&service.labels, service.annotations.get(ACCEPT))
        } else if *kind == kinds::BUDGETS.kind {
            let budget = self.objects(&kinds::BUDGETS).get(namespace, name)?;
            Tags::new(&budget.labels, budget.accept.as_deref())
        } else if *kind == kinds::HPAS.kind {
            self.objects(&kinds::HPAS).get(namespace, name)?.tags.clone()
        } else if let Some(kind) = MonitorKind::named(kind.name) {
            let monitor = self.monitor(kind, namespace, name)?;
            Tags::new(&monitor.labels, monitor.accept.as_deref())
        } else {
            Tags::of_workload(self.workload(object)?)
        })
    }

    fn tags_of_whole(&self, name: &ObjectRef) -> Option<Tags> {
        if let Some(Ok(object)) = self.installer_objects.get(name) {
            return Some(Tags::read(Json::Tree(object)));
        }
        Some(Tags::read(Json::Tree(&self.custom.get(name)?)))
    }
}
