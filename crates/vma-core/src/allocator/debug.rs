//! Aids for finding a program's own faults: fill patterns, guarded margins and lists of leaks.

use core::fmt;

use ash::vk;

use super::allocation::{Allocation, Claim, Marks};
use super::arena::Arena;
use super::block::Block;
use super::statistics::Counts;
use super::{Allocator, Call, Pool, Settings, Switches};
use crate::device::{Direction, MemoryTypes};
use vma_host::{Error, Ptr, Quoted, Result, Severity, error, failure};
use vma_placement::Alignment;

const FILL_WHEN_MADE: u8 = 0xDC;
const FILL_WHEN_FREED: u8 = 0xEF;
/// Margins repeat this word.
const GUARD: [u8; 4] = 0x7F84_E666u32.to_ne_bytes();

/// One bit for each memory type whose margins are guarded.
pub(super) fn guarded_types(types: &MemoryTypes, settings: &Settings) -> u32 {
    let coherent = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let detects = settings.switches.contains(Switches::DETECT_CORRUPTION) && settings.margin != 0;
    if detects { types.having(coherent) } else { 0 }
}

impl Allocator {
    fn guards(&self, memory_type: u32) -> bool {
        self.guarded_types >> memory_type & 1 == 1
    }

    #[inline]
    pub(super) fn add_debug_aids(&self, pool: &Pool, claim: &mut Claim) {
        if self.settings.has_debug_aids() {
            claim.marks |= Marks::ELABORATE;
            claim.request.margin = self.settings.margin;
            if self.guards(pool.memory_type) {
                let word = Alignment::at_least(GUARD.len() as u64);
                claim.request.size = word.round_up(claim.request.size);
                claim.request.alignment = claim.request.alignment.max(word);
            }
        }
    }

    /// Fills a new allocation and guards its margin, as far as the settings ask.
    pub(super) fn apply_debug_aids(&self, allocation: Allocation) -> Result {
        let block = allocation.block()?;
        // An allocation with this record may have gone with its pool, and never been freed.
        self.forget_resource_of(allocation);
        self.fill_with(FILL_WHEN_MADE, allocation, &block)?;
        let is_ours = !block.sharing.may_be_imported;
        if self.guards(block.memory.memory_type) && !block.is_dedicated() && is_ours {
            self.with_margin(allocation, &block, |margin| {
                margin
                    .iter_mut()
                    .zip(GUARD.iter().cycle())
                    .for_each(|(byte, guard)| *byte = *guard);
            })?;
            allocation.set(Marks::GUARDED, true);
        }
        Ok(())
    }

    /// Checks the margin of an allocation that is being freed, and fills it.
    pub(super) fn retract_debug_aids(&self, call: Call, allocation: Allocation, block: &Block) {
        self.forget_resource_of(allocation);
        if let Err(error) = self.check_margin(allocation, block)
            && error.severity == Severity::Corruption
        {
            self.messages.report(call, &error);
        }
        // Whoever has imported the memory keeps it alive, and wants its contents.
        if block.is_dedicated() && !block.sharing.exportable.is_empty() {
            return;
        }
        // A free succeeds even if the driver keeps the aids from their work.
        let _ = self.fill_with(FILL_WHEN_FREED, allocation, block);
    }

    fn fill_with(&self, byte: u8, allocation: Allocation, block: &Block) -> Result {
        let wanted = self.settings.switches.contains(Switches::INITIALIZE_ALLOCATIONS)
            && !block.sharing.may_be_imported;
        if !wanted || !allocation.has(Marks::MAPPABLE) || !block.memory.is_host_visible() {
            return Ok(());
        }
        let size = allocation.size();
        // SAFETY: these are the allocation's own bytes, which are not the user's at this time, and
        // they are mapped during the closure.
        unsafe {
            let fill = |first: *mut u8| first.write_bytes(byte, size as usize);
            self.access_memory(Direction::Flush, &block.memory, allocation.offset(), size, fill)
        }
    }

    fn with_margin<T>(
        &self,
        allocation: Allocation,
        block: &Block,
        access: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T> {
        self.device.while_mapped(&block.memory, |first| {
            let (start, len) = (allocation.0.end() as usize, self.settings.margin as usize);
            // SAFETY: placement left these bytes free within the block, which is mapped.
            Ok(access(unsafe { core::slice::from_raw_parts_mut(first.add(start), len) }))
        })
    }

    fn check_margin(&self, allocation: Allocation, block: &Block) -> Result {
        if !allocation.has(Marks::GUARDED) {
            return Ok(());
        }
        let damage = self.with_margin(allocation, block, |margin| {
            margin.iter().zip(GUARD.iter().cycle()).position(|(byte, guard)| byte != guard)
        })?;
        damage.map_or(Ok(()), |past| Err(corruption(allocation, past)))
    }

    /// Checks the margins in every pool of the given memory types, or in just one pool.
    #[inline(always)]
    pub fn check_corruption(&self, memory_type_bits: u32, only: Option<Ptr<Pool>>) -> Result {
        let bits = only.map_or(memory_type_bits, |pool| 1 << pool.memory_type) & self.guarded_types;
        if bits == 0 {
            return Err(failure!(
                ERROR_FEATURE_NOT_PRESENT,
                "only host-coherent memory is guarded, and only with a margin and corruption detection"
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
                let check_all =
                    |_| block.allocations().try_for_each(|it| self.check_margin(it, block));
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
        arenas.clone().for_each(|arena| left.add_tally(&arena.tally));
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

fn corruption(allocation: Allocation, past: usize) -> Error {
    error!(
        Corruption,
        vk::Result::ERROR_UNKNOWN,
        "the margin of allocation {address:#x}, {size} bytes at offset {offset}, \
         was overwritten {past} bytes past its end",
        address = allocation.0.as_raw().addr(),
        size = allocation.size(),
        offset = allocation.offset(),
        past
    )
}
