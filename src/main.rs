//! The `plimsoll` binary.

/// A review makes hundreds of small allocations, and the index holds millions.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    plimsoll::run()
}
