//! What one pod's Services offer it, and how much of that it should have.

use super::copy::Copied;
use super::offer::Offer;
use super::port::Translation;
use super::sample::{Sample, running};
use super::site::Site;
use super::verdict::{self, Port, Verdict};
use super::{Policy, opts_out, policy, settings, wording};
use crate::engine::finding::{Code, Finding, Severity};
use crate::model::cluster::Cluster;
use crate::model::scraping::Pod;
use crate::objects::workload::PodSetRef;

pub(super) struct Plan {
    /// The pod, without any earlier copy.
    pub bare: Pod,
    pub had: Copied,
    pub offered: Copied,
    /// `NoScraper` where nothing is offered, so that an earlier copy goes.
    pub verdict: Verdict,
    /// A Service that disagrees with the one whose settings are offered.
    disagreeing: Option<String>,
    translation: Option<Translation>,
    port: Port,
}

impl Plan {
    pub fn of(pod_set: PodSetRef, pod: &Pod, prefix: &str, site: &Site) -> Self {
        let mut plan = Self::unjudged(pod_set, pod, prefix, site);
        if !plan.offered.is_empty() && !site.context.cluster.scrapers.is_empty() {
            let (around, copied) = (site.around(&plan.bare), plan.pod_with(&plan.offered));
            plan.verdict = verdict::judge(&plan.bare, &copied, plan.port, &around, prefix);
        }
        plan
    }

    /// As if there were no scraper.
    pub fn unjudged(pod_set: PodSetRef, pod: &Pod, prefix: &str, site: &Site) -> Self {
        let had = Copied::recorded_in(&pod.annotations);
        let bare = Pod { annotations: had.removed_from(&pod.annotations), ..pod.clone() };
        let (offered, verdict) = (Copied::default(), Verdict::NoScraper);
        let mut plan = Self {
            bare,
            had,
            offered,
            verdict,
            disagreeing: None,
            translation: None,
            port: Port::Agrees,
        };
        plan.choose_offer(pod_set, prefix, site);
        plan
    }

    fn choose_offer(&mut self, pod_set: PodSetRef, prefix: &str, site: &Site) {
        let Pod { namespace, labels, annotations, containers, .. } = &self.bare;
        let own = settings::read(annotations, prefix);
        let is_off = own.get("scrape").is_some_and(|setting| setting.value == "false");
        if is_off || opts_out(&pod_set.meta().annotations) || opts_out(annotations) {
            return;
        }
        // A Service must select the template as well as the pod. One that picks out a single pod,
        // such as the primary, says nothing about the workload.
        let mut services = site.services_selecting(namespace, pod_set.template.labels());
        services.retain(|(_, service)| service.selects(labels) && !opts_out(&service.annotations));
        let offers = services.into_iter();
        let mut offers: Vec<_> = offers
            .filter_map(|(name, service)| Offer::new(name, service, containers, prefix))
            .collect();

        // Those that ask for scraping come first, and among them the first by name.
        offers.sort_by_key(|offer| !settings::ask_for_scraping(&offer.settings));
        let asked = offers.first().and_then(|offer| settings::port(&offer.settings));
        for offer in &mut offers {
            offer.settings.retain(|name, _| !own.contains_key(name));
        }
        let Some((chosen, others)) = offers.split_first() else { return };
        let disagreeing = others.iter().find(|other| !other.agrees_with(chosen));
        self.disagreeing = disagreeing.map(|other| other.service.into());
        self.translation = chosen.translation.filter(|_| !own.contains_key("port"));
        self.port = match (self.translation, asked.zip(settings::port(&own))) {
            (Some(translation), _) => Port::Mistaken(translation.from),
            (None, Some((asked, own))) if asked != own => Port::Other,
            (None, _) => Port::Agrees,
        };
        let values = chosen.settings.values();
        let values = values.map(|setting| (setting.key.clone(), setting.value.clone()));
        self.offered = Copied::new(chosen.service, values.collect());
    }

    pub fn pod_with(&self, copy: &Copied) -> Pod {
        Pod { annotations: copy.added_to(&self.bare.annotations), ..self.bare.clone() }
    }

    /// `is_in_use` is asked whether the workload goes by a copy today, if that is what decides.
    fn wanted(&self, is_in_use: impl FnOnce() -> bool) -> Copied {
        let is_wanted = match self.verdict {
            Verdict::NoScraper | Verdict::NoReader | Verdict::Needed => true,
            Verdict::Harmful { .. } => false,
            Verdict::Undecided => is_in_use(),
        };
        if is_wanted { self.offered.clone() } else { Copied::default() }
    }

    /// A template follows the pods that run, which may have been changed in place.
    pub fn for_template(&self, pod_set: PodSetRef, had_copy: bool, cluster: &Cluster) -> Copied {
        self.wanted(|| running_have_a_copy(pod_set, cluster).unwrap_or(had_copy))
    }

    /// A pod that a bare template has made follows its siblings that were annotated in place. `None`
    /// if it must stay as it is.
    pub fn for_pod(&self, pod_set: PodSetRef, cluster: &Cluster) -> Option<Copied> {
        if let Verdict::Harmful { can_leave_in_place: false, .. } = self.verdict {
            return None;
        }
        Some(self.wanted(|| {
            let is_bare = Copied::recorded_in(pod_set.template.annotations()).is_empty();
            !self.had.is_empty() || (is_bare && running_have_a_copy(pod_set, cluster) == Some(true))
        }))
    }

    /// About the Services' settings, given what is `copied` of them.
    pub fn warnings(&self, pod_set: PodSetRef, copied: &Copied, policy: &Policy) -> Vec<Finding> {
        let warn = |code, message| Finding::new(policy, Severity::Warn, code, message);
        let (service, mut warnings) = (&self.offered.source, Vec::new());
        if self.verdict == Verdict::NoReader {
            return warnings;
        }
        if let Some(disagreeing) = self.disagreeing.as_ref().filter(|_| !copied.is_empty()) {
            warnings
                .push(warn(Code::ScrapeConflict, wording::conflict(pod_set, service, disagreeing)));
        }
        if let Some(translation) = self.translation {
            let message = wording::translated(pod_set, service, translation, !copied.is_empty());
            warnings.push(warn(Code::ScrapePortTranslated, message));
        }
        warnings
    }
}

impl Sample<'_> {
    /// With the copy that the pod is to have.
    pub fn planned(&self, site: &Site) -> Self {
        let Some((pod_set, prefix)) = self.with_prefix(site) else { return self.clone() };
        let plan = Plan::of(pod_set, &self.pod, prefix, site);
        let copy = plan.for_template(pod_set, !plan.had.is_empty(), site.context.cluster);
        Self { pod: plan.pod_with(&copy), pod_set: self.pod_set }
    }

    /// The pod with what its Services offer, be that of use or not.
    pub fn with_any_copy(&self, site: &Site) -> Pod {
        let Some((pod_set, prefix)) = self.with_prefix(site) else { return self.pod.clone() };
        let plan = Plan::unjudged(pod_set, &self.pod, prefix, site);
        plan.pod_with(&plan.offered)
    }

    /// Its pod set, and the prefix of the policy that matches that.
    fn with_prefix<'s>(&self, site: &Site<'s>) -> Option<(PodSetRef<'_>, &'s str)> {
        let pod_set = self.pod_set?;
        Some((pod_set, &policy(pod_set, site.context)?.spec.prefix))
    }
}

/// `None` if no pod runs.
pub(super) fn running_have_a_copy(pod_set: PodSetRef, cluster: &Cluster) -> Option<bool> {
    let cohorts = running(pod_set, cluster).into_iter();
    cohorts.map(|cohort| !Copied::recorded_in(&cohort.shape.annotations).is_empty()).max()
}
