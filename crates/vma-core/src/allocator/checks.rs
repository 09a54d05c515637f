//! Goes through the pools in search of a program's faults: damaged margins and leaks.

#![forbid(unsafe_code)]

use core::fmt;

use super::arena::Arena;
use super::statistics::Counts;
use super::{Allocation, Allocator, Call, Pool};
use vma_host::{Ptr, Quoted, Result, Severity, failure};

impl Allocator {
    /// Checks the margins in every pool of the given memory types, or in just one pool.
    #[inline(always)]
    pub fn check_corruption(&self, memory_type_bits: u32, only: Option<Ptr<Pool>>) -> Result {
        let bits = only.map_or(memory_type_bits, |pool| 1 << pool.memory_type)
            & self.debug_aids.guarded_types;
        if bits == 0 {
            return Err(failure!(
                ERROR_FEATURE_NOT_PRESENT,
                "there are no margins to check: that takes host-coherent memory, a debug margin \
                 and corruption detection (VMA_RS_DEBUG=margin=16,detect_corruption)"
            ));
        }
        self.check_margins(bits, only)
    }

    fn check_margins(&self, memory_type_bits: u32, only: Option<Ptr<Pool>>) -> Result {
        let checked = |memory_type: u32| memory_type_bits >> memory_type & 1 == 1;
        let pools = self.pools.lock();
        let mut pools = pools
            .iter()
            .filter(|&pool| checked(pool.memory_type) && only.is_none_or(|only| only == pool));
        pools.try_for_each(|pool| {
            pool.try_for_each_block(|block| {
                let check = |it: Allocation| self.debug_aids.check_margin(&self.device, it, block);
                let check_all = |_| block.allocations().try_for_each(check);
                if block.used() == 0 {
                    Ok(())
                } else {
                    self.device.while_mapped(&block.memory, check_all)
                }
            })
        })
    }

    /// Lists the allocations of a pool that nobody else can reach any more.
    pub(super) fn report_leaks(
        &self,
        call: Call,
        pool: Ptr<Pool>,
        arenas: impl Iterator<Item = Ptr<Arena>> + Clone,
    ) {
        let mut left = Counts::default();
        arenas.clone().for_each(|arena| left.add_counters(&arena.counters));
        if left.allocations == 0 {
            return;
        }
        let (count, bytes, name) = (left.allocations, left.allocation_bytes, pool.describe());
        self.report_leak(
            call,
            format_args!("{name} still has {count} allocations, {bytes} bytes in all"),
        );
        for allocation in arenas.flat_map(|arena| arena.state.with(|state| state.allocations())) {
            let size = allocation.size();
            match allocation.0.data.name.text() {
                Some(name) => {
                    self.report_leak(call, format_args!("leaked {}, {size} bytes", Quoted(name)))
                }
                None => self
                    .report_leak(call, format_args!("leaked an unnamed allocation, {size} bytes")),
            }
        }
    }

    pub fn report_leak(&self, call: Call, what: fmt::Arguments) {
        self.messages.send(Severity::Leak, format_args!("{call}: {what}"));
    }
}
