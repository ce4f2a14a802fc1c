//! Runs async code from a command.

use super::failure::Failure;

/// Runs a future on this thread alone.
pub fn block_on<T>(future: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::at("cannot start", error))?;
    let result = runtime.block_on(future);
    runtime.shutdown_background();
    result
}
