//! A custom pool that the user has destroyed lingers while a service has yet to free an allocation
//! in it.

use super::Pool;
use crate::allocator::{Allocation, Call};
use vma_host::Ptr;
use vma_host::sync::{AcqRel, Relaxed};

/// Keeps a custom pool from being dismantled. The user has one from the pool's creation on.
#[derive(Clone, Copy)]
#[must_use]
pub struct PoolHold(pub(super) Ptr<Pool>);

impl Allocation {
    /// `None` in a default pool, which lasts as long as the allocator.
    pub fn hold_pool(self) -> Option<PoolHold> {
        let pool = self.pool().ok().filter(|pool| pool.custom)?;
        pool.holds.fetch_add(1, Relaxed);
        Some(PoolHold(pool))
    }
}

impl PoolHold {
    /// Dismantles the pool if this was its last hold, and reports leaks under the name of `call`.
    ///
    /// # Safety
    /// Each hold may be released only once, and gives no right to the pool afterwards.
    pub unsafe fn release(self, call: Call) {
        let Self(pool) = self;
        let allocator = pool.allocator;
        if pool.holds.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: the user has given up the pool and its allocations, and so has every service.
            unsafe { allocator.dismantle_pool(call, pool) };
            allocator.limit_spares();
        }
    }
}
