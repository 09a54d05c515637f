//! A virtual block: the placement code on its own, for ranges of anything.
//!
//! It has one span, in which allocations gather at the start as those of a pool gather in its
//! oldest blocks. So after its contents have shrunk, its end drains and can take a large request.

use core::cell::Cell;
use core::ffi::c_void;

use super::statistics::{Counts, Statistics};
use super::{AllocationFlags as Flags, Call, checked_alignment};
use vma_host::{Box, Host, Messages, Ptr, Result, Severity, Storage, failure, misuse, refusal};
use vma_placement::{
    Algorithm, Alignment, Effort, Fit, Linear, NewNodes, Node, Request, Span, Strategy, Survey,
    VacantNodes,
};

/// A `VmaVirtualAllocation`. The data is the user's.
pub type VirtualAllocation = Ptr<Node<UserData>>;
type UserData = Cell<*mut c_void>;

/// One thread uses it at a time, so it has no lock.
#[repr(C)]
pub struct VirtualBlock {
    vacant: VacantNodes<UserData>,
    allocations: usize,
    pub(super) span: Ptr<Span<UserData>>,
    /// `None` unless it has the linear algorithm.
    linear: Option<Linear<UserData>>,
    storage: Storage,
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
        let storage = Storage::new(host);
        let parts = NewNodes::new(0, &storage)
            .and_then(|new_nodes| Ok((new_nodes, Span::new(size, host)?)));
        // SAFETY: on failure, what pointed into the storage has been dropped.
        let (new_nodes, span) = parts.inspect_err(|_| unsafe { storage.release() })?;
        let linear = (algorithm == Algorithm::Linear).then(|| Linear::new(Some(span)));
        let block = Self {
            vacant: VacantNodes::new(new_nodes),
            allocations: 0,
            span,
            linear,
            storage,
            messages,
        };
        Ok(Ptr::leak(Box::write(place, block)))
    }

    /// Reports the allocations that are left, and releases everything.
    ///
    /// # Safety
    /// Neither the block nor its allocations may be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        if !this.is_empty() {
            let (count, used) = (this.allocations, this.span.used());
            this.messages.copy().send(
                Severity::Leak,
                format_args!(
                    "{call}: the block still has {count} allocations, {used} units in all"
                ),
            );
        }
        for left in this.span.head.ranges() {
            let (size, offset, data) = (left.size(), left.offset(), left.data.get());
            this.messages.copy().send(
                Severity::Leak,
                format_args!("{call}: leaked {size} units at offset {offset}, user data {data:p}"),
            );
        }
        // SAFETY: the caller gives up the block and its allocations, and so all that points here.
        unsafe {
            Span::destroy(this.span);
            this.storage.release();
            this.reclaim(this.host());
        }
    }

    pub fn host(&self) -> Host {
        self.storage.host()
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
            && let request = Request::plain(size, alignment, Strategy::Good)
            && let Some(fit) = self.find_quickly(&request)
            && let Some(allocation) = self.occupy(fit, &request)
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
        if request.strategy == Strategy::Upper && self.linear.is_none() {
            return Err(refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "UPPER_ADDRESS needs the linear algorithm"
            ));
        }
        if !self.vacant.holds(1) {
            self.vacant.add(NewNodes::new(self.allocations, &self.storage)?);
        }
        self.find(&request).and_then(|fit| self.occupy(fit, &request)).ok_or_else(|| {
            failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "no free range holds {size} units aligned to {alignment}; \
                 {unused} of {whole} units are free",
                size,
                alignment,
                unused = self.span.size() - self.span.used(),
                whole = self.span.size()
            )
        })
    }

    /// Gaps that start from here on are used only if no other fits. In steady use the gaps add up
    /// to far less than half of what is used, so this matters only after the contents have shrunk.
    #[inline(always)]
    fn preferred_end(&self) -> u64 {
        self.span.used().saturating_add(self.span.used() / 2 + 1)
    }

    #[inline(always)]
    fn find_quickly(&self, request: &Request) -> Option<Fit<UserData>> {
        match &self.linear {
            Some(linear) => linear.find(request),
            None => {
                self.span.find_quickly(request).filter(|it| it.owner.end() < self.preferred_end())
            }
        }
    }

    fn find(&self, request: &Request) -> Option<Fit<UserData>> {
        let anywhere = || self.span.find(request, Effort::Exhaustive);
        match &self.linear {
            Some(linear) => linear.find(request),
            None if request.strategy == Strategy::Lowest => anywhere(),
            None => self.span.find_below(request, self.preferred_end()).or_else(anywhere),
        }
    }

    #[inline(always)]
    fn occupy(&mut self, fit: Fit<UserData>, request: &Request) -> Option<VirtualAllocation> {
        let node = self.vacant.take()?;
        match &mut self.linear {
            Some(linear) => linear.occupy(fit, request, node),
            None => Span::occupy(fit, request, node),
        }
        self.allocations += 1;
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

    /// # Safety
    /// The allocation must be one of this block's. Another block's would be linked into this one,
    /// which may outlive its memory.
    #[inline(always)]
    pub unsafe fn free(&mut self, allocation: VirtualAllocation) -> Result {
        Self::check(allocation)?;
        self.allocations -= 1;
        match &mut self.linear {
            Some(linear) => linear.release(&self.span, allocation),
            None => drop(self.span.release(allocation)),
        }
        self.vacant.put(allocation);
        Ok(())
    }

    pub fn grow(&mut self, size: u64) -> Result {
        if size < self.span.size() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a block of {old} units cannot shrink to {size}",
                old = self.span.size(),
                size
            ));
        }
        self.span.lengthen(size, self.linear.is_some())
    }

    pub fn clear(&mut self) {
        self.span.clear(&mut self.vacant);
        self.linear = self.linear.take().map(|_| Linear::new(Some(self.span)));
        self.allocations = 0;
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
            block_bytes: self.span.size(),
            allocation_bytes: self.span.used(),
        }
    }

    pub fn statistics(&mut self) -> Statistics {
        let mut survey = Survey::default();
        self.span.add_to(&mut survey, self.linear.is_some());
        Statistics { counts: self.counts(), survey }
    }
}
