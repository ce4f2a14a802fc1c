//! Stops work whose answer nobody waits for any more.
//!
//! Whatever can run long calls [`checkpoint`] as it goes. Once the time is up, that unwinds to the
//! enclosing [`within`]. It is no panic: no hook runs and nothing is printed. The rules only read,
//! so nothing is left half done.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

/// Given the time, it says whether to stop.
type IsUp = Box<dyn Fn(Instant) -> bool>;

thread_local! {
    static LIMIT: RefCell<Option<IsUp>> = const { RefCell::new(None) };
}

struct Stopped;

/// `None` if the work was stopped.
pub fn within<T>(is_up: impl Fn(Instant) -> bool + 'static, work: impl FnOnce() -> T) -> Option<T> {
    let outer = LIMIT.replace(Some(Box::new(is_up)));
    let result = catch_unwind(AssertUnwindSafe(work));
    LIMIT.set(outer);
    match result {
        Ok(done) => Some(done),
        Err(cause) if cause.is::<Stopped>() => None,
        Err(panic) => resume_unwind(panic),
    }
}

pub fn until<T>(deadline: Instant, work: impl FnOnce() -> T) -> Option<T> {
    within(move |now| now >= deadline, work)
}

/// Outside [`within`] it does nothing.
pub fn checkpoint() {
    if LIMIT.with_borrow(|limit| limit.as_ref().is_some_and(|is_up| is_up(Instant::now()))) {
        resume_unwind(Box::new(Stopped));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::scene::Scene;
    use crate::scene::objects::{With, node, object, workload};

    #[test]
    fn a_review_stops_once_its_time_is_up_and_the_next_one_runs() {
        let scene = Scene::new([node(1)]);
        let hopeless = workload("Deployment", "a", 1).requesting("memory", "1Ti");
        let config = object("v1", "ConfigMap", "aws-auth")
            .with(json!({"metadata": {"namespace": "kube-system"}, "data": {"mapRoles": "[a]"}}));
        assert!(until(Instant::now(), || scene.create(&hopeless)).is_none());
        assert!(until(Instant::now(), || scene.update(&config, &config)).is_none());
        assert!(within(|_| false, || !scene.create(&hopeless).is_allowed()) == Some(true));
        assert!(!scene.create(&hopeless).is_allowed());
    }
}
