//! Asks the API server, outside any review, which namespaces with an autoscaler's status run
//! something that may update nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::client::Api;
use crate::server::state::{Awaited, Readiness, Store};

const POLL: Duration = Duration::from_millis(250);
/// Rights change with no sign in the index.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(15);
/// For each ServiceAccount that was asked about, so that tenants cannot make it a flood.
const PAUSE: Duration = Duration::from_millis(50);

struct Answer {
    accounts: Vec<String>,
    is_trusted: bool,
    at: Instant,
}

pub(super) async fn keep(api: &Api, store: &Store, readiness: &Readiness) {
    readiness.objects_listed().await;
    let mut answers = BTreeMap::<String, Answer>::new();
    loop {
        let wanted = store.cluster.read().possible_autoscalers();
        answers.retain(|namespace, _| wanted.contains_key(namespace));
        if wanted.len() == answers.len() {
            readiness.arrived(Awaited::Autoscalers);
        }
        // A namespace with no answer comes first, and then the one with the oldest.
        let due = wanted.into_iter().filter_map(|(namespace, accounts)| {
            let answer = answers.get(&namespace);
            let is_due = answer.is_none_or(|answer| {
                answer.accounts != accounts || answer.at.elapsed() > ASK_AGAIN_AFTER
            });
            is_due.then(|| (answer.map(|answer| answer.at), namespace, accounts))
        });
        let Some((_, namespace, accounts)) = due.min() else {
            publish(&answers, store);
            sleep(POLL).await;
            continue;
        };
        let before = answers.get(&namespace).map(|answer| answer.is_trusted);
        let is_trusted = ask(api, &namespace, &accounts, before).await;
        let pause = PAUSE * accounts.len().try_into().unwrap_or(u32::MAX);
        answers.insert(namespace, Answer { accounts, is_trusted, at: Instant::now() });
        publish(&answers, store);
        if !readiness.is_waiting_for(Awaited::Autoscalers) {
            sleep(pause).await;
        }
    }
}

/// With no answer now or `before`, the status is believed: doubting a real one would block deploys.
async fn ask(api: &Api, namespace: &str, accounts: &[String], before: Option<bool>) -> bool {
    match api.may_update_nodes(namespace, accounts).await {
        Ok(is_trusted) => {
            if before != Some(is_trusted) {
                let verdict = if is_trusted { "believing" } else { "ignoring" };
                tracing::info!(namespace, "{verdict} a cluster-autoscaler-status");
            }
            is_trusted
        }
        Err(error) => {
            if before.is_none() {
                tracing::warn!(
                    namespace,
                    error = error.to_string(),
                    "believing a cluster-autoscaler-status unchecked: cannot create a SubjectAccessReview"
                );
            }
            before.unwrap_or(true)
        }
    }
}

fn publish(answers: &BTreeMap<String, Answer>, store: &Store) {
    let trusted = answers.iter().filter(|(_, answer)| answer.is_trusted);
    let vouched = Some(trusted.map(|(namespace, _)| namespace.clone()).collect());
    if store.cluster.read().autoscaler_trust.vouched != vouched {
        store.write().autoscaler_trust.vouched = vouched;
    }
}
