//! Whether a copy brings a pod nearer to being scraped once.

use super::site::Surroundings;
use crate::model::scraping::{Pod, Scrapes, Target};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// No scraper is seen, so one that is not may need the copy.
    NoScraper,
    /// The same, though there are scrapers: none of them reads annotations.
    NoReader,
    /// It gives the pod a target that it lacks, and doubles none.
    Needed,
    /// It doubles or hides a target, and the pod loses none without it.
    Harmful { harm: Harm, can_leave_in_place: bool },
    /// Either way is as good, or it is not known which is better. A change could lose a target, and
    /// would give the series other labels.
    Undecided,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Harm {
    Doubles,
    /// A job for Services drops the pods that have a copy.
    Hides,
}

/// How the Service's port stands to the pod's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Port {
    Agrees,
    /// The Service names its own by mistake, so a target on this one does not work.
    Mistaken(i32),
    /// The pod's annotation names another, to which the Service's path does not belong.
    Other,
}

/// `bare` and `copied` are the same pod.
pub(super) fn judge(
    bare: &Pod,
    copied: &Pod,
    port: Port,
    around: &Surroundings,
    prefix: &str,
) -> Verdict {
    if around.scrapers.is_empty() {
        return Verdict::NoScraper;
    }
    let (mut without, with) = (around.scrape(bare), around.scrape(copied));
    if around.has_unknown_jobs || without.may_have_more() || with.may_have_more() {
        return Verdict::Undecided;
    }
    let works = |target: &Target| port != Port::Mistaken(target.url.port.into());
    without.targets.retain(works);
    if port == Port::Other && without.targets.iter().any(|target| !with.has(target)) {
        return Verdict::Undecided;
    }

    let is_gain =
        |target: &Target| works(target) && !without.has(target) && !is_stray(target, &without);
    match harm(&without, &with) {
        Some(harm) if keeps_all(&with, &without) => {
            Verdict::Harmful { harm, can_leave_in_place: keeps_all_in_place(&with, &without) }
        }
        Some(_) => Verdict::Undecided,
        None if with.targets.iter().any(is_gain) => Verdict::Needed,
        None if around.reads_annotations(&bare.namespace, prefix) => Verdict::Undecided,
        None => Verdict::NoReader,
    }
}

fn harm(without: &Scrapes, with: &Scrapes) -> Option<Harm> {
    let is_doubled =
        |target: &Target| with.like(target).count() > without.like(target).count().max(1);
    let is_hidden = |target: &Target| target.route.service.is_some() && !with.has(target);
    if with.targets.iter().any(is_doubled) {
        Some(Harm::Doubles)
    } else {
        without.targets.iter().any(is_hidden).then_some(Harm::Hides)
    }
}

/// A container that declares no port becomes a target on port 80. That is of no use to a pod which
/// the same scraper reaches already.
fn is_stray(target: &Target, others: &Scrapes) -> bool {
    target.has_default_port
        && others.targets.iter().any(|other| other.route.scraper == target.route.scraper)
}

fn keeps_all(now: &Scrapes, after: &Scrapes) -> bool {
    now.targets.iter().all(|target| after.surely_has(target) || is_stray(target, after))
}

/// Prometheus does not look at a pod's endpoints again when its annotations change. So for some time
/// the jobs for Services go on as they do now, while those for pods follow at once.
fn keeps_all_in_place(now: &Scrapes, after: &Scrapes) -> bool {
    now.targets.iter().all(|target| {
        let by_service = now.like(target).any(|own| own.is_sure && own.route.service.is_some());
        let by_pod = after.like(target).any(|own| own.is_sure && own.route.service.is_none());
        by_service || by_pod || is_stray(target, after)
    })
}
