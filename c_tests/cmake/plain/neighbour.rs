//! Another Rust static library in the same program, with its own allocator and panic runtime.

/// Would abort if the allocator's panic handler had replaced this library's.
#[unsafe(no_mangle)]
pub extern "C" fn neighbour_survives_a_panic() -> i32 {
    std::panic::set_hook(Box::new(|_| {}));
    let outcome = std::panic::catch_unwind(|| panic!("{}", String::from("expected")));
    outcome.is_err().into()
}
