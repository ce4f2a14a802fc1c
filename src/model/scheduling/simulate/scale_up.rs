//! Whether a batch of new replicas surely finds nodes.

use internment::ArcIntern;

use super::answer::Answer;
use super::gather::Gatherer;
use crate::model::cluster::projections::{Health, PodClaim, Rescheduling, Shape};
use crate::model::cluster::{Cohort, Member};
use crate::model::scheduling::Batch;
use crate::objects::meta::Meta;

/// A larger batch would take too long to place pod by pod.
const MOST_NEW_PODS: i64 = 50_000;

/// `running` has the set's pods, which show what admission adds to a template's requests. `None` if
/// the batch is too large.
pub fn scale_up(batch: &Batch, running: &[Cohort]) -> Option<Answer> {
    let size = usize::try_from(batch.size).ok().filter(|_| batch.size <= MOST_NEW_PODS)?;
    let ordinals = batch.ordinals.range.clone().filter(|number| batch.ordinals.contains(*number));
    let members = ordinals.take(size).map(|number| Member {
        name: format!("{}-{number}", batch.pod_set.stem()).into(),
        node: None,
        health: Health::Ready,
    });
    let view =
        batch.view.clone().with_pods(batch.namespace(), shape(batch, running), members.collect());
    Some(Gatherer::new(&view, false).growth(batch.namespace()).answer())
}

fn shape(batch: &Batch, running: &[Cohort]) -> Shape {
    let mut shape = batch.replica.shape.clone();
    for (resource, amount) in running.iter().flat_map(|pods| pods.shape.requests.iter()) {
        shape.requests.set(resource, shape.requests.get(resource).max(amount));
    }
    for ignored in &batch.ignored_resources {
        shape.requests.set(ignored, 0);
    }
    shape.controller = running.first().and_then(|pods| pods.shape.controller.clone());
    let meta = Meta { labels: shape.labels.clone(), ..Meta::default() };
    let mut rescheduling = Rescheduling::of(&meta, &batch.replica.spec);
    let from_templates = batch.pod_set.claim_templates.iter().map(PodClaim::from_template);
    rescheduling.claims = rescheduling.claims.into_iter().chain(from_templates).collect();
    rescheduling.local_data = Box::default();
    Shape { rescheduling: Some(ArcIntern::new(rescheduling)), ..shape }
}
