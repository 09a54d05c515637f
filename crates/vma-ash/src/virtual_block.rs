//! Virtual blocks: the placement algorithms alone, for ranges of anything.

use std::ops::Range;

use vma_core::allocator as inner;
use vma_host::{Host, Messages, Ptr, misuse};

use crate::handles::unique_number;
use crate::statistics::text_of;
use crate::{Algorithm, AllocationFlags, DetailedStatistics, Error, Result, Statistics, debug_by};

/// Divides a range of numbers, such as the bytes of one large buffer or the slots of a descriptor
/// heap. It needs no device.
///
/// ```
/// use vma_ash::{Algorithm, VirtualBlock};
///
/// let mut block = VirtualBlock::new(1024, Algorithm::BestFit)?;
/// let first = block.allocate(100, 1)?;
/// let second = block.allocate(100, 64)?;
/// assert_eq!((first.range(), second.range()), (0..100, 128..228));
/// block.free(first)?;
/// assert_eq!(block.statistics().allocation_bytes, 100);
/// # Ok::<(), vma_ash::Error>(())
/// ```
pub struct VirtualBlock {
    inner: Ptr<inner::VirtualBlock>,
    /// No other block has had it, nor has this one before it was last cleared.
    id: u64,
}

/// A range of a [`VirtualBlock`], which stays taken until you give this to [`VirtualBlock::free`]
/// or the block is cleared. It cannot be freed twice:
///
/// ```compile_fail,E0382
/// fn free_twice(block: &mut vma_ash::VirtualBlock, range: vma_ash::VirtualAllocation) {
///     block.free(range);
///     block.free(range);
/// }
/// ```
#[must_use = "the range stays taken until it is freed"]
pub struct VirtualAllocation {
    /// Valid only in the block with this `block_id`.
    inner: inner::VirtualAllocation,
    block_id: u64,
    offset: u64,
    size: u64,
}

// SAFETY: the block alone reaches what it points to, and changes that only through `&mut self`.
unsafe impl Send for VirtualBlock {}
// SAFETY: as above.
unsafe impl Sync for VirtualBlock {}
// SAFETY: its pointer is followed only by its block, through `&mut VirtualBlock`.
unsafe impl Send for VirtualAllocation {}
// SAFETY: as above.
unsafe impl Sync for VirtualAllocation {}

debug_by!(VirtualBlock: statistics);
debug_by!(VirtualAllocation: offset, size);

impl VirtualBlock {
    /// Creates a block of `size` units, which may not be 0.
    pub fn new(size: u64, algorithm: Algorithm) -> Result<Self> {
        let messages = Messages::standard_error();
        let inner = inner::VirtualBlock::new(size, algorithm.to_inner(), messages, Host::SYSTEM);
        Ok(Self { inner: inner.map_err(Error)?, id: unique_number() })
    }

    #[inline(always)]
    fn inner(&mut self) -> &mut inner::VirtualBlock {
        // SAFETY: `self` owns the block.
        unsafe { &mut *self.inner.as_raw() }
    }

    /// Takes `size` units at a multiple of `alignment`, which is a power of two.
    #[inline]
    pub fn allocate(&mut self, size: u64, alignment: u64) -> Result<VirtualAllocation> {
        self.allocate_with(size, alignment, AllocationFlags::empty())
    }

    /// [`VirtualBlock::allocate`] with `MIN_MEMORY`, `MIN_OFFSET` or `UPPER_ADDRESS`. Other flags
    /// make no difference.
    #[inline]
    pub fn allocate_with(
        &mut self,
        size: u64,
        alignment: u64,
        flags: AllocationFlags,
    ) -> Result<VirtualAllocation> {
        let inner = self.inner().allocate(size, alignment, flags.to_inner()).map_err(Error)?;
        Ok(VirtualAllocation { inner, block_id: self.id, offset: inner.offset(), size })
    }

    /// Frees a range. It refuses one that came from another block, or from before a
    /// [`clear`](VirtualBlock::clear).
    #[inline]
    pub fn free(&mut self, allocation: VirtualAllocation) -> Result {
        if allocation.block_id != self.id {
            return Err(Error(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the allocation came from another block, or the block has been cleared since"
            )));
        }
        // SAFETY: the id shows that it is a live allocation of this block.
        unsafe { self.inner().free(allocation.inner) }.map_err(Error)
    }

    /// Frees all ranges at once.
    pub fn clear(&mut self) {
        self.id = unique_number();
        self.inner().clear();
    }

    /// Lengthens the block to `size` units. Its ranges stay where they are.
    pub fn grow(&mut self, size: u64) -> Result {
        self.inner().grow(size).map_err(Error)
    }

    /// Whether no range is taken.
    pub fn is_empty(&self) -> bool {
        self.inner.is_empty()
    }

    /// Its size, and how much of it is taken.
    pub fn statistics(&self) -> Statistics {
        Statistics::of(self.inner.counts())
    }

    /// How it is divided. The block remembers what it finds out, hence `&mut self`.
    pub fn detailed_statistics(&mut self) -> DetailedStatistics {
        DetailedStatistics::of(&self.inner().statistics())
    }

    /// A dump of every range, as JSON that `vma-tool` can show.
    pub fn dump(&mut self) -> Result<String> {
        Ok(text_of(&self.inner().json(true).map_err(Error)?))
    }
}

impl Drop for VirtualBlock {
    fn drop(&mut self) {
        // Ranges that are left hold nothing, so they are no leak to report.
        self.inner().clear();
        // SAFETY: `self` owns the block, and no other has its id.
        unsafe { inner::VirtualBlock::destroy(self.inner, "VirtualBlock::drop") }
    }
}

impl VirtualAllocation {
    /// Where it starts in its block.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How many units it has.
    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The units that it has.
    #[inline]
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.size
    }
}
