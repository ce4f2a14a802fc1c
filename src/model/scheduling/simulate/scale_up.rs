//! Whether a batch of new replicas surely finds nodes.

use super::answer::Answer;
use super::gather::Gatherer;
use crate::model::cluster::projections::Health;
use crate::model::cluster::{Cohort, Member};
use crate::model::scheduling::Batch;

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
    let gatherer = Gatherer::new(&batch.view, |_, _| batch.ignored_resources.clone());
    Some(gatherer.scale_up(batch, &members.collect::<Vec<_>>(), running).answer())
}
