//! Where a pod's claims let its replacement go.

use super::{Gathering, rescheduling};
use crate::model::cluster::projections::{ClaimTemplate, PodClaim};
use crate::model::cluster::{Cohort, Member, kinds};
use crate::model::scheduling::simulate::scenario::{Doubt, Volumes};
use crate::model::scheduling::storage::{self, NodeFinder, Reach, is_local};
use crate::objects::volume::Claim;

/// What one claim allows.
struct Limit {
    claim: String,
    reach: Reach,
    is_pinned: bool,
}

impl Gathering<'_, '_> {
    /// `None` if every node will do.
    pub(super) fn volumes(
        &mut self,
        cohort: Cohort,
        pod: &Member,
    ) -> Result<Option<Volumes>, Doubt> {
        let rescheduling = rescheduling(cohort.shape);
        let mut limits = Vec::new();
        for PodClaim { name, template } in &rescheduling.claims {
            let name = name.for_pod(&pod.name);
            let stored =
                self.shared.view.index().objects(&kinds::CLAIMS).get(cohort.namespace, &name);
            limits.push(match (stored, template) {
                (_, Some(ClaimTemplate::Ephemeral(class)))
                | (None, Some(ClaimTemplate::Kept(class))) => {
                    self.unbound(name, class.class.as_deref())?
                }
                (Some(claim), _) if claim.deleting => return Err(Doubt::Claim(name)),
                (Some(claim), _) if claim.volume.is_none() => {
                    self.unbound(name, claim.class.as_deref())?
                }
                (Some(claim), _) => self.bound(name, claim)?,
                (None, None) => return Err(Doubt::Claim(name)),
            });
        }
        let size = |limit: &&Limit| {
            if let Reach::Only(nodes) = &limit.reach { nodes.len() } else { usize::MAX }
        };
        let Some(tightest) = limits.iter().min_by_key(size) else { return Ok(None) };
        let (claim, is_pinned) = (tightest.claim.clone(), tightest.is_pinned);
        let reach = limits
            .into_iter()
            .map(|limit| limit.reach)
            .fold(Reach::Anywhere, |all, own| all.intersection(&own));
        let Reach::Only(nodes) = reach else { return Ok(None) };
        Ok(Some(Volumes { reach: self.shared.interned(&nodes), claim, is_pinned }))
    }

    fn bound(&mut self, name: String, claim: &Claim) -> Result<Limit, Doubt> {
        let volumes = self.shared.view.index().objects(&kinds::VOLUMES);
        let Some(volume) = claim.volume.as_ref().and_then(|volume| volumes.get("", volume)) else {
            return Err(Doubt::Claim(name));
        };
        let reach = NodeFinder { nodes: self.shared.view.nodes(), cache: &self.shared.cache }
            .reaching(volume);
        Ok(Limit {
            claim: name,
            reach,
            is_pinned: is_local(volume) || self.disruption.is_lost_zone,
        })
    }

    /// A class of `None` is the default one.
    fn unbound(&mut self, name: String, class: Option<&str>) -> Result<Limit, Doubt> {
        let classes = self.shared.view.index().objects(&kinds::STORAGE_CLASSES);
        let class = class.or_else(|| storage::default_class(&classes)).unwrap_or_default();
        let Some(found) = classes.get("", class).filter(|found| found.provisioner.is_some()) else {
            return Err(Doubt::StaticVolumes(name));
        };
        let nodes = found.topologies.as_ref().map(|selector| {
            NodeFinder { nodes: self.shared.view.nodes(), cache: &self.shared.cache }
                .matching(selector)
        });
        Ok(Limit { claim: name, reach: nodes.map_or(Reach::Anywhere, Reach::of), is_pinned: false })
    }
}
