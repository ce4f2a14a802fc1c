//! One watch: a list, and then one round after another.

use std::hash::BuildHasher;
use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::round::{AFTER_A_FAULT, Round, UNTIMED};
use super::{Health, Sink, Watcher};
use crate::client::{ApiError, Collection};
use crate::engine::policy::is_policy;
use crate::model::cluster::kinds;
use crate::objects::meta::{Identity, ObjectRef};
use crate::server::metrics::resource_label;
use crate::server::state::{BOUND, PATIENCE};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Discovery answers most of these from memory.
const ABSENT_POLL: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

pub(super) struct Watch<S> {
    watcher: Watcher,
    objects: ObjectRef,
    part: ObjectRef,
    /// For logs and metrics.
    name: String,
    /// Whether it must keep proving that it is current.
    is_timed: bool,
    first_length: Duration,
    sink: S,
    health: Health,
    /// It has seen everything that happened before this.
    current_at: Instant,
    /// The server has sent it a bookmark, and so can be expected to in each round.
    gets_bookmarks: bool,
    backoff: Duration,
}

/// What is being watched, and from where.
struct Position {
    collection: Collection,
    objects: ObjectRef,
    version: String,
}

impl<S: Sink> Watch<S> {
    pub fn new(
        watcher: &Watcher,
        objects: ObjectRef,
        part: ObjectRef,
        decides: bool,
        sink: S,
    ) -> Self {
        // These are the operator policies' kinds, and OpenKruise has a StatefulSet of its own.
        let is_custom =
            decides && part.name.is_empty() && kinds::of(&part).is_none() && !is_policy(&part);
        let name = if is_custom { part.qualified_kind() } else { part.to_string() };
        watcher.metrics.watch_stale.get_or_create(&resource_label(&name)).set(1);
        Self {
            watcher: watcher.clone(),
            objects,
            part,
            name,
            is_timed: decides && watcher.can_deny(),
            first_length: Round::first_length(watcher.next_number()),
            sink,
            health: Health::NOT_LISTED,
            current_at: Instant::now(),
            gets_bookmarks: false,
            backoff: Duration::ZERO,
        }
    }

    /// Never returns.
    pub async fn run(&mut self) {
        self.set_health(Health::NOT_LISTED);
        loop {
            if let Err(error) = self.list_and_follow().await {
                if error.code() == Some(404) {
                    self.watcher.api.forget_discovery();
                }
                self.fail(&error).await;
            }
        }
    }

    async fn list_and_follow(&mut self) -> Result<(), ApiError> {
        let Some(collection) = self.watcher.api.locate(&self.objects).await? else {
            if self.health != Health::Absent {
                self.sink.retain(&|_, _| false);
                self.set_health(Health::Absent);
            }
            sleep(ABSENT_POLL).await;
            return Ok(());
        };
        if self.health == Health::Absent {
            self.set_health(Health::NOT_LISTED);
        }
        let mut position =
            Position { collection, objects: self.objects.clone(), version: String::new() };
        let mut listed = self.list(&mut position).await;
        if self.objects != self.part && listed.as_ref().is_err_and(ApiError::is_forbidden) {
            position.objects = self.part.clone();
            listed = self.list(&mut position).await;
        }
        listed?;

        let mut result = self.follow(&mut position, &[self.first_length]).await;
        while let Err(error) = &result
            && !self.needs_a_list_after(error)
        {
            self.fail(error).await;
            result = self.resume(&mut position).await;
        }
        result
    }

    fn needs_a_list_after(&self, error: &ApiError) -> bool {
        // Other rights may have taken the place of those that were withdrawn.
        let may_see_a_part = error.is_forbidden() && self.objects != self.part;
        // The kind is gone, or the server cannot continue from this version.
        may_see_a_part || matches!(error.code(), Some(400 | 404 | 410 | 504))
    }

    async fn list(&mut self, position: &mut Position) -> Result<(), ApiError> {
        let sent_at = Instant::now();
        let hasher = foldhash::quality::RandomState::default();
        let mut seen = Vec::new();
        let listing = self.watcher.api.list(&position.collection, &position.objects, |json| {
            let Identity { namespace, name, .. } = Identity::of(json);
            self.sink.put(&namespace, &name, json);
            seen.push(hasher.hash_one((namespace.as_str(), name.as_str())));
        });
        position.version = listing.await?;
        seen.sort_unstable();
        self.sink.retain(&|namespace, name| {
            seen.binary_search(&hasher.hash_one((namespace, name))).is_ok()
        });
        self.watcher.metrics.watch_lists.get_or_create(&resource_label(&self.name)).inc();
        self.set_current_at(sent_at);
        self.recover_if_current();
        Ok(())
    }

    /// The API server has a connection to etcd for each kind, and they come back one by one. So
    /// after a fault the heartbeat does not speak for this kind until that has been read too.
    async fn resume(&mut self, position: &mut Position) -> Result<(), ApiError> {
        if self.is_timed {
            self.watcher.api.probe(&position.collection, &position.objects).await?;
        }
        self.follow(position, &[AFTER_A_FAULT, self.first_length]).await
    }

    /// The first rounds have the `planned` lengths. Returns only with an error.
    async fn follow(
        &mut self,
        position: &mut Position,
        planned: &[Duration],
    ) -> Result<(), ApiError> {
        let mut outages = self.watcher.outages.subscribe();
        let (mut planned, mut next) = (planned.iter(), AFTER_A_FAULT);
        loop {
            let length = if self.is_timed { *planned.next().unwrap_or(&next) } else { UNTIMED };
            let round = Round::new(Instant::now(), length, self.gets_bookmarks);
            tokio::select! {
                ended = self.follow_round(position, round) => next = ended?,
                _ = outages.changed(), if self.is_timed => {
                    // What the server has vouched for since its last consistent read is void.
                    let last_read = *outages.borrow();
                    self.set_current_at(self.current_at.min(last_read));
                    return Err(ApiError::Inconsistent);
                }
            }
        }
    }

    /// Returns the length of the next round.
    async fn follow_round(
        &mut self,
        position: &mut Position,
        mut round: Round,
    ) -> Result<Duration, ApiError> {
        let Position { collection, objects, version } = position;
        let request = self.watcher.api.watch(collection, objects, version, round.length);
        let mut lines = std::pin::pin!(timeout(CONNECT_TIMEOUT, request).await??);
        // A timed watch becomes current only by proof: connecting does not show that it has
        // replayed what it missed.
        if !self.is_timed {
            self.set_health(Health::Current);
        }
        loop {
            let can_fall_behind = self.is_timed && self.health == Health::Current;
            let line = tokio::select! {
                biased;
                () = sleep_until(self.current_at + BOUND + PATIENCE), if can_fall_behind => {
                    self.become_stale(Health::BEHIND, "nothing has shown it to be current");
                    continue;
                }
                line = tokio::time::timeout_at(round.overdue_at(), lines.next()) => line?,
            };
            let Some(line) = line else { return self.end(&round) };
            self.take(&line?, position, &mut round)?;
        }
    }

    fn end(&mut self, round: &Round) -> Result<Duration, ApiError> {
        let now = Instant::now();
        if round.is_abortive(now) {
            return Err(ApiError::Connection("the watch ended at once".into()));
        }
        self.backoff = Duration::ZERO;
        let proven = round.proven_by_end(now);
        self.advance_to(proven);
        if self.health == Health::NOT_LISTED {
            self.become_stale(Health::BEHIND, "it has not caught up since its list");
        }
        Ok(Round::next_length(proven.is_some()))
    }

    fn take(
        &mut self,
        line: &str,
        position: &mut Position,
        round: &mut Round,
    ) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            object: &'a RawValue,
        }
        let Event { r#type, object } = serde_json::from_str(line)?;
        let Identity { namespace, name, resource_version } = Identity::of(object);
        match r#type {
            "ERROR" => return Err(ApiError::Status(serde_json::from_str(object.get())?)),
            "ADDED" | "MODIFIED" => self.sink.put(&namespace, &name, object),
            "DELETED" => self.sink.remove(&namespace, &name),
            _ => {}
        }
        if r#type == "BOOKMARK" {
            let proven = round.note_bookmark(Instant::now());
            self.gets_bookmarks |= proven.is_some();
            self.advance_to(proven);
        } else {
            round.note_event(Instant::now());
            let in_flight = &self.watcher.store.in_flight;
            in_flight.delivered(&self.objects.kind, &namespace, &name, &resource_version);
        }
        if !resource_version.is_empty() {
            position.version = resource_version;
        }
        Ok(())
    }

    fn advance_to(&mut self, proven: Option<Instant>) {
        if let Some(moment) = proven {
            self.set_current_at(self.current_at.max(moment));
            self.recover_if_current();
        }
    }

    fn set_current_at(&mut self, moment: Instant) {
        self.current_at = moment;
        if self.is_timed && self.is_in_use() {
            self.watcher.store.freshness.record(&self.name, moment);
        }
    }

    /// Reviews allow for a kind that is hidden or not listed yet. A stale one still counts towards
    /// the age of the index: its objects are there, and may lack the one that would lift a denial.
    fn is_in_use(&self) -> bool {
        ![Health::Absent, Health::Forbidden, Health::NOT_LISTED].contains(&self.health)
            && !self.is_set_aside()
    }

    fn is_set_aside(&self) -> bool {
        matches!(self.health, Health::Stale(_)) && !self.sink.is_read_while_stale()
    }

    fn recover_if_current(&mut self) {
        if !self.is_timed || self.current_at.elapsed() < BOUND {
            self.set_health(Health::Current);
        }
    }

    async fn fail(&mut self, error: &ApiError) {
        let health =
            if error.is_forbidden() { Health::Forbidden } else { Health::Stale(error.brief()) };
        self.become_stale(health, &error.to_string());
        self.backoff = (self.backoff * 2).clamp(Duration::from_millis(200), LONGEST_BACKOFF);
        sleep(self.backoff).await;
    }

    fn become_stale(&mut self, health: Health, error: &str) {
        if health != self.health {
            tracing::warn!(
                resource = self.name,
                error,
                "watch is stale; nothing is denied on it until it recovers"
            );
        }
        self.set_health(health);
    }

    fn set_health(&mut self, health: Health) {
        if std::mem::replace(&mut self.health, health) == health {
            return;
        }
        let Watcher { store, metrics, .. } = &self.watcher;
        if health == Health::Current && self.is_timed {
            store.freshness.record(&self.name, self.current_at);
        }
        self.sink.set_health(health);
        let is_hidden = health == Health::Forbidden && !self.sink.is_read_while_hidden();
        if health == Health::Absent || is_hidden || self.is_set_aside() {
            store.freshness.withdraw(&self.name);
        }
        let is_stale = health.doubt().is_some();
        metrics.watch_stale.get_or_create(&resource_label(&self.name)).set(is_stale.into());
        match health {
            Health::Absent => tracing::info!(
                resource = self.name,
                "the API server does not serve this kind; waiting for it"
            ),
            Health::Current => tracing::info!(resource = self.name, "watch is current"),
            Health::Forbidden | Health::Stale(_) => {}
        }
    }
}

impl<S> Drop for Watch<S> {
    fn drop(&mut self) {
        self.watcher.store.freshness.withdraw(&self.name);
        self.watcher.metrics.watch_stale.remove(&resource_label(&self.name));
    }
}
