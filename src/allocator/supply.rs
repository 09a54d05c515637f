//! Gets blocks from the driver. No lock is held across that call.

#![forbid(unsafe_code)]

use super::allocation::{Allocation, Claim, Record};
use super::block::Block;
use super::budget::Ceiling;
use super::pool::{Occasion, Room, Ticket};
use super::{Allocator, Pool};
use crate::device::Order;
use crate::host::{Backoff, Box, Error, Ptr, Result, failure};
use crate::placement::Node;

use ash::vk;

/// When memory is short, blocks shrink down to this, so that small requests still share them.
const SMALLEST_BLOCK: u64 = 64 << 10;
/// How often a request starts again because other threads' memory came or went. The limit keeps a
/// hopeless one from being held up for as long as they go on.
const MAX_RETRIES: u32 = 16;

/// Whose empty blocks are given up for a new one that is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sacrifice {
    AnyPool,
    /// The new block is to be a spare, so trading one of its own pool's for it would gain nothing.
    OtherPools,
}

impl Pool {
    /// The error for a request that found no room in a pool that cannot grow for it.
    #[inline]
    pub(super) fn full(&self, size: u64) -> Error {
        let (largest, heap) = (self.largest_block(), self.heap_index());
        if size <= largest {
            return self.at_block_limit(size);
        }
        failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "{size} bytes exceed the pool's block size, {largest}, in heap {heap}",
            size,
            largest,
            heap
        )
    }

    #[inline]
    pub(super) fn at_block_limit(&self, size: u64) -> Error {
        failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "the pool has no room for {size} bytes in its {bytes} of heap {heap}, \
             and its maxBlockCount is {limit}",
            size,
            bytes = self.shared_totals().1,
            heap = self.heap_index(),
            limit = self.max_blocks
        )
    }

    /// The error for a request that found no room, and did not let the pool grow.
    #[cold]
    pub(super) fn no_gap(&self, size: u64) -> Error {
        failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "the pool has no room for {size} bytes in its {bytes} of heap {heap}, \
             and NEVER_ALLOCATE forbids more",
            size,
            bytes = self.shared_totals().1,
            heap = self.heap_index()
        )
    }

    /// A memory object of `size` bytes, made as the pool's blocks are.
    pub(super) fn order(&self, size: u64, ceiling: u64) -> Order {
        Order {
            memory_type: self.memory_type,
            size,
            shared: true,
            owner: None,
            addressable: true,
            priority: self.priority,
            next: self.next,
            ceiling,
        }
    }
}

impl Allocator {
    /// Does not let `attempt` fail while memory that might change the outcome is on its way in or out.
    pub(super) fn patiently<T>(&self, pool: &Pool, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let mut retries = 0;
        loop {
            let mark = self.device.mark_traffic(pool.memory_type);
            match attempt() {
                Err(error)
                    if is_shortage(&error) && retries < MAX_RETRIES && mark.is_overtaken() =>
                {
                    retries += 1
                }
                result => return result,
            }
        }
    }

    /// Allocates in a shared block. A `ceiling` permits a new one; without one, or if the pool may
    /// not grow, the result is `None` when there is no room.
    pub(super) fn allocate_shared(
        &self,
        pool: Ptr<Pool>,
        claim: &Claim,
        mut ceiling: Option<Ceiling>,
    ) -> Result<Option<Allocation>> {
        let mut backoff = Backoff::default();
        let mut refusal = None;
        loop {
            match pool.find_room(claim, ceiling.is_some()) {
                Room::Found(allocation) => return Ok(Some(allocation)),
                // After an error, the caller waits for blocks that are on their way.
                Room::FullForNow if ceiling.is_some() => return Err(pool.full(claim.request.size)),
                Room::Full | Room::FullForNow => return refusal.map_or(Ok(None), Err),
                Room::Unprepared => pool.prepare()?,
                Room::Pending => backoff.pause(),
                // If this fails, the next round is a last search of every arena.
                Room::Grow(ticket) => {
                    match self.grow(pool, &ticket, claim, ceiling.take().unwrap_or_default()) {
                        Ok(block) => {
                            let allocation = pool.arrive(ticket, block, claim);
                            self.review(pool, None, Occasion::Routine);
                            return Ok(Some(allocation));
                        }
                        Err(error) => {
                            pool.cancel(ticket);
                            refusal = Some(error);
                        }
                    }
                }
            }
        }
    }

    /// Makes the block that `ticket` allows or, if memory is short, a smaller one.
    fn grow(
        &self,
        pool: Ptr<Pool>,
        ticket: &Ticket,
        claim: &Claim,
        ceiling: Ceiling,
    ) -> Result<Ptr<Block>> {
        let mut size = ticket.size;
        let ceiling = self.make_way(pool, size, ceiling);
        let least = if pool.fixed { size } else { claim.footprint().max(SMALLEST_BLOCK).min(size) };
        // The budget may be exceeded, so it does not justify blocks so small that they run out.
        let modest = (size / 8).max(ticket.first_size);
        let heap = pool.heap();
        while size / 2 >= least
            && (size > heap.room_below(ceiling)
                || size / 2 >= modest && size > heap.room_below(heap.budget()))
        {
            size /= 2;
        }
        loop {
            match self.new_shared_block(pool, size, ceiling, ticket.head, Sacrifice::AnyPool) {
                // A refusal can take the driver long, so after three halvings the steps grow.
                Err(error) if is_shortage(&error) && size > least => {
                    size = least.max(size / if size > ticket.size / 8 { 2 } else { 16 });
                }
                Err(error) if is_shortage(&error) => {
                    return Err(error.with_code(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
                }
                result => return result,
            }
        }
    }

    pub(super) fn new_shared_block(
        &self,
        pool: Ptr<Pool>,
        size: u64,
        ceiling: u64,
        head: Ptr<Node<Record>>,
        sacrifice: Sacrifice,
    ) -> Result<Ptr<Block>> {
        let block = self.new_block(pool, &pool.order(size, ceiling), head, sacrifice)?;
        head.open_span(size);
        head.data.block.set(Some(block));
        Ok(block)
    }

    /// Allocates a block that holds only the allocation. `order`'s ceiling is yet to be filled in.
    pub(super) fn allocate_dedicated(
        &self,
        pool: Ptr<Pool>,
        claim: &Claim,
        order: Order,
        ceiling: Ceiling,
    ) -> Result<Allocation> {
        let (arena, node) = pool.take_node()?;
        let order = Order { ceiling: self.make_way(pool, order.size, ceiling), ..order };
        pool.heap().traffic.begin();
        let block = self.new_block(pool, &order, node, Sacrifice::AnyPool);
        pool.heap().traffic.abandon();
        let mut state = arena.state.lock();
        let block = block.inspect_err(|_| state.recycle(node))?;
        Ok(state.add_dedicated(arena, block, claim))
    }

    fn new_block(
        &self,
        pool: Ptr<Pool>,
        order: &Order,
        head: Ptr<Node<Record>>,
        sacrifice: Sacrifice,
    ) -> Result<Ptr<Block>> {
        let place = self.host.empty_box()?;
        let allocate = || self.device.allocate(order, self.handle());
        let memory = allocate().or_else(|error| {
            let heap = pool.heap_index();
            let may_give = |other| sacrifice == Sacrifice::AnyPool || other != pool;
            let released = match (error.code, sacrifice) {
                // Any heap's blocks count towards the limit on objects.
                (vk::Result::ERROR_TOO_MANY_OBJECTS, _) => self.trim_where(may_give),
                (_, Sacrifice::AnyPool) => self.trim_heap(heap),
                _ => self.trim_where(|other| may_give(other) && other.heap_index() == heap),
            };
            if released.blocks > 0 { allocate() } else { Err(error) }
        });
        let memory = memory.map_err(|error| match error.code {
            vk::Result::ERROR_INVALID_EXTERNAL_HANDLE => error,
            _ if pool.is_custom() => error,
            _ => error.with_code(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
        })?;
        let id = if order.shared { pool.count_block(order.size) } else { 0 };
        let sharing = self.device.sharing(order);
        Ok(Ptr::leak(Box::write(place, Block::new(memory, head, !order.shared, id, sharing))))
    }

    /// Refuses `size` more bytes if the heap has no room for them, and no empty block to give up.
    pub(super) fn check_room(&self, pool: Ptr<Pool>, size: u64, ceiling: Ceiling) -> Result {
        if !pool.trims().is_futile() {
            return Ok(());
        }
        self.refresh_budgets();
        self.device.check_room(pool.memory_type, size, ceiling.in_bytes(pool.heap()))
    }

    /// Releases the heap's empty blocks if `size` more bytes would not fit beside them. Returns
    /// the ceiling in bytes.
    fn make_way(&self, pool: Ptr<Pool>, size: u64, ceiling: Ceiling) -> u64 {
        self.refresh_budgets();
        let heap = pool.heap();
        let ceiling = ceiling.in_bytes(heap);
        if size > heap.room_below(ceiling.min(heap.budget())) {
            self.trim_heap(pool.heap_index());
        }
        ceiling
    }
}

/// Whether another size, pool or moment might fare better.
pub(super) fn is_shortage(error: &Error) -> bool {
    error.code != vk::Result::ERROR_OUT_OF_HOST_MEMORY
}
