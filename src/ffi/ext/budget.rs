//! Budgets: a call when a heap fills up, so that you can evict instead of failing.

use core::ffi::c_void;
use core::mem;

use super::structure::VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO;
use crate::ffi::boundary::{enter, required, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{BudgetEvent, Pressure, Watcher};

/// How urgent it is to free memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxBudgetPressure {
    /// Usage, with the request, passes the threshold.
    VMAX_BUDGET_PRESSURE_NEAR = 0,
    /// It passes the budget as well.
    VMAX_BUDGET_PRESSURE_OVER = 1,
    /// The request has been refused, by the driver, a heap limit or its `WITHIN_BUDGET` flag.
    /// Unless you free memory, it tries another memory type or fails.
    VMAX_BUDGET_PRESSURE_EXHAUSTED = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_BUDGET_PRESSURE_MAX_ENUM = 0x7FFF_FFFF,
}

/// The state of a heap that is under pressure.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBudgetEvent {
    /// How urgent it is.
    pub pressure: VmaxBudgetPressure,
    /// The heap.
    pub heapIndex: u32,
    /// As in `VmaBudget`.
    pub usage: VkDeviceSize,
    /// As in `VmaBudget`.
    pub budget: VkDeviceSize,
    /// The new memory that a request needs, or 0 if `vmaSetCurrentFrameIndex` is calling.
    pub requestedBytes: VkDeviceSize,
    /// By how much usage and the request pass the threshold. When exhausted, at least the request.
    pub bytesToFree: VkDeviceSize,
}

/// Frees memory of the event's heap if it likes, and returns whether it did. If so, the request is
/// tried again, and it is called again if that was not enough.
///
/// It runs inside the call that needs memory, on that thread, and so on several threads at once.
/// No lock is held: it may free, wait and allocate. What it allocates does not call it again.
pub type PFN_vmaxBudgetFunction = Option<
    unsafe extern "system" fn(
        allocator: VmaAllocator,
        pEvent: *const VmaxBudgetEvent,
        pUserData: *mut c_void,
    ) -> VkBool32,
>;

/// Describes a budget callback.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBudgetCallbackInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The share of a heap's budget above which you want to be called, up to 1. 0 stands for 0.9.
    pub threshold: f32,
    /// Required.
    pub pfnCallback: PFN_vmaxBudgetFunction,
    /// Passed to it.
    pub pUserData: *mut c_void,
}

unsafe fn notify(watcher: &Watcher, allocator: *mut c_void, event: &BudgetEvent) -> bool {
    use VmaxBudgetPressure::*;
    let event = VmaxBudgetEvent {
        pressure: match event.pressure {
            Pressure::Near => VMAX_BUDGET_PRESSURE_NEAR,
            Pressure::Over => VMAX_BUDGET_PRESSURE_OVER,
            Pressure::Exhausted => VMAX_BUDGET_PRESSURE_EXHAUSTED,
        },
        heapIndex: event.heap,
        usage: event.usage,
        budget: event.budget,
        requestedBytes: event.requested,
        bytesToFree: event.to_free,
    };
    let callback = mem::transmute::<*const (), PFN_vmaxBudgetFunction>(watcher.callback);
    callback.is_some_and(|callback| callback(allocator.cast(), &event, watcher.user_data) != 0)
}

/// Replaces the allocator's budget callback, or with null removes it.
///
/// It is called when a request needs new device memory that would take a heap past the threshold,
/// when one is refused, and by `vmaSetCurrentFrameIndex` for each heap that is past it. Empty blocks
/// are released first. A request that finds room in a block calls nothing.
///
/// Calls that are under way on other threads may still use the old callback after this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSetBudgetCallback(
    allocator: VmaAllocator,
    pInfo: *const VmaxBudgetCallbackInfo,
) -> VkResult {
    enter("vmaxSetBudgetCallback", allocator, |allocator, _| {
        if pInfo.is_null() {
            return allocator.set_watcher(None);
        }
        let info = tagged!(pInfo, VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO)?;
        allocator.set_watcher(Some(Watcher {
            threshold: info.threshold,
            notify: |watcher, allocator, event| notify(watcher, allocator, event),
            callback: required!(pfnCallback, info.pfnCallback)? as *const (),
            user_data: info.pUserData,
        }))
    })
}
