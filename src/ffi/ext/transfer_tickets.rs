//! Tickets, which tell you when uploaded data can be used.

use super::transfer_context::VmaxTransferContext;
use crate::ffi::boundary::{enter, enter_void, output, put};
use crate::ffi::vulkan::*;
use vma_services::transfers::Progress;

/// A number that stands for all of a context's transfers up to the moment of a `vmaxGetTicket`.
///
/// Later tickets are larger, and 0 stands for no transfers. A ticket is valid only with its own
/// context, on any thread, and need not be destroyed.
pub type VmaxTicket = u64;

/// The progress of the transfers that a ticket stands for.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxTicketState {
    /// At least one of them has not been submitted or recorded yet.
    VMAX_TICKET_STATE_PENDING = 0,
    /// All have been submitted or recorded, so commands that follow them on the same queue see the
    /// data.
    VMAX_TICKET_STATE_UNDER_WAY = 1,
    /// The GPU has completed all of them.
    VMAX_TICKET_STATE_ARRIVED = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_TICKET_STATE_MAX_ENUM = 0x7FFF_FFFF,
}

/// Returns a ticket that stands for all of the context's transfers so far. Call it after one or
/// more uploads of any kind, to learn later when their data can be used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetTicket(context: VmaxTransferContext) -> VmaxTicket {
    let mut ticket = 0;
    enter_void("vmaxGetTicket", context, |context, _| {
        ticket = context.last_ticket();
        Ok(())
    });
    ticket
}

/// Sets `*pState` to the progress of a ticket's transfers. It neither waits nor submits.
///
/// A context without a queue does not check your fences here. It reports
/// `VMAX_TICKET_STATE_ARRIVED` only once a call of its timeline has found the step completed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxPollTicket(
    context: VmaxTransferContext,
    ticket: VmaxTicket,
    pState: *mut VmaxTicketState,
) -> VkResult {
    put(pState, VmaxTicketState::VMAX_TICKET_STATE_PENDING);
    enter("vmaxPollTicket", context, |context, _| {
        output!(pState)?.set(match context.poll_ticket(ticket)? {
            Progress::Pending => VmaxTicketState::VMAX_TICKET_STATE_PENDING,
            Progress::Sent(_) => VmaxTicketState::VMAX_TICKET_STATE_UNDER_WAY,
            Progress::Arrived => VmaxTicketState::VMAX_TICKET_STATE_ARRIVED,
        });
        Ok(())
    })
}

/// Waits until the GPU has completed a ticket's transfers. Returns `VK_TIMEOUT` if it has not after
/// `timeout` nanoseconds; with `UINT64_MAX` there is no time limit.
///
/// A context with a queue first submits the transfers if they are pending. If one has to stay
/// pending, as `vmaxSubmitTransfers` describes, the call returns `VK_TIMEOUT` at once. In a context
/// without a queue, the transfers must have been recorded in a step that has been ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxWaitTicket(
    context: VmaxTransferContext,
    ticket: VmaxTicket,
    timeout: u64,
) -> VkResult {
    enter("vmaxWaitTicket", context, |context, _| {
        let has_arrived = context.wait_for_ticket(ticket, timeout)?;
        Ok(if has_arrived { VkResult::SUCCESS } else { VkResult::TIMEOUT })
    })
}
