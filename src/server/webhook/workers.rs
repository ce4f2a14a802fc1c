//! The threads that serve connections.
//!
//! Each connection stays on one of them. Most reviews take less time than waking another thread to
//! steal it would, and whatever takes longer goes to the blocking pool.

use std::io;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Dropping it ends the threads, with whatever they still serve.
pub struct Workers {
    threads: Vec<(Handle, oneshot::Sender<()>)>,
}

impl Workers {
    /// One for each core, up to four: each has memory of its own, and a large node must not mean a
    /// large process.
    ///
    /// # Errors
    ///
    /// If a thread cannot be started.
    pub fn start() -> io::Result<Self> {
        let count = std::thread::available_parallelism().map_or(2, std::num::NonZero::get);
        let threads = (0..count.clamp(2, 4)).map(|_| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let (handle, (keep_alive, dropped)) = (runtime.handle().clone(), oneshot::channel());
            std::thread::Builder::new().name("worker".into()).spawn(move || {
                let _ = runtime.block_on(dropped);
                runtime.shutdown_background();
            })?;
            Ok((handle, keep_alive))
        });
        Ok(Self { threads: threads.collect::<io::Result<_>>()? })
    }

    /// Runs `task` on the thread that has the fewest.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let handles = self.threads.iter().map(|(handle, _)| handle);
        if let Some(idlest) = handles.min_by_key(|handle| handle.metrics().num_alive_tasks()) {
            idlest.spawn(task);
        }
    }
}
