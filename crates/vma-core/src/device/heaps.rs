//! How much of each heap we hold, how much we may, and how much we should.

use ash::vk;

use super::traffic::Traffic;
use super::{Device, Features};
use vma_host::sync::{AtomicU32, AtomicU64, Relaxed};
use vma_host::{Obstacle, Result, failure};

#[derive(Default)]
pub struct Heap {
    /// The driver's figure, or the user's limit if that is lower.
    pub size: u64,
    limit: u64,
    /// Our memory objects, including those that the driver is about to make or free.
    blocks: AtomicU32,
    block_bytes: AtomicU64,
    /// The usage that the driver last reported, less `block_bytes` at that time. May be negative.
    other_usage: AtomicU64,
    /// Above zero, and at most `size`.
    budget: AtomicU64,
    pub(crate) traffic: Traffic,
}

impl Heap {
    pub(super) fn new(size: u64, limit: u64) -> Self {
        let heap = Self { size: size.min(limit), limit, ..Self::default() };
        heap.set_figures(0, 0);
        heap
    }

    /// Takes the driver's figures. Zero stands for one that it does not know.
    fn set_figures(&self, usage: u64, budget: u64) {
        let other_usage = if usage == 0 { 0 } else { usage.wrapping_sub(self.block_bytes()) };
        self.other_usage.store(other_usage, Relaxed);
        let estimate = self.size / 10 * 8 + self.size % 10 * 8 / 10;
        let budget = if budget == 0 { estimate } else { budget.min(self.size) };
        self.budget.store(budget.max(1), Relaxed);
    }

    #[inline]
    pub fn blocks(&self) -> u32 {
        self.blocks.load(Relaxed)
    }

    #[inline]
    pub fn block_bytes(&self) -> u64 {
        self.block_bytes.load(Relaxed)
    }

    #[inline]
    pub fn budget(&self) -> u64 {
        self.budget.load(Relaxed)
    }

    /// What the whole process uses of the heap, as far as is known.
    #[inline]
    pub fn usage(&self) -> u64 {
        self.usage_with(self.block_bytes())
    }

    #[inline]
    fn usage_with(&self, block_bytes: u64) -> u64 {
        block_bytes.saturating_add_signed(self.other_usage.load(Relaxed) as i64)
    }

    /// How many more bytes stay within the user's limit, and keep usage within `ceiling`.
    pub fn room_below(&self, ceiling: u64) -> u64 {
        self.limit.saturating_sub(self.block_bytes()).min(ceiling.saturating_sub(self.usage()))
    }

    /// Refuses a memory object that would not fit. `heap` is this one's index.
    pub(super) fn admit(&self, heap: u32, size: u64, ceiling: u64) -> Result {
        let (held, limit) = (self.block_bytes(), self.limit);
        if size > limit.saturating_sub(held) {
            return Err(failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "{size} more bytes would exceed the size limit of heap {heap}: \
                 {held} of {limit} bytes are allocated",
                size,
                heap,
                limit,
                held,
            ));
        }
        if self.usage_with(held + size) > ceiling {
            return Err(failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "{size} more bytes would exceed the budget of heap {heap}: \
                 {usage} of {ceiling} bytes are in use",
                size,
                heap,
                ceiling,
                usage = self.usage_with(held),
            )
            .due_to(Obstacle::Budget));
        }
        Ok(())
    }

    /// Only the holder of the lock of the device's `ObjectCount` calls this.
    pub(super) fn set_held(&self, blocks: u32, bytes: u64) {
        self.blocks.store(blocks, Relaxed);
        self.block_bytes.store(bytes, Relaxed);
    }
}

impl Device {
    #[inline]
    pub fn heaps(&self) -> &[Heap] {
        &self.heaps[..self.memory_types.properties.memory_heap_count as usize]
    }

    #[inline]
    pub fn heap_of(&self, memory_type: u32) -> &Heap {
        &self.heaps[self.memory_types.heap(memory_type) as usize]
    }

    #[inline(always)]
    pub fn reports_budgets(&self) -> bool {
        self.features.contains(Features::MEMORY_BUDGET)
    }

    /// Asks the driver for each heap's usage and budget, if it can tell.
    pub fn fetch_budgets(&self) {
        let query = self.functions.get_memory_properties2.filter(|_| self.reports_budgets());
        let Some(get_memory_properties2) = query else { return };
        let mut figures = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut figures);
        // SAFETY: the program enabled the budget extension.
        unsafe { get_memory_properties2(self.physical, &mut all) };
        for (index, heap) in self.heaps().iter().enumerate() {
            heap.set_figures(figures.heap_usage[index], figures.heap_budget[index]);
        }
    }
}
