//! Aids for finding a program's own faults: fill patterns, and margins that hold a guard pattern.

use ash::vk;

use super::allocation::{Allocation, AllocationSpec, Marks};
use super::block::Block;
use super::settings::{Settings, Switches};
use crate::device::{Device, Direction, MemoryTypes};
use vma_host::{Error, Result, Severity, error};
use vma_placement::Alignment;

const FILL_WHEN_MADE: u8 = 0xDC;
const FILL_WHEN_FREED: u8 = 0xEF;
/// Margins repeat this word.
const GUARD: [u8; 4] = 0x7F84_E666u32.to_ne_bytes();

pub(super) struct DebugAids {
    /// Whether any is on, so that allocations must keep off the fast paths.
    is_any_on: bool,
    fills: bool,
    margin: u32,
    /// One bit for each memory type whose margins are guarded.
    pub guarded_types: u32,
}

impl DebugAids {
    pub fn new(types: &MemoryTypes, settings: &Settings) -> Self {
        let coherent =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let detects =
            settings.switches.contains(Switches::DETECT_CORRUPTION) && settings.margin != 0;
        Self {
            is_any_on: settings.has_debug_aids(),
            fills: settings.switches.contains(Switches::INITIALIZE_ALLOCATIONS),
            margin: settings.margin,
            guarded_types: if detects { types.having(coherent) } else { 0 },
        }
    }

    fn guards(&self, memory_type: u32) -> bool {
        self.guarded_types >> memory_type & 1 == 1
    }

    /// Makes room for the aids in an allocation that is about to be placed.
    #[inline]
    pub fn adjust(&self, memory_type: u32, spec: &mut AllocationSpec) {
        if self.is_any_on {
            spec.marks |= Marks::SLOW_FREE;
            spec.request.margin = self.margin;
            if self.guards(memory_type) {
                let word = Alignment::at_least(GUARD.len() as u64);
                spec.request.size = word.round_up(spec.request.size);
                spec.request.alignment = spec.request.alignment.max(word);
            }
        }
    }

    /// Fills a new allocation and guards its margin, as far as the settings ask.
    pub fn after_allocation(&self, device: &Device, allocation: Allocation) -> Result {
        let block = allocation.block()?;
        self.fill_with(device, FILL_WHEN_MADE, allocation, &block)?;
        let is_ours = !block.sharing.may_be_imported;
        if self.guards(block.memory.memory_type) && !block.is_dedicated() && is_ours {
            self.with_margin(device, allocation, &block, |margin| {
                // SAFETY: nobody looks at a margin before its allocation is marked as guarded.
                unsafe { &mut *margin }
                    .iter_mut()
                    .zip(GUARD.iter().cycle())
                    .for_each(|(byte, guard)| *byte = *guard);
            })?;
            allocation.set(Marks::GUARDED, true);
        }
        Ok(())
    }

    /// Fills an allocation that is being freed, and returns the damage to its margin, if any.
    pub fn before_free(
        &self,
        device: &Device,
        allocation: Allocation,
        block: &Block,
    ) -> Option<Error> {
        let damage = self.check_margin(device, allocation, block).err();
        // Whoever has imported the memory keeps it alive, and wants its contents.
        if !block.is_dedicated() || block.sharing.exportable.is_empty() {
            // A free succeeds even if the driver keeps the aids from their work.
            let _ = self.fill_with(device, FILL_WHEN_FREED, allocation, block);
        }
        damage.filter(|error| error.severity == Severity::Corruption)
    }

    fn fill_with(
        &self,
        device: &Device,
        byte: u8,
        allocation: Allocation,
        block: &Block,
    ) -> Result {
        let wanted = self.fills && !block.sharing.may_be_imported;
        if !wanted || !allocation.has(Marks::MAPPABLE) || !block.memory.is_host_visible() {
            return Ok(());
        }
        let size = allocation.size();
        // SAFETY: these are the allocation's own bytes, which are not the user's at this time, and
        // they are mapped during the closure.
        unsafe {
            let fill = |first: *mut u8| first.write_bytes(byte, size as usize);
            device.access_memory(Direction::Flush, &block.memory, allocation.offset(), size, fill)
        }
    }

    /// Gives `access` the bytes that placement has left free after the allocation, mapped.
    fn with_margin<T>(
        &self,
        device: &Device,
        allocation: Allocation,
        block: &Block,
        access: impl FnOnce(*mut [u8]) -> T,
    ) -> Result<T> {
        device.while_mapped(&block.memory, |first| {
            let (start, len) = (allocation.0.end() as usize, self.margin as usize);
            Ok(access(core::ptr::slice_from_raw_parts_mut(first.wrapping_add(start), len)))
        })
    }

    pub fn check_margin(&self, device: &Device, allocation: Allocation, block: &Block) -> Result {
        if !allocation.has(Marks::GUARDED) {
            return Ok(());
        }
        let damage = self.with_margin(device, allocation, block, |margin| {
            // SAFETY: a guarded margin is only read, also by other threads that check it.
            unsafe { &*margin }
                .iter()
                .zip(GUARD.iter().cycle())
                .position(|(byte, guard)| byte != guard)
        })?;
        damage.map_or(Ok(()), |past| Err(corruption(allocation, past)))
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
