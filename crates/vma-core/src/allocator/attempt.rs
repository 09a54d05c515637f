//! The general path from a request to allocations.
//!
//! This file is the whole of its control flow, from the top down:
//!
//! 1. `allocate_pages` checks the request, and makes an attempt with each memory type in turn.
//! 2. `place_all` looks for a gap in the thread's own arena.
//! 3. `place_elsewhere` repeats the next step while services, other threads or the user make room.
//! 4. `follow_route` tries shared blocks and dedicated memory, in the attempt's order.
//! 5. `place_shared` asks the [pool](super::pool) for room, and fetches the block that it wants.

use core::mem;

use ash::vk;

use super::allocate::{must_be_dedicated, spec_for};
use super::allocation::{Allocation, AllocationSpec, Marks};
use super::pool::Room;
use super::supply::is_shortage;
use super::watcher::Ceiling;
use super::{
    AllocationFlags as Flags, Allocator, Call, INTERNAL, Options, Pool, Switches, checked_alignment,
};
use crate::device::{Dedication, MemoryInfo, MemoryUsage, Needs};
use vma_host::{Error, Ptr, Result, misuse, refusal, warning};
use vma_placement::{Algorithm, Alignment, Kind, Strategy};

/// A request that has been checked, and a pool to try it in.
struct Attempt<'a> {
    pool: Ptr<Pool>,
    needs: &'a Needs,
    options: &'a Options,
    flags: Flags,
    spec: AllocationSpec,
    route: Route,
}

/// Why an attempt came to nothing.
struct AttemptError {
    error: Error,
    /// No other memory type may be tried.
    is_final: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    SharedOnly,
    SharedFirst,
    DedicatedFirst,
    DedicatedOnly,
}

impl Allocator {
    /// Fills all of `pages` from one memory type, or none of them.
    ///
    /// # Safety
    /// A pool in `options` must be this allocator's. If `needs` has an owner, that must be a live
    /// resource of this device, with just those requirements. `pages` must hold no allocation yet.
    pub unsafe fn allocate_pages(
        &self,
        call: Call,
        needs: &Needs,
        options: &Options,
        pages: &mut [Option<Allocation>],
    ) -> Result {
        let alignment = self.check(call, needs, options)?;
        let result = self.try_memory_types(needs, options, alignment, pages);
        self.take_back_expired();
        self.expire_without_frames();
        result
    }

    /// Allocates what would be nice to have, in the best memory type alone, and only if its heap's
    /// usage stays below `share` of the budget. Nobody is asked to make room. The memory is for any
    /// resource with these `needs`, whoever their owner is.
    pub fn allocate_below(
        &self,
        needs: &Needs,
        usage: MemoryUsage,
        share: f32,
    ) -> Result<Option<Allocation>> {
        let (needs, options) =
            (&Needs { owner: None, ..*needs }, &Options { usage, ..Options::default() });
        let alignment = self.check(INTERNAL, needs, options)?;
        let pool = self.default_pool(self.find_memory_type(needs, options)?)?;
        let mut attempt = self.prepare_attempt(pool, needs, options, alignment)?;
        // With the oldest block first, small resources cut up the gaps that large ones need. The
        // benchmark `residency` then found no room with a tenth of video memory free.
        attempt.spec.request.strategy = Strategy::Tightest;
        let placed = match self.follow_route(&attempt, Some(Ceiling::at(share))) {
            Err(error) if is_shortage(&error) => None,
            placed => placed?,
        };
        self.finish_all(&attempt, &[placed]).inspect_err(|_| {
            // SAFETY: nobody else has seen it.
            unsafe { self.free_pages(INTERNAL, &[placed]) }
        })?;
        Ok(placed)
    }

    fn try_memory_types(
        &self,
        needs: &Needs,
        options: &Options,
        alignment: Alignment,
        pages: &mut [Option<Allocation>],
    ) -> Result {
        if let Some(pool) = options.pool {
            let attempt = self.prepare_attempt(pool, needs, options, alignment)?;
            return self.make_all(&attempt, pages).map_err(|failed| failed.error);
        }

        let types = &self.device.memory_types;
        let mut criteria = options.criteria(needs);
        let mut memory_type = types.choose(&criteria)?;
        let mut first_error = None;
        loop {
            let attempt =
                self.prepare_attempt(self.default_pool(memory_type)?, needs, options, alignment)?;
            let error = match self.make_all(&attempt, pages) {
                Ok(()) => return Ok(()),
                Err(AttemptError { error, is_final: true }) => return Err(error),
                // What was in the way of the best type is what the user needs to hear.
                Err(AttemptError { error, .. }) => *first_error.get_or_insert(error),
            };
            criteria.allowed &= !(1 << memory_type | types.on_tile);
            if attempt.flags.contains(Flags::NO_HEAP_FALLBACK) {
                criteria.allowed &= types.in_heap(types.heap(memory_type));
            }
            let exhausted = |_| error.with_code(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
            memory_type = types.choose(&criteria).map_err(exhausted)?;
        }
    }

    /// Refuses a request that no pool could serve, and returns its alignment.
    fn check(&self, call: Call, needs: &Needs, options: &Options) -> Result<Alignment> {
        let vk::MemoryRequirements { size, alignment, .. } = needs.requirements;
        let &Options { flags, min_alignment, .. } = options;
        if size == 0 {
            return Err(refusal!(ERROR_INITIALIZATION_FAILED, "the size is 0"));
        }
        let required = checked_alignment(alignment)?;
        let wanted = Alignment::new(min_alignment).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "minAlignment {min_alignment} is not a power of two; \
                 a program built with VMA 3.3's header needs the library's abi-3-3 build",
                min_alignment
            )
        })?;

        let bits = flags.bits();
        self.messages.check_flags(call, bits, Flags::all().bits());
        let warning = if !flags.host_access().is_consistent() {
            warning!(
                "flags {bits:#x} are inconsistent: set at most one of HOST_ACCESS_SEQUENTIAL_WRITE \
                 and HOST_ACCESS_RANDOM, and ALLOW_TRANSFER_INSTEAD only beside one of them",
                bits
            )
        } else if flags.contains(Flags::MAPPED) && !options.announces_host_access() {
            warning!(
                "flags {bits:#x} have MAPPED but no HOST_ACCESS flag, \
                 so an AUTO usage may choose memory that cannot be mapped",
                bits
            )
        } else {
            return Ok(required.max(wanted));
        };
        self.messages.report(call, &warning);
        Ok(required.max(wanted))
    }

    /// Decides how `pool` is to serve the request, unless it cannot.
    #[inline(always)]
    fn prepare_attempt<'a>(
        &self,
        pool: Ptr<Pool>,
        needs: &'a Needs,
        options: &'a Options,
        alignment: Alignment,
    ) -> Result<Attempt<'a>> {
        let vk::MemoryRequirements { size, memory_type_bits, .. } = needs.requirements;
        let flags = options.flags | pool.fallback_flags();
        // Callers who name a pool often leave the bits of a bare request unset.
        if needs.owner.is_some() && memory_type_bits >> pool.memory_type & 1 == 0 {
            return Err(refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "the pool's memory type {memory_type} is not in the resource's memoryTypeBits, \
                 {memory_type_bits:#x}",
                memory_type = pool.memory_type,
                memory_type_bits
            ));
        }
        let upper = flags.contains(Flags::UPPER_ADDRESS);
        if upper && (pool.algorithm != Algorithm::Linear || pool.max_blocks != 1) {
            return Err(refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "UPPER_ADDRESS needs a linear pool whose maxBlockCount is 1"
            ));
        }

        let may_dedicate = !pool.fixed && !flags.contains(Flags::NEVER_ALLOCATE);
        // Dedicated memory is never kept as a spare. Staging and readback buffers come and go, and
        // an H100 needs 25 ms for each 64 MiB of them, so no preference of the driver's is worth that.
        let is_short_lived = !pool.is_custom()
            && (needs.purpose.is_staging()
                || needs.purpose.kind == Kind::Buffer && !pool.is_local());
        let wants_own_memory = match is_short_lived {
            true => size > pool.largest_block(),
            false => size > pool.largest_block() / 2 || needs.dedication == Dedication::Preferred,
        };
        let route = if must_be_dedicated(needs, options) {
            if !may_dedicate {
                return Err(misuse!(
                    ERROR_FEATURE_NOT_PRESENT,
                    "the flags, the usage or the driver require dedicated memory, \
                     which NEVER_ALLOCATE or a pool with a blockSize does not allow"
                ));
            }
            Route::DedicatedOnly
        } else if !may_dedicate || upper {
            Route::SharedOnly
        } else if self.settings.switches.contains(Switches::ALWAYS_DEDICATED) {
            Route::DedicatedOnly
        } else if flags.contains(Flags::NO_DEDICATED_FALLBACK) {
            Route::SharedOnly
        } else if wants_own_memory && !self.device.is_crowded() {
            Route::DedicatedFirst
        } else {
            Route::SharedFirst
        };

        let mut spec = spec_for(&pool, needs, options, alignment, flags.strategy());
        self.debug_aids.adjust(pool.memory_type, &mut spec);
        Ok(Attempt { pool, needs, options, flags, spec, route })
    }

    /// Makes all of `pages` or none.
    fn make_all(
        &self,
        attempt: &Attempt,
        pages: &mut [Option<Allocation>],
    ) -> Result<(), AttemptError> {
        let placed = self.place_all(attempt, pages);
        // The user's chain may have imported a file descriptor, which that has used up.
        let irrevocable = placed.is_ok() && !attempt.options.next.is_empty();
        let Err(error) = placed.and_then(|()| self.finish_all(attempt, pages)) else {
            return Ok(());
        };
        for page in pages.iter_mut().rev().filter_map(Option::take) {
            // SAFETY: this attempt made the page, and nobody else has seen it.
            unsafe { self.free(INTERNAL, page) };
        }
        let error = error.for_request(attempt.needs.requirements.size, attempt.pool.memory_type);
        Err(AttemptError { error, is_final: irrevocable || !is_shortage(&error) })
    }

    fn place_all(&self, attempt: &Attempt, mut pages: &mut [Option<Allocation>]) -> Result {
        let Attempt { pool, spec, route, .. } = attempt;
        loop {
            let placed = match route {
                Route::SharedOnly | Route::SharedFirst if !attempt.options.pinned => {
                    pool.in_own_arena(|arena| arena.place_run(spec, pages))
                }
                _ => None,
            };
            let Some((page, rest)) = pages[placed.unwrap_or(0)..].split_first_mut() else {
                return Ok(());
            };
            *page = Some(self.place_elsewhere(attempt)?);
            pages = rest;
            if pages.is_empty() {
                return Ok(());
            }
        }
    }

    /// Allocates what the thread's arena has no gap for, giving the user the chance to make room.
    fn place_elsewhere(&self, attempt: &Attempt) -> Result<Allocation> {
        let &Attempt { pool, flags, spec, .. } = attempt;
        let size = spec.request.size;
        let limit =
            if flags.contains(Flags::WITHIN_BUDGET) { Ceiling::BUDGET } else { Ceiling::NONE };
        let may_allocate = !flags.contains(Flags::NEVER_ALLOCATE);
        let mut evictions = self.evictions(pool, size, limit);
        let mut retries = self.device.retries(pool.memory_type);
        let mut may_ask_services = self.has_holders();
        loop {
            let error = match self.follow_route(attempt, may_allocate.then(|| evictions.ceiling()))
            {
                Ok(Some(allocation)) => return Ok(allocation),
                Ok(None) if pool.is_custom() && mem::take(&mut may_ask_services) => {
                    self.take_back_idle(Some(pool));
                    continue;
                }
                Ok(None) if may_allocate => return Err(pool.full(spec.footprint())),
                Ok(None) => return Err(pool.no_gap(size)),
                Err(error) => error,
            };
            if is_shortage(&error) {
                self.take_back_idle_for(pool, size);
                if retries.is_worth_another() {
                    continue;
                }
            }
            if !evictions.are_worth_another_try(&error) {
                return Err(error);
            }
            retries = self.device.retries(pool.memory_type);
        }
    }

    /// Without a `ceiling`, no memory may be allocated. The result is `None` if only that, or the
    /// pool's own limits, are in the way.
    fn follow_route(
        &self,
        attempt: &Attempt,
        ceiling: Option<Ceiling>,
    ) -> Result<Option<Allocation>> {
        let &Attempt { pool, ref spec, route, .. } = attempt;
        let shared = || self.place_shared(pool, spec, ceiling);
        let dedicated =
            || ceiling.map(|ceiling| self.place_dedicated(attempt, ceiling)).transpose();
        match route {
            Route::SharedOnly => shared(),
            Route::DedicatedOnly => dedicated(),
            Route::SharedFirst => match shared() {
                Err(error) if !is_shortage(&error) => Err(error),
                Err(_) | Ok(None) => dedicated(),
                found => found,
            },
            Route::DedicatedFirst => dedicated().or_else(|error| match shared() {
                Ok(Some(allocation)) => Ok(Some(allocation)),
                _ => Err(error),
            }),
        }
    }

    fn place_shared(
        &self,
        pool: Ptr<Pool>,
        spec: &AllocationSpec,
        mut ceiling: Option<Ceiling>,
    ) -> Result<Option<Allocation>> {
        let (mut refusal, mut arrival) = (None, None);
        loop {
            match pool.find_room(spec, ceiling.is_some(), arrival.take()) {
                Room::Found(allocation) => return Ok(Some(allocation)),
                // After an error, the caller waits for blocks that are on their way.
                Room::FullForNow if ceiling.is_some() => return Err(pool.full(spec.request.size)),
                Room::Full | Room::FullForNow => return refusal.map_or(Ok(None), Err),
                Room::Unprepared => pool.prepare()?,
                Room::Wait(traffic) => pool.heap().traffic.await_change(traffic),
                Room::Grow(pending) => {
                    let block = self.fetch(pool, &pending, spec, ceiling.unwrap_or_default());
                    arrival = Some((pending, block.ok()));
                    // After a refusal, the next round is a last search of every gap.
                    refusal = block.err();
                    ceiling = ceiling.filter(|_| refusal.is_none());
                }
            }
        }
    }

    fn place_dedicated(&self, attempt: &Attempt, ceiling: Ceiling) -> Result<Allocation> {
        let &Attempt { pool, needs, options, flags, mut spec, .. } = attempt;
        spec.marks |= Marks::SLOW_FREE;
        let aliased = flags.contains(Flags::CAN_ALIAS) && needs.dedication != Dedication::Required;
        let owner = needs.owner.filter(|_| !aliased);
        let info = MemoryInfo {
            shared: false,
            owner,
            addressable: owner.is_none() || needs.purpose.may_need_address(),
            priority: if pool.is_custom() { pool.priority } else { options.priority },
            next: if options.next.is_empty() { pool.next } else { options.next },
            ..pool.memory_info(needs.requirements.size, 0)
        };
        self.allocate_dedicated(pool, &spec, info, ceiling)
    }

    /// Maps, names and fills new allocations, as far as that was asked for.
    fn finish_all(&self, attempt: &Attempt, pages: &[Option<Allocation>]) -> Result {
        let named = attempt.flags.contains(Flags::NAMED);
        if !named && !attempt.spec.marks.intersects(Marks::PERSISTENT | Marks::SLOW_FREE) {
            return Ok(());
        }
        pages.iter().flatten().try_for_each(|&page| {
            self.finish(page)?;
            // SAFETY: nobody else has seen the page.
            if named { unsafe { self.set_name(page, attempt.options.name) } } else { Ok(()) }
        })
    }

    /// Makes true what the marks of a new allocation say.
    pub(super) fn finish(&self, allocation: Allocation) -> Result {
        if allocation.has(Marks::PERSISTENT) {
            self.hold_mapping(allocation)?;
        }
        // An allocation with this record may have gone with its pool, and never been freed.
        self.debug_names.forget_resource_of(allocation);
        self.debug_aids.after_allocation(&self.device, allocation)
    }
}
