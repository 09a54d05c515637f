//! Host access to memory objects.
//!
//! Vulkan allows one mapping of a memory object, and no other use of it during a map or unmap. So
//! the whole object is mapped while anybody holds the mapping, and a lock keeps binds out of the
//! way. Memory that is mapped again and again stays mapped for good, after which neither the count
//! nor the lock is needed. Nor is the lock for the owner of dedicated memory, who has no rival.

use core::ptr::{self, NonNull};

use ash::vk;

use super::{Device, DeviceMemory, Purpose, driver};
use vma_host::sync::{Acquire, AtomicPtr, AtomicU32, Relaxed, Release};
use vma_host::{Guard, Lock, Result, refusal};
use vma_placement::Kind;

/// After this many holds a mapping lasts. A program that fills a few buffers at start-up keeps
/// VMA's behaviour, in which it may go on to map the memory itself.
const HOLDS_UNTIL_LASTING: u32 = 4;

#[repr(C)]
pub(super) struct Mapping {
    /// Equal to `address` once that is for good, and null until then.
    lasting: AtomicPtr<u8>,
    /// Valid for whoever holds the mapping.
    address: AtomicPtr<u8>,
    /// Held while the counts change, except by a [`Mapper::Sole`].
    lock: Lock<()>,
    holds: AtomicU32,
    /// How many more holds make it last. Zero if none will.
    until_lasting: AtomicU32,
}

impl Mapping {
    pub fn new(may_last: bool) -> Self {
        Self {
            lasting: AtomicPtr::new(ptr::null_mut()),
            address: AtomicPtr::new(ptr::null_mut()),
            lock: Lock::default(),
            holds: AtomicU32::new(0),
            until_lasting: AtomicU32::new(if may_last { HOLDS_UNTIL_LASTING } else { 0 }),
        }
    }

    #[inline(always)]
    fn exclude_others(&self, mapper: Mapper) -> Option<Guard<'_, ()>> {
        (mapper == Mapper::OneOfMany).then(|| self.lock.lock())
    }
}

/// Who takes or releases a hold, which decides whether that needs the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mapper {
    /// The owner of the memory's only allocation, which no other thread may use meanwhile.
    Sole,
    OneOfMany,
}

/// What the caller of [`Device::hold_mapping`] owes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(crate) enum Hold {
    /// A call to [`Device::release_mapping`].
    Counted,
    /// Nothing: the memory is mapped for good.
    Lasting,
}

/// Which way the caches of memory that is not coherent are brought up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// The host has written.
    Flush,
    /// The host is about to read.
    Invalidate,
}

impl DeviceMemory {
    #[inline(always)]
    pub fn is_host_visible(&self) -> bool {
        self.properties.contains(vk::MemoryPropertyFlags::HOST_VISIBLE)
    }

    #[inline(always)]
    pub fn needs_flushes(&self) -> bool {
        super::memory_types::needs_flushes(self.properties)
    }

    /// The memory's first byte, if it is mapped for good.
    #[inline(always)]
    pub fn lasting_address(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.mapping.lasting.load(Acquire))
    }

    /// The memory's first byte. Meaningful only to one who holds the mapping.
    #[inline(always)]
    pub fn address(&self) -> *mut u8 {
        self.mapping.address.load(Relaxed)
    }

    /// Call this before a resource with `purpose` is bound to the memory.
    ///
    /// Some drivers, such as Turnip, map the memory when they bind an image that they will access
    /// on the host, keep that pointer, and still unmap it at the next `vkUnmapMemory`. So from then
    /// on no such call may come. An image of unknown usage may be one of those, and gets the same
    /// treatment wherever a mapping is allowed to last.
    #[inline(always)]
    pub fn prepare_for(&self, purpose: Purpose) {
        let is_unknown_image = purpose.kind != Kind::Buffer && purpose.usage == 0;
        let may_last = || self.mapping.until_lasting.load(Relaxed) != 0;
        if (purpose.is_mapped_by_driver() || is_unknown_image && may_last())
            && self.is_host_visible()
            && self.lasting_address().is_none()
        {
            self.never_unmap();
        }
    }

    /// Makes the present mapping last or, if there is none, the next one.
    #[cold]
    fn never_unmap(&self) {
        let mapping = &self.mapping;
        let _guard = mapping.lock.lock();
        mapping.until_lasting.store(1, Relaxed);
        let holds = mapping.holds.load(Relaxed);
        if holds != 0 {
            mapping.holds.store(holds + 1, Relaxed);
            mapping.lasting.store(self.address(), Release);
        }
    }

    /// Runs `bind` while no map or unmap of this memory can be under way.
    #[inline(always)]
    pub fn excluding_maps<T>(&self, bind: impl FnOnce() -> T) -> T {
        let may_change = self.is_host_visible() && self.lasting_address().is_none();
        let _guard = may_change.then(|| self.mapping.lock.lock());
        bind()
    }
}

impl Device {
    /// Makes sure that `memory` is mapped, and stays so until the hold is released.
    #[inline]
    pub(crate) fn hold_mapping(&self, memory: &DeviceMemory, mapper: Mapper) -> Result<Hold> {
        match memory.lasting_address() {
            Some(_) => Ok(Hold::Lasting),
            None => self.count_hold(memory, mapper),
        }
    }

    #[inline]
    fn count_hold(&self, memory: &DeviceMemory, mapper: Mapper) -> Result<Hold> {
        if !memory.is_host_visible() {
            return Err(refusal!(
                ERROR_MEMORY_MAP_FAILED,
                "the allocation is in memory type {memory_type}, which is not host-visible",
                memory_type = memory.memory_type,
            ));
        }
        let mapping = &memory.mapping;
        let _guard = mapping.exclude_others(mapper);
        let holds = mapping.holds.load(Relaxed);
        if holds == 0 {
            let (map, flags) = (self.functions.map_memory, vk::MemoryMapFlags::empty());
            let mut address = ptr::null_mut();
            // SAFETY: the memory is host-visible and unmapped, and nobody else is using it.
            let result =
                unsafe { map(self.handle, memory.handle, 0, vk::WHOLE_SIZE, flags, &mut address) };
            driver!(result, "vkMapMemory")?;
            mapping.address.store(address.cast(), Relaxed);
        }
        mapping.holds.store(holds + 1, Relaxed);
        let until_lasting = mapping.until_lasting.load(Relaxed);
        if until_lasting > 1 {
            mapping.until_lasting.store(until_lasting - 1, Relaxed);
        }
        if until_lasting != 1 {
            return Ok(Hold::Counted);
        }
        // This hold is never released, so the count cannot return to zero.
        mapping.lasting.store(memory.address(), Release);
        Ok(Hold::Lasting)
    }

    /// Ends a [`Hold::Counted`].
    ///
    /// # Safety
    /// The caller must have such a hold, and no pointer that relied on it may be used again.
    #[inline]
    pub(crate) unsafe fn release_mapping(&self, memory: &DeviceMemory, mapper: Mapper) {
        let mapping = &memory.mapping;
        let _guard = mapping.exclude_others(mapper);
        let holds = mapping.holds.load(Relaxed) - 1;
        mapping.holds.store(holds, Relaxed);
        if holds == 0 {
            // SAFETY: the caller's hold was the last. The lock, or the memory's only owner, keeps
            // other uses of it away.
            unsafe { (self.functions.unmap_memory)(self.handle, memory.handle) };
        }
    }

    /// Calls `access` with the memory's first byte, mapping it for that long if need be.
    #[inline]
    pub(crate) fn while_mapped<T>(
        &self,
        memory: &DeviceMemory,
        access: impl FnOnce(*mut u8) -> Result<T>,
    ) -> Result<T> {
        let hold = self.hold_mapping(memory, Mapper::OneOfMany)?;
        let result = access(memory.address());
        if hold == Hold::Counted {
            // SAFETY: this is the hold from above, and `access` has returned.
            unsafe { self.release_mapping(memory, Mapper::OneOfMany) };
        }
        result
    }

    /// Lets `access` write (`Flush`) or read (`Invalidate`) `size` bytes of `memory` from `offset`
    /// on. It is mapped for that long, and flushed or invalidated if it needs that.
    ///
    /// # Safety
    /// `memory` must be this device's, and the bytes must lie in an allocation that no other
    /// thread maps, unmaps or frees meanwhile.
    #[inline(always)]
    pub unsafe fn access_memory(
        &self,
        direction: Direction,
        memory: &DeviceMemory,
        offset: u64,
        size: u64,
        access: impl FnOnce(*mut u8),
    ) -> Result {
        let update_caches = |when| match memory.needs_flushes() && direction == when {
            true => {
                // SAFETY: the caller vouches for the bytes, and this runs only while they are
                // mapped.
                unsafe { self.update_caches(direction, &[self.atoms(memory, offset, size)]) }
            }
            false => Ok(()),
        };
        self.while_mapped(memory, |first| {
            update_caches(Direction::Invalidate)?;
            access(first.wrapping_add(offset as usize));
            update_caches(Direction::Flush)
        })
    }

    /// The whole atoms that cover some bytes of `memory`, cut off at its end.
    #[inline]
    pub(crate) fn atoms(
        &self,
        memory: &DeviceMemory,
        offset: u64,
        size: u64,
    ) -> vk::MappedMemoryRange<'static> {
        let start = self.atom.round_down(offset);
        let end = self.atom.round_up(offset + size).min(memory.size);
        vk::MappedMemoryRange::default().memory(memory.handle).offset(start).size(end - start)
    }

    /// Flushes or invalidates some ranges.
    ///
    /// # Safety
    /// The ranges must come from [`Device::atoms`], and their memory must be mapped.
    #[inline]
    pub(crate) unsafe fn update_caches(
        &self,
        direction: Direction,
        ranges: &[vk::MappedMemoryRange],
    ) -> Result {
        let (count, first) = (ranges.len() as u32, ranges.as_ptr());
        // SAFETY: the caller promises ranges from `atoms`, which are valid, of mapped memory.
        unsafe {
            match direction {
                Direction::Flush => {
                    let result = (self.functions.flush)(self.handle, count, first);
                    driver!(result, "vkFlushMappedMemoryRanges")
                }
                Direction::Invalidate => {
                    let result = (self.functions.invalidate)(self.handle, count, first);
                    driver!(result, "vkInvalidateMappedMemoryRanges")
                }
            }
        }
    }
}
