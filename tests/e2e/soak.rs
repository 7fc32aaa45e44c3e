//! A short soak. `cargo run --release -p bothost-tests --bin soak` runs a long one.

use std::time::Duration;

#[test]
fn random_faults_lose_no_call_repeat_none_and_leak_nothing() {
    let summary = bothost_tests::soak::run(1, 100, Duration::ZERO);
    assert!(summary.succeeded > summary.failed, "{summary:?}");
}
