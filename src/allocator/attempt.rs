//! The general path from a request to allocations.
//!
//! It checks the request, and makes an attempt with each memory type in turn: first in shared blocks
//! and then in dedicated memory, or the other way round.

#![forbid(unsafe_code)]

use ash::vk;

use super::allocate::{claim, must_be_dedicated};
use super::allocation::{Allocation, Claim, Marks};
use super::budget::Ceiling;
use super::supply::is_shortage;
use super::{
    AllocationFlags as Flags, Allocator, Call, Options, Pool, Switches, checked_alignment,
};
use crate::device::{Dedication, Needs, Order};
use crate::host::{Error, Ptr, Result, misuse, refusal, warning};
use crate::placement::{Algorithm, Alignment};

/// A request that has been checked, and a pool to try it in.
struct Attempt<'a> {
    pool: Ptr<Pool>,
    needs: &'a Needs,
    options: &'a Options,
    flags: Flags,
    claim: Claim,
    route: Route,
}

/// Why an attempt came to nothing.
struct Setback {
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
    pub fn allocate_pages(
        &self,
        call: Call,
        needs: &Needs,
        options: &Options,
        pages: &mut [Option<Allocation>],
    ) -> Result {
        let alignment = self.check(call, needs, options)?;
        if let Some(pool) = options.pool {
            let attempt = self.plan(pool, needs, options, alignment)?;
            return self.fill(call, &attempt, pages).map_err(|setback| setback.error);
        }

        let types = &self.device.memory_types;
        let mut wish = options.wish(needs);
        let mut memory_type = types.choose(&wish)?;
        let mut first_error = None;
        loop {
            let attempt = self.plan(self.default_pool(memory_type)?, needs, options, alignment)?;
            let error = match self.fill(call, &attempt, pages) {
                Ok(()) => return Ok(()),
                Err(Setback { error, is_final: true }) => return Err(error),
                // What was in the way of the best type is what the user needs to hear.
                Err(Setback { error, .. }) => *first_error.get_or_insert(error),
            };
            wish.allowed &= !(1 << memory_type | types.on_tile);
            if attempt.flags.contains(Flags::NO_HEAP_FALLBACK) {
                wish.allowed &= types.in_heap(types.heap(memory_type));
            }
            let exhausted = |_| error.with_code(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
            memory_type = types.choose(&wish).map_err(exhausted)?;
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
                "minAlignment {min_alignment} is no power of two; \
                 a program built with VMA 3.3's header needs the library's abi-3-3 build",
                min_alignment
            )
        })?;

        let bits = flags.bits();
        self.messages.check_flags(call, bits, Flags::all().bits());
        let doubt = if !flags.host_access().is_consistent() {
            warning!(
                "flags {bits:#x} need just one of HOST_ACCESS_SEQUENTIAL_WRITE and _RANDOM",
                bits
            )
        } else if flags.contains(Flags::MAPPED) && !options.announces_host_access() {
            warning!("flags {bits:#x} have MAPPED, for which AUTO needs a HOST_ACCESS flag", bits)
        } else {
            return Ok(required.max(wanted));
        };
        self.messages.report(call, &doubt);
        Ok(required.max(wanted))
    }

    /// Decides how `pool` is to serve the request, unless it cannot.
    #[inline(always)]
    fn plan<'a>(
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
                "the pool's memory type {memory_type} is not among the resource's, {memory_type_bits:#x}",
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
        // Dedicated memory is never retained, and staging buffers come and go.
        let share = if needs.purpose.is_staging() && !pool.is_custom() { 1 } else { 2 };
        let route = if must_be_dedicated(needs, options) {
            if !may_dedicate {
                return Err(misuse!(
                    ERROR_FEATURE_NOT_PRESENT,
                    "dedicated memory is called for, which NEVER_ALLOCATE or the pool's blockSize forbids"
                ));
            }
            Route::DedicatedOnly
        } else if !may_dedicate || upper {
            Route::SharedOnly
        } else if self.settings.switches.contains(Switches::ALWAYS_DEDICATED) {
            Route::DedicatedOnly
        } else if flags.contains(Flags::NO_DEDICATED_FALLBACK) {
            Route::SharedOnly
        } else if (needs.dedication == Dedication::Preferred || size > pool.largest_block() / share)
            && !self.device.is_crowded()
        {
            Route::DedicatedFirst
        } else {
            Route::SharedFirst
        };

        let mut claim = claim(&pool, needs, options, alignment, flags.strategy());
        self.add_debug_aids(&pool, &mut claim);
        Ok(Attempt { pool, needs, options, flags, claim, route })
    }

    /// Makes all of `pages` or none.
    fn fill(
        &self,
        call: Call,
        attempt: &Attempt,
        pages: &mut [Option<Allocation>],
    ) -> Result<(), Setback> {
        let placed = self.place_all(attempt, pages);
        // The user's chain may have imported a file descriptor, which that has used up.
        let irrevocable = placed.is_ok() && !attempt.options.next.is_empty();
        let Err(error) = placed.and_then(|()| self.finish_all(attempt, pages)) else {
            return Ok(());
        };
        pages.iter_mut().rev().filter_map(Option::take).for_each(|page| self.free(call, page));
        Err(Setback { error, is_final: irrevocable || !is_shortage(&error) })
    }

    fn place_all(&self, attempt: &Attempt, mut pages: &mut [Option<Allocation>]) -> Result {
        let Attempt { pool, claim, route, .. } = attempt;
        loop {
            let placed = match route {
                Route::SharedOnly | Route::SharedFirst => {
                    pool.in_own_arena(|arena| arena.place_run(claim, pages))
                }
                Route::DedicatedFirst | Route::DedicatedOnly => None,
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
        let &Attempt { pool, flags, claim, .. } = attempt;
        let size = claim.request.size;
        let place = |ceiling| self.patiently(&pool, || self.follow_route(attempt, ceiling));
        let ceiling =
            if flags.contains(Flags::WITHIN_BUDGET) { Ceiling::BUDGET } else { Ceiling::NONE };
        if flags.contains(Flags::NEVER_ALLOCATE) {
            return place(None)?.ok_or_else(|| pool.no_gap(size));
        }
        let placed = self.with_evictions(pool, size, ceiling, |ceiling| place(Some(ceiling)))?;
        placed.ok_or_else(|| pool.full(claim.footprint()))
    }

    fn follow_route(
        &self,
        attempt: &Attempt,
        ceiling: Option<Ceiling>,
    ) -> Result<Option<Allocation>> {
        let &Attempt { pool, ref claim, route, .. } = attempt;
        // In a heap that is plainly full, only a gap will do.
        if matches!(route, Route::SharedFirst | Route::DedicatedFirst)
            && let Some(ceiling) = ceiling
            && let Err(error) = self.check_room(pool, attempt.needs.requirements.size, ceiling)
        {
            return self.allocate_shared(pool, claim, None)?.ok_or(error).map(Some);
        }
        let shared = || self.allocate_shared(pool, claim, ceiling);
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

    fn place_dedicated(&self, attempt: &Attempt, ceiling: Ceiling) -> Result<Allocation> {
        let &Attempt { pool, needs, options, flags, mut claim, .. } = attempt;
        claim.marks |= Marks::ELABORATE;
        let aliased = flags.contains(Flags::CAN_ALIAS) && needs.dedication != Dedication::Required;
        let owner = needs.owner.filter(|_| !aliased);
        let order = Order {
            shared: false,
            owner,
            addressable: owner.is_none() || needs.purpose.may_need_address(),
            priority: if pool.is_custom() { pool.priority } else { options.priority },
            next: if options.next.is_empty() { pool.next } else { options.next },
            ..pool.order(needs.requirements.size, 0)
        };
        self.allocate_dedicated(pool, &claim, order, ceiling)
    }

    /// Maps, names and fills new allocations, as far as that was asked for.
    fn finish_all(&self, attempt: &Attempt, pages: &[Option<Allocation>]) -> Result {
        let named = attempt.flags.contains(Flags::NAMED);
        if !named && !attempt.claim.marks.intersects(Marks::PERSISTENT | Marks::ELABORATE) {
            return Ok(());
        }
        pages.iter().flatten().try_for_each(|&page| {
            self.finish(page)?;
            if named { self.set_name(page, attempt.options.name) } else { Ok(()) }
        })
    }

    /// Makes true what the marks of a new allocation say.
    pub(super) fn finish(&self, allocation: Allocation) -> Result {
        if allocation.has(Marks::PERSISTENT) {
            self.hold_mapping(allocation)?;
        }
        self.apply_debug_aids(allocation)
    }
}
