//! A virtual block: the placement code on its own, for ranges of anything.

use core::cell::Cell;
use core::ffi::c_void;

use super::statistics::{Counts, Statistics};
use super::{AllocationFlags as Flags, Call, checked_alignment};
use crate::host::{Box, Host, Messages, Ptr, Region, Result, Severity, failure, misuse, refusal};
use crate::placement::{
    Algorithm, Alignment, Batch, Effort, Node, Request, Space, Stock, Strategy,
};

/// A `VmaVirtualAllocation`. The data is the user's.
pub type VirtualAllocation = Ptr<Node<Cell<*mut c_void>>>;

/// One thread uses it at a time, so it has no lock.
#[repr(C)]
pub struct VirtualBlock {
    stock: Stock<Cell<*mut c_void>>,
    allocations: usize,
    pub(super) head: VirtualAllocation,
    used: u64,
    space: Space<Cell<*mut c_void>>,
    pub(super) size: u64,
    region: Region,
    /// A listener may query the block, so send through a [`Messages::copy`], with no borrow of it.
    pub messages: Messages,
}

impl VirtualBlock {
    pub fn new(
        size: u64,
        algorithm: Algorithm,
        messages: Messages,
        host: Host,
    ) -> Result<Ptr<Self>> {
        if size == 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the size is 0"));
        }
        let place = host.empty_box()?;
        let region = Region::new(host);
        let parts = Space::new(algorithm, size, &region)
            .and_then(|space| Ok((space, Batch::new(0, &region)?)));
        // SAFETY: on failure, what pointed into the region has been dropped.
        let (mut space, batch) = parts.inspect_err(|_| unsafe { region.release() })?;
        let mut stock = Stock::new(batch);
        let head = stock.take().expect("a batch is not empty");
        head.open_span(size);
        space.attach(head);
        let block = Self { stock, allocations: 0, used: 0, space, head, size, region, messages };
        Ok(Ptr::leak(Box::write(place, block)))
    }

    /// Reports the allocations that are left, and releases everything.
    ///
    /// # Safety
    /// Neither the block nor its allocations may be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        if !this.is_empty() {
            let (count, used) = (this.allocations, this.used);
            this.messages.copy().send(
                Severity::Leak,
                format_args!(
                    "{call}: the block still has {count} allocations, {used} units in all"
                ),
            );
        }
        for left in this.head.ranges() {
            let (size, offset, data) = (left.size(), left.offset(), left.data.get());
            this.messages.copy().send(
                Severity::Leak,
                format_args!("{call}: leaked {size} units at offset {offset}, user data {data:p}"),
            );
        }
        // SAFETY: passed on to the caller.
        unsafe {
            this.region.release();
            this.reclaim(this.host());
        }
    }

    pub fn host(&self) -> Host {
        self.region.host()
    }

    #[inline(always)]
    pub fn allocate(
        &mut self,
        size: u64,
        alignment: u64,
        flags: Flags,
    ) -> Result<VirtualAllocation> {
        if let Some(alignment) = Alignment::new(alignment)
            && size != 0
            && Flags::MIN_TIME.contains(flags)
            && let Some(allocation) =
                self.place(&Request::plain(size, alignment, Strategy::Good), Effort::Quick)
        {
            return Ok(allocation);
        }
        self.allocate_generally(size, alignment, flags)
    }

    #[inline(never)]
    fn allocate_generally(
        &mut self,
        size: u64,
        alignment: u64,
        flags: Flags,
    ) -> Result<VirtualAllocation> {
        if size == 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the size is 0"));
        }
        let checked = checked_alignment(alignment)?;
        let request = Request::plain(size, checked, flags.strategy());
        if request.strategy == Strategy::Upper && matches!(self.space, Space::Tlsf(_)) {
            return Err(refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "UPPER_ADDRESS needs the linear algorithm"
            ));
        }
        if !self.stock.holds(1) {
            self.stock.add(Batch::new(self.allocations, &self.region)?);
        }
        self.place(&request, Effort::Exhaustive).ok_or_else(|| {
            failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "no gap holds {size} units aligned to {alignment}; {unused} of {whole} are free",
                size,
                alignment,
                unused = self.size - self.used,
                whole = self.size
            )
        })
    }

    #[inline(always)]
    fn place(&mut self, request: &Request, effort: Effort) -> Option<VirtualAllocation> {
        let fit = self.space.find(request, effort)?;
        let node = self.stock.take()?;
        self.space.occupy(fit, request, node);
        self.allocations += 1;
        self.used += request.size;
        Some(node)
    }

    /// Refuses an allocation that has been freed.
    #[inline(always)]
    pub fn check(allocation: VirtualAllocation) -> Result<VirtualAllocation> {
        match allocation.size() {
            0 => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the virtual allocation has already been freed"
            )),
            _ => Ok(allocation),
        }
    }

    #[inline(always)]
    pub fn free(&mut self, allocation: VirtualAllocation) -> Result {
        self.used -= Self::check(allocation)?.size();
        self.allocations -= 1;
        self.space.release(allocation);
        self.stock.put(allocation);
        Ok(())
    }

    pub fn grow(&mut self, size: u64) -> Result {
        if size < self.size {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a block of {old} units cannot shrink to {size}",
                old = self.size,
                size
            ));
        }
        self.space.lengthen(self.head, size, &self.region)?;
        self.size = size;
        Ok(())
    }

    pub fn clear(&mut self) {
        self.space.clear(self.head, self.size, &mut self.stock);
        (self.allocations, self.used) = (0, 0);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.allocations == 0
    }

    #[inline]
    pub fn counts(&self) -> Counts {
        Counts {
            blocks: 1,
            allocations: self.allocations as u32,
            block_bytes: self.size,
            allocation_bytes: self.used,
        }
    }

    pub fn statistics(&mut self) -> Statistics {
        Statistics { counts: self.counts(), survey: self.space.survey([self.head].into_iter()) }
    }
}
