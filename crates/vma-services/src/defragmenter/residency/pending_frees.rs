//! The video memory that moves have vacated, and that is freed when their steps complete. It counts as
//! room already, or each frame in flight would evict the same amount again.

#![forbid(unsafe_code)]

use crate::timeline::Step;

/// With more steps than this in flight, some bytes are thought to stay longer than they do.
const SLOTS: usize = 16;

#[derive(Default)]
pub struct PendingFrees([(Step, u64); SLOTS]);

impl PendingFrees {
    pub fn add(&mut self, bytes: u64, open: Step, completed: Step) {
        let (step, sum) = &mut self.0[open as usize % SLOTS];
        *sum = bytes + if *step > completed { *sum } else { 0 };
        *step = open;
    }

    pub fn bytes(&self, completed: Step) -> u64 {
        self.0.iter().filter(|&&(step, _)| step > completed).map(|&(_, bytes)| bytes).sum()
    }
}
