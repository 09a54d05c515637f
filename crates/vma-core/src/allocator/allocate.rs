//! The fast path from a request to an allocation.
//!
//! It serves the usual request in the thread's own arena, and gives up on anything else. The
//! general path, in [`attempt`](super::attempt), then starts afresh.

use ash::vk;

use super::allocation::{Allocation, AllocationSpec, Marks};
use super::{AllocationFlags as Flags, Allocator, Call, Options, Pool, ToOptions};
use crate::device::{Dedication, MemoryUsage, Needs};
use vma_host::Result;
use vma_host::sync::Relaxed;
use vma_placement::{Alignment, Effort, Request, Strategy};

/// The flags that make no difference to a request that finds a gap, or that the fast path handles.
const QUICK_FLAGS: Flags =
    Flags::all().difference(Flags::DEDICATED.union(Flags::NAMED).union(Flags::STRATEGIES));

impl Allocator {
    /// # Safety
    /// That of [`Allocator::allocate_pages`].
    #[inline(always)]
    pub unsafe fn allocate(
        &self,
        call: Call,
        needs: &Needs,
        options: impl ToOptions,
    ) -> Result<Allocation> {
        match self.allocate_quickly(needs, &options.to_options()) {
            Some(allocation) => {
                self.expire_without_frames();
                Ok(allocation)
            }
            // SAFETY: the caller vouches for the pool and the resource.
            None => unsafe { self.allocate_one(call, *needs, options) },
        }
    }

    #[inline(always)]
    fn allocate_quickly(&self, needs: &Needs, options: &Options) -> Option<Allocation> {
        let vk::MemoryRequirements { size, alignment, memory_type_bits } = needs.requirements;
        if !QUICK_FLAGS.contains(options.flags)
            || options.pinned
            || must_be_dedicated(needs, options)
        {
            return None;
        }
        let pool = match options.pool {
            Some(pool) => Some(pool).filter(|pool| memory_type_bits >> pool.memory_type & 1 == 1),
            None => {
                let memory_type = self.device.memory_types.recall(&options.criteria(needs))?;
                self.default_pools[memory_type as usize].get()
            }
        }?;
        // Zero wraps round, and is too large as well.
        if size.wrapping_sub(1) >= pool.quick_limit.load(Relaxed)
            || needs.dedication != Dedication::Unwanted
        {
            return None;
        }
        let alignment = Alignment::new(alignment)?.max(Alignment::new(options.min_alignment)?);
        let mapped = options.flags.contains(Flags::MAPPED);
        if mapped && !options.announces_host_access() {
            return None;
        }

        let spec = spec_for(&pool, needs, options, alignment, Strategy::Good);
        let allocation = pool.try_own_arena(
            #[inline(always)]
            |arena| arena.place(&spec, Effort::Quick),
        )?;
        // SAFETY: nobody else has seen the allocation.
        if mapped { unsafe { self.map_new_allocation(allocation) } } else { Some(allocation) }
    }

    /// # Safety
    /// That of [`Allocator::allocate_pages`].
    #[cold]
    #[inline(never)]
    unsafe fn allocate_one(
        &self,
        call: Call,
        needs: Needs,
        options: impl ToOptions,
    ) -> Result<Allocation> {
        let mut allocation = [None];
        // SAFETY: the caller vouches for the pool and the resource.
        unsafe { self.allocate_pages(call, &needs, &options.to_options(), &mut allocation) }?;
        Ok(allocation[0].expect("success fills every page"))
    }

    /// Which memory type a request would try first.
    #[inline(always)]
    pub fn find_memory_type(&self, needs: &Needs, options: &Options) -> Result<u32> {
        self.device.memory_types.choose(&options.criteria(needs))
    }
}

#[inline(always)]
pub(super) fn must_be_dedicated(needs: &Needs, options: &Options) -> bool {
    options.flags.contains(Flags::DEDICATED)
        || options.usage == MemoryUsage::LAZILY_ALLOCATED
        || needs.dedication == Dedication::Required
}

#[inline(always)]
pub(super) fn spec_for(
    pool: &Pool,
    needs: &Needs,
    options: &Options,
    alignment: Alignment,
    strategy: Strategy,
) -> AllocationSpec {
    let request = Request {
        size: needs.requirements.size,
        alignment: alignment.max(pool.alignment),
        kind: needs.purpose.kind,
        granularity: pool.granularity,
        margin: 0,
        strategy,
    };
    let mut marks = pool.marks;
    if !options.flags.contains(Flags::MAPPED) {
        marks -= Marks::PERSISTENT;
    }
    marks.set(Marks::MAPPABLE, options.announces_host_access());
    marks.set(Marks::PINNED, options.pinned);
    AllocationSpec {
        request,
        user_data: options.user_data,
        usage: needs.purpose.usage as u32,
        marks,
    }
}
