//! Background tasks never end. One that does, by a bug, is logged, counted and started again.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;

use crate::server::metrics::Metrics;

const BEFORE_RESTART: Duration = Duration::from_secs(1);

/// Runs `task` for ever.
pub async fn supervise(name: &str, metrics: &Metrics, mut task: impl AsyncFnMut()) {
    loop {
        // The panic hook has printed the message and its place.
        let has_panicked = AssertUnwindSafe(task()).catch_unwind().await.is_err();
        tracing::error!(task = name, has_panicked, "a background task ended; starting it again");
        metrics.task_restarts.get_or_create(&[("task", name.into())]).inc();
        tokio::time::sleep(BEFORE_RESTART).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_that_panics_or_returns_is_counted_and_started_again() {
        let (metrics, mut starts) = (Metrics::new(), 0);
        let supervised = supervise("watch Pod", &metrics, async || {
            starts += 1;
            match starts {
                1 => panic!("a bug"),
                2 => {}
                _ => std::future::pending().await,
            }
        });
        assert!(tokio::time::timeout(Duration::from_mins(1), supervised).await.is_err());
        assert_eq!(starts, 3);
        assert!(metrics.encode().contains("plimsoll_task_restarts_total{task=\"watch Pod\"} 2"));
    }
}
