//! Host access to allocations: maps, flushes and copies.

use core::mem::MaybeUninit;
use core::slice;

use ash::vk;

use super::allocation::{Allocation, Maps, Marks};
use super::block::Block;
use super::{Allocator, Call, INTERNAL};
use crate::device::{Direction, Hold};
use vma_host::{Result, Vec, misuse, warning};

/// A batch of this many ranges is flushed without a call for host memory.
const RANGES_ON_STACK: usize = 64;

/// Bytes of an allocation. A size of `VK_WHOLE_SIZE` runs to its end.
pub type Extent = (Allocation, u64, u64);

impl Allocation {
    /// [`Allocator::map`], if that comes down to counting because the block is mapped for good.
    ///
    /// # Safety
    /// The caller must [own](super#safety) the allocation.
    #[inline(always)]
    pub unsafe fn map_quickly(self) -> Option<*mut u8> {
        let first = self.0.data.block.get()?.memory.lasting_address()?;
        if !self.has(Marks::MAPPABLE) {
            return None;
        }
        self.set_maps(self.maps().deeper()?);
        Some(first.as_ptr().wrapping_add(self.offset() as usize))
    }

    /// [`Allocator::unmap`], if that comes down to counting. Says whether it did.
    ///
    /// # Safety
    /// The caller must [own](super#safety) the allocation. No pointer that relied on the undone map
    /// may be used again.
    #[inline(always)]
    pub unsafe fn unmap_quickly(self) -> bool {
        let maps = self.maps();
        !maps.holds() && maps.shallower().inspect(|&maps| self.set_maps(maps)).is_some()
    }

    /// Whether these bytes are valid and in coherent memory, so that a flush has nothing to do.
    #[inline(always)]
    pub fn is_coherent_at(self, offset: u64, size: u64) -> bool {
        self.has(Marks::COHERENT)
            && self.contains(offset, if size == vk::WHOLE_SIZE { 0 } else { size })
    }
}

impl Allocator {
    /// # Safety
    /// The caller must [own](super#safety) the allocation.
    #[inline(always)]
    pub unsafe fn map(&self, call: Call, allocation: Allocation) -> Result<*mut u8> {
        let block = allocation.block()?;
        let mut maps = allocation.maps().deeper().ok_or_else(|| {
            misuse!(
                ERROR_MEMORY_MAP_FAILED,
                "the allocation's map count has reached its limit of {depth}",
                depth = Maps::MAX_DEPTH
            )
        })?;
        if maps.depth() == 1 && !allocation.has(Marks::PERSISTENT) {
            maps = maps.holding(self.hold_block(&block)?);
        }
        allocation.set_maps(maps);
        self.check_announced(call, allocation);
        Ok(block.memory.address().wrapping_add(allocation.offset() as usize))
    }

    /// # Safety
    /// The caller must [own](super#safety) the allocation. No pointer that relied on the undone map
    /// may be used again.
    #[inline(always)]
    pub unsafe fn unmap(&self, allocation: Allocation) -> Result {
        let Some(maps) = allocation.maps().shallower() else {
            allocation.block()?;
            return Err(misuse!(
                ERROR_MEMORY_MAP_FAILED,
                "the allocation has no vmaMapMemory to undo"
            ));
        };
        // SAFETY: the caller owns the allocation, and is done with this map.
        unsafe { self.update_maps(allocation, maps) };
        Ok(())
    }

    /// Does to an allocation that is not mapped what the flag `MAPPED` would have done.
    ///
    /// # Safety
    /// The caller must [own](super#safety) the allocation.
    pub unsafe fn map_for_life(&self, allocation: Allocation) -> Result {
        if allocation.memory()?.is_host_visible() {
            self.hold_mapping(allocation)?;
            allocation.set(Marks::PERSISTENT, true);
        }
        Ok(())
    }

    /// Keeps the allocation's block mapped on its behalf.
    pub(super) fn hold_mapping(&self, allocation: Allocation) -> Result {
        let holds = self.hold_block(&*allocation.block()?)?;
        allocation.set_maps(allocation.maps().holding(holds));
        Ok(())
    }

    /// Maps `block` for one of its allocations, and says whether that now has a counted hold.
    #[inline(always)]
    fn hold_block(&self, block: &Block) -> Result<bool> {
        Ok(self.device.hold_mapping(&block.memory, block.mapper())? == Hold::Counted)
    }

    /// Stores `maps`, or if all they have left is a hold that nothing needs, releases that.
    ///
    /// # Safety
    /// The caller must [own](super#safety) the allocation. If `maps` has no depth, no pointer from
    /// an earlier map may be used again.
    #[inline(always)]
    pub(super) unsafe fn update_maps(&self, allocation: Allocation, maps: Maps) {
        if maps == Maps::NONE.holding(true)
            && !allocation.has(Marks::PERSISTENT)
            && let Some(block) = allocation.0.data.block.get()
        {
            allocation.set_maps(Maps::NONE);
            // SAFETY: the hold is the allocation's, and the caller is done with its last map.
            unsafe { self.device.release_mapping(&block.memory, block.mapper()) };
        } else {
            allocation.set_maps(maps);
        }
    }

    /// Maps what the fast path made with `MAPPED`, or else frees it for the general path to retry.
    ///
    /// # Safety
    /// Nobody else may have seen the allocation, and it may be used again only through the result.
    #[inline(never)]
    pub(super) unsafe fn map_new_allocation(&self, allocation: Allocation) -> Option<Allocation> {
        if allocation.has(Marks::PERSISTENT) && self.hold_mapping(allocation).is_err() {
            // SAFETY: the caller promises that nobody else has seen it.
            unsafe { self.free(INTERNAL, allocation) };
            return None;
        }
        Some(allocation)
    }

    /// Says once that the host touches an allocation for which it asked no access.
    #[inline]
    fn check_announced(&self, call: Call, allocation: Allocation) {
        if !allocation.has(Marks::MAPPABLE) {
            allocation.set(Marks::MAPPABLE, true);
            let warning = warning!(
                "the allocation has an AUTO usage and no HOST_ACCESS flag, \
                 so on another GPU it may not be host-visible"
            );
            self.messages.report(call, &warning);
        }
    }

    /// Flushes or invalidates bytes of one allocation, if its memory needs that.
    ///
    /// # Safety
    /// The allocation must be this allocator's, and no other thread may map, unmap or free it
    /// meanwhile.
    #[inline(always)]
    pub unsafe fn update_caches(&self, call: Call, direction: Direction, extent: Extent) -> Result {
        self.check_extent(call, extent)?;
        match self.atoms_to_update(extent)? {
            // SAFETY: the range is from `atoms`, and the caller lets nobody unmap the allocation.
            Some(range) if extent.0.is_mapped() => unsafe {
                self.device.update_caches(direction, &[range])
            },
            Some(range) => self.update_unmapped(call, direction, extent.0, range),
            None => Ok(()),
        }
    }

    /// The same for many, with one call to the driver. It is not made unless all are valid.
    ///
    /// # Safety
    /// That of [`Allocator::update_caches`], for each allocation.
    #[inline]
    pub unsafe fn update_all_caches(
        &self,
        call: Call,
        direction: Direction,
        mut extents: impl ExactSizeIterator<Item = Result<Extent>> + Clone,
    ) -> Result {
        let count = match extents.len() {
            few @ ..=RANGES_ON_STACK => few,
            _ => extents
                .clone()
                .filter(|extent| {
                    matches!(extent.and_then(|it| self.atoms_to_update(it)), Ok(Some(_)))
                })
                .count(),
        };
        let mut on_stack = [MaybeUninit::uninit(); RANGES_ON_STACK];
        let mut on_heap = Vec::new(self.host);
        let ranges = match on_stack.get_mut(..count) {
            Some(ranges) => ranges,
            None => on_heap.reserve(count).map(|()| on_heap.spare())?,
        };
        let mut len = 0;
        extents.try_for_each(|extent| {
            let extent = extent?;
            self.check_extent(call, extent)?;
            match self.atoms_to_update(extent)? {
                Some(range) if extent.0.is_mapped() => {
                    ranges[len].write(range);
                    len += 1;
                    Ok(())
                }
                Some(range) => self.update_unmapped(call, direction, extent.0, range),
                None => Ok(()),
            }
        })?;
        // SAFETY: the first `len` were just written.
        let ranges = unsafe { slice::from_raw_parts(ranges.as_ptr().cast(), len) };
        if ranges.is_empty() {
            return Ok(());
        }
        // SAFETY: the ranges are from `atoms`, and the caller lets nobody unmap their allocations.
        unsafe { self.device.update_caches(direction, ranges) }
    }

    /// Warns of bytes past the allocation's end. Programs round sizes up to `nonCoherentAtomSize`
    /// themselves, which works with VMA, so the bytes before the end must still arrive.
    #[inline(always)]
    fn check_extent(&self, call: Call, (allocation, offset, size): Extent) -> Result {
        allocation.block()?;
        if !allocation.contains(offset, if size == vk::WHOLE_SIZE { 0 } else { size }) {
            let warning = warning!(
                "{size} bytes at offset {offset} pass the end of an allocation of {whole} bytes; \
                 ignoring those beyond it",
                size,
                offset,
                whole = allocation.size()
            );
            self.messages.report(call, &warning);
        }
        Ok(())
    }

    /// The atoms that cover those of the bytes that lie in the allocation, unless there are none or
    /// the memory needs no flushes.
    #[inline(always)]
    fn atoms_to_update(
        &self,
        (allocation, offset, size): Extent,
    ) -> Result<Option<vk::MappedMemoryRange<'static>>> {
        let memory = allocation.memory()?;
        let size = size.min(allocation.size().saturating_sub(offset));
        let stale = memory.needs_flushes() && size != 0;
        Ok(stale.then(|| self.device.atoms(&memory, allocation.offset() + offset, size)))
    }

    /// Vulkan forbids this, but programs flush after they unmap, and their data must arrive.
    #[cold]
    fn update_unmapped(
        &self,
        call: Call,
        direction: Direction,
        allocation: Allocation,
        range: vk::MappedMemoryRange,
    ) -> Result {
        self.messages
            .report(call, &warning!("the allocation is not mapped; mapping it for this call"));
        self.device.while_mapped(&*allocation.memory()?, |_| {
            // SAFETY: the range is from `atoms`, and the memory is mapped during this closure.
            unsafe { self.device.update_caches(direction, &[range]) }
        })
    }

    /// Lets `access` write (`Flush`) or read (`Invalidate`) `size` bytes from `offset` on, with the
    /// memory mapped and its caches seen to.
    ///
    /// # Safety
    /// The allocation must be this allocator's, and no other thread may map, unmap or free it
    /// meanwhile.
    #[inline(always)]
    pub unsafe fn access(
        &self,
        call: Call,
        direction: Direction,
        (allocation, offset, size): Extent,
        access: impl FnOnce(*mut u8),
    ) -> Result {
        let memory = allocation.memory()?;
        if size == 0 {
            return Ok(());
        }
        allocation.check_range(offset, size)?;
        // SAFETY: the bytes lie in the allocation, for which the caller vouches.
        unsafe {
            self.device.access_memory(
                direction,
                &memory,
                allocation.offset() + offset,
                size,
                access,
            )
        }?;
        self.check_announced(call, allocation);
        Ok(())
    }
}
