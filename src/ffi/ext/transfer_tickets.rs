//! Tickets, which say how far uploads have come.

use super::transfer_context::VmaxTransferContext;
use crate::ffi::boundary::{enter, enter_void, output, put};
use crate::ffi::vulkan::*;
use vma_services::transfers::Progress;

/// Stands for a context's transfers up to some moment. Later tickets are larger, and 0 stands for
/// none. A ticket needs no destruction.
pub type VmaxTicket = u64;

/// How far all transfers of a ticket have come.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxTicketState {
    /// Some have not been submitted or recorded yet.
    VMAX_TICKET_STATE_PENDING = 0,
    /// Commands that follow theirs on the queue see the data.
    VMAX_TICKET_STATE_UNDER_WAY = 1,
    /// The GPU has completed them.
    VMAX_TICKET_STATE_ARRIVED = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_TICKET_STATE_MAX_ENUM = 0x7FFF_FFFF,
}

/// Returns the ticket for all transfers so far. Call it after an upload of any kind, or after many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetTicket(context: VmaxTransferContext) -> VmaxTicket {
    let mut ticket = 0;
    enter_void("vmaxGetTicket", context, |context, _| {
        ticket = context.last_ticket();
        Ok(())
    });
    ticket
}

/// Tells how far a ticket's transfers have come. It neither waits nor submits. A context without a
/// queue goes by what its timeline last saw.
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

/// Waits until a ticket's transfers have arrived, and returns `VK_TIMEOUT` after `timeout`
/// nanoseconds.
///
/// A context with a queue submits them first, and times out at once if one stays pending. Without a
/// queue, they must have been recorded in a step that has been ended.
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
