//! Who may use a thread, so that no one namespace or user takes them all.
//!
//! A review needs a place in its namespace's share, in its user's, and in that of all. A deploy
//! tool is one user for many tenants, so a namespace's share is half of a user's.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::limits::{BARE_REQUEST, LARGEST_BODY, Refusal, Size};

#[derive(Clone, Copy)]
struct Limits {
    small_reviews: usize,
    large_reviews: usize,
    /// Of the bodies that are under review, or wait for that.
    bytes: usize,
}

const FOR_A_NAMESPACE: Limits = Limits { small_reviews: 2, large_reviews: 1, bytes: LARGEST_BODY };
const FOR_A_USER: Limits = Limits { small_reviews: 4, large_reviews: 2, bytes: 2 * LARGEST_BODY };
/// The bytes of all are limited as they are read.
const FOR_ALL: Limits = Limits { small_reviews: 8, large_reviews: 3, bytes: 0 };

struct Share {
    small_reviews: Arc<Semaphore>,
    large_reviews: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

impl Share {
    fn new(limits: Limits) -> Self {
        let [small_reviews, large_reviews, bytes] =
            [limits.small_reviews, limits.large_reviews, limits.bytes]
                .map(|permits| Arc::new(Semaphore::new(permits)));
        Self { small_reviews, large_reviews, bytes }
    }

    async fn place(&self, size: Size) -> Option<OwnedSemaphorePermit> {
        let places = if size == Size::Small { &self.small_reviews } else { &self.large_reviews };
        places.clone().acquire_owned().await.ok()
    }

    fn hold(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let bytes = bytes.max(BARE_REQUEST).try_into().unwrap_or(u32::MAX);
        self.bytes.clone().try_acquire_many_owned(bytes).or(Err(Refusal::Busy))
    }
}

/// By name. A share lasts as long as a request uses it.
#[derive(Default)]
struct Shares(Mutex<HashMap<String, Weak<Share>>>);

impl Shares {
    fn of(&self, name: &str, limits: Limits) -> Arc<Share> {
        let mut all = self.0.lock();
        if let Some(share) = all.get(name).and_then(Weak::upgrade) {
            return share;
        }
        if all.len() == all.capacity() {
            all.retain(|_, share| share.strong_count() > 0);
        }
        let share = Arc::new(Share::new(limits));
        all.insert(name.into(), Arc::downgrade(&share));
        share
    }
}

pub struct Turns {
    namespaces: Shares,
    users: Shares,
    all: Share,
}

/// One request's place in the queues.
pub struct Ticket<'a> {
    own: [Arc<Share>; 2],
    all: &'a Share,
    size: Size,
    _bytes: [OwnedSemaphorePermit; 2],
}

/// The right to one thread, until it is dropped.
pub struct Turn {
    pub thread: OwnedSemaphorePermit,
    pub of_tenant: TenantsTurn,
}

/// The part of it that counts against the namespace and the user.
pub struct TenantsTurn {
    _places: [OwnedSemaphorePermit; 2],
    _shares: [Arc<Share>; 2],
}

impl Turns {
    pub fn new() -> Self {
        Self { namespaces: Shares::default(), users: Shares::default(), all: Share::new(FOR_ALL) }
    }

    /// It is refused if too much of the same namespace or user is waiting already.
    pub fn ticket(
        &self,
        namespace: &str,
        user: &str,
        size: Size,
        bytes: usize,
    ) -> Result<Ticket<'_>, Refusal> {
        let own = [self.namespaces.of(namespace, FOR_A_NAMESPACE), self.users.of(user, FOR_A_USER)];
        let held = [own[0].hold(bytes)?, own[1].hold(bytes)?];
        Ok(Ticket { own, all: &self.all, size, _bytes: held })
    }
}

impl Ticket<'_> {
    /// The narrowest share comes first, so that what waits for it holds up nobody else.
    pub async fn turn(&self) -> Option<Turn> {
        let [namespace, user] = &self.own;
        let places = [namespace.place(self.size).await?, user.place(self.size).await?];
        let of_tenant = TenantsTurn { _places: places, _shares: self.own.clone() };
        Some(Turn { thread: self.all.place(self.size).await?, of_tenant })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// The turns that these namespaces and users get at once, asking 20 times each.
    fn take(turns: &Turns, size: Size, tenants: &[(&str, &str)]) -> Vec<Turn> {
        let tickets = tenants.iter().flat_map(|tenant| [tenant; 20]);
        let tickets =
            tickets.map(|(namespace, user)| turns.ticket(namespace, user, size, 0).unwrap());
        tickets.filter_map(|ticket| ticket.turn().now_or_never().flatten()).collect()
    }

    #[test]
    fn no_namespace_and_no_user_takes_every_thread() {
        for size in [Size::Small, Size::Large] {
            for (greedy, other) in [
                (&[("a", "argo")][..], ("b", "argo")),
                (&[("a", "u"), ("a", "v"), ("a", "w"), ("a", "x")], ("b", "u")),
                (&[("a", "u"), ("b", "u"), ("c", "u"), ("d", "u")], ("e", "v")),
            ] {
                let turns = Turns::new();
                let held = take(&turns, size, greedy);
                assert!(!held.is_empty() && !take(&turns, size, &[other]).is_empty(), "{greedy:?}");
            }
        }
    }

    #[test]
    fn a_namespace_with_too_much_waiting_is_refused_alone() {
        let turns = Turns::new();
        let ticket = |namespace| turns.ticket(namespace, "argo", Size::Large, LARGEST_BODY);
        let first = ticket("a").unwrap();
        assert!(ticket("a").is_err() && ticket("b").is_ok());
        drop(first);
        assert!(ticket("a").is_ok());
    }
}
