//! Says of a scraper, once, that its jobs cannot be read.

use super::site::declared_jobs;
use super::{settings, wording};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::Context;
use crate::model::cluster::kinds;
use crate::model::cluster::scrapers::Unreadable;
use crate::model::scraping::Scraper;
use crate::objects::meta::ObjectRef;
use crate::objects::service::Service;

/// What to say of each one that keeps a copy from being made, or whose file is broken.
pub fn unknown_scrapers(context: Context) -> Vec<(ObjectRef, Unreadable)> {
    let each = context.cluster.scrapers.counting().into_iter();
    each.filter_map(|(name, scraper)| Some((name.clone(), unknown(name, scraper, context)?)))
        .collect()
}

/// Where it is RBAC or a dump that hides the jobs, the scraper is not at fault, and gets no finding.
pub(super) fn audit(name: &ObjectRef, context: Context) -> Option<Finding> {
    let scraper = context.cluster.scrapers.get(name)?;
    let why = unknown(name, scraper, context).filter(|why| !why.is_hidden())?;
    let message = wording::unknown_scraper(name, &why);
    Some(Finding::new(
        context.policies.scrape.first()?,
        Severity::Warn,
        Code::ScrapeUnknownJobs,
        message,
    ))
}

fn unknown(name: &ObjectRef, scraper: &Scraper, context: Context) -> Option<Unreadable> {
    context.policies.scrape.first()?;
    let why = context.cluster.own_jobs(name, scraper).err()?;
    let matters = matches!(why, Unreadable::Invalid { .. })
        || (declared_jobs(name, context).is_none() && reaches_an_annotated_service(name, context));
    matters.then_some(why)
}

fn reaches_an_annotated_service(
    scraper: &ObjectRef,
    Context { policies, cluster }: Context,
) -> bool {
    let asks = |(_, service): (&str, &Service)| {
        let mut prefixes = policies.scrape.iter().map(|policy| &policy.spec.prefix);
        prefixes
            .any(|prefix| settings::ask_for_scraping(&settings::read(&service.annotations, prefix)))
    };
    let services = cluster.objects(&kinds::SERVICES);
    services.namespaces().any(|namespace| {
        !policies.settings.is_exempt(namespace)
            && cluster.scrapers.may_list(scraper, namespace) == Some(true)
            && services.within(namespace).any(asks)
    })
}
