//! Finds out whose pods each scraper may list, a few questions at a time.
//!
//! The first question is about all namespaces. Only a scraper that is refused that is asked about
//! single ones, and the order is such that one with many cannot keep the others waiting.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::join_all;

use super::{Api, ApiError};
use crate::model::cluster::Cluster;
use crate::model::cluster::scrapers::Rights;
use crate::objects::meta::ObjectRef;

const AT_ONCE: usize = 16;
/// Rights change with no sign in the index.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);
const ASK_AGAIN_OF_OTHERS_AFTER: Duration = Duration::from_mins(1);
/// For one scraper.
const MOST_NAMESPACES: usize = 512;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    scraper: ObjectRef,
    account: String,
    /// `None` is every namespace.
    within: Option<String>,
}

#[derive(Default)]
pub struct ScraperRights {
    answers: BTreeMap<Question, (bool, Instant)>,
}

impl ScraperRights {
    /// Those with no answer or an old one, the most telling first. `focus` is a namespace that matters
    /// most. An answer that is of no more use is forgotten.
    pub fn due(&mut self, cluster: &Cluster, focus: Option<&str>) -> Vec<Question> {
        let scraped = std::cell::LazyCell::new(|| cluster.scraped_namespaces());
        let mut wanted = BTreeMap::new();
        for (name, scraper) in cluster.scrapers.iter() {
            let account = scraper.service_account.clone();
            let about_all = Question { scraper: name.clone(), account, within: None };
            if matches!(self.answers.get(&about_all), Some((false, _))) {
                let namespaces = cluster.namespaces_to_ask_about(name, focus, &scraped).into_iter();
                for (rank, namespace) in (1..=MOST_NAMESPACES).zip(namespaces) {
                    wanted.insert(Question { within: Some(namespace), ..about_all.clone() }, rank);
                }
            }
            wanted.insert(about_all, 0);
        }
        self.answers.retain(|question, _| wanted.contains_key(question));

        let due = wanted.into_iter().filter_map(|(question, rank)| {
            let answered_at = self.answers.get(&question).map(|(_, at)| *at);
            let lasts = if rank < 2 { ASK_AGAIN_AFTER } else { ASK_AGAIN_OF_OTHERS_AFTER };
            let is_due = answered_at.is_none_or(|at| at.elapsed() > lasts);
            is_due.then_some((rank.min(2), answered_at, rank, question))
        });
        let mut due: Vec<_> = due.collect();
        due.sort_unstable();
        due.into_iter().take(AT_ONCE).map(|(.., question)| question).collect()
    }

    /// Whether one of them decides if a scraper counts at all.
    pub fn is_any_first(&self, questions: &[Question]) -> bool {
        questions.iter().any(|question @ Question { scraper, within, .. }| {
            !self.answers.contains_key(question)
                && within.as_ref().is_none_or(|namespace| *namespace == scraper.namespace)
        })
    }

    /// Where the API server gives no answer, the last one stands, and with none the scraper counts.
    /// The error is that of a question which has never been answered.
    pub async fn ask(&mut self, api: &Api, questions: Vec<Question>) -> Result<(), ApiError> {
        let each = questions.iter().map(|Question { scraper, account, within }| {
            api.may_list_pods(&scraper.namespace, account, within.as_deref())
        });
        let (answers, mut result) = (join_all(each).await, Ok(()));
        for (question, answer) in questions.into_iter().zip(answers) {
            let last = self.answers.get(&question).map(|(may, _)| *may);
            let may = answer.unwrap_or_else(|error| {
                if last.is_none() {
                    result = Err(error);
                }
                last.unwrap_or(true)
            });
            self.answers.insert(question, (may, Instant::now()));
        }
        result
    }

    /// Of the scrapers that have an answer.
    pub fn known(&self) -> BTreeMap<ObjectRef, Rights> {
        let mut known = BTreeMap::new();
        for (Question { scraper, within, .. }, (may, _)) in &self.answers {
            let first = if *may { Rights::Everywhere } else { Rights::Namespaces(BTreeMap::new()) };
            let rights = known.entry(scraper.clone()).or_insert(first);
            if let (Rights::Namespaces(answers), Some(namespace)) = (rights, within) {
                answers.insert(namespace.clone(), *may);
            }
        }
        known
    }
}
