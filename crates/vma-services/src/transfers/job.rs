//! A job: one copy between our memory and a resource, waiting to be recorded.

#![forbid(unsafe_code)]

use core::ops::Range;

use ash::vk;

use super::Ticket;
use super::chunks::Claim;
use super::host_data::HostData;
use super::mips::Mips;
use super::part::Part;
use crate::image::can_enter;
use crate::resource::Handles;
use crate::timeline::Step;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Upload,
    Readback,
}

#[derive(Clone, Copy)]
pub struct Job {
    pub work: Work,
    pub data: Data,
    /// The ticket of the job before it that has the same target, or 0.
    pub previous: Ticket,
    /// Only a call of the user's can release its claim, so no thread may wait for that memory.
    pub waits_for_user: bool,
    pub slot: Slot,
}

/// Our side of a job's copy.
#[derive(Clone, Copy)]
pub enum Data {
    /// The job is only its barriers, as for an image that the host has written in place.
    None,
    /// Held until the job is dispatched.
    Staged(Claim),
    /// Still in the user's memory. The job cannot be dispatched like this.
    Lent(HostData),
}

/// A job's place in its group.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// Its place among the calls.
    pub ticket: Ticket,
    /// The jobs of one wave run side by side, after those of the wave before.
    pub wave: usize,
    /// It finds its image in the layout for copies, where another job of the wave has put it.
    pub joins_earlier: bool,
    /// It leaves its image in that layout, for another job of the wave.
    pub joins_later: bool,
}

#[derive(Clone, Copy)]
pub enum Work {
    /// The user's own commands fill the claim, or the resource is gone.
    Nothing,
    Buffer(BufferCopy),
    Image(ImageCopy),
}

#[derive(Clone, Copy)]
pub struct BufferCopy {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub size: u64,
    /// Whether the range then passes to the receiving family.
    pub changes_owner: bool,
}

/// The part lies in the claim without gaps.
#[derive(Clone, Copy)]
pub struct ImageCopy {
    pub transitions: Transitions,
    pub part: Part,
}

/// The layouts that an image's subresources go through around a copy.
#[derive(Clone, Copy)]
pub struct Transitions {
    pub image: vk::Image,
    /// Of one mip level.
    pub range: vk::ImageSubresourceRange,
    /// The layout that they come from, unless an earlier piece of the upload has left them ready.
    pub before: Option<vk::ImageLayout>,
    /// What becomes of them, unless they stay ready for a later piece.
    pub after: Option<FinalState>,
}

#[derive(Clone, Copy)]
pub struct FinalState {
    pub layout: vk::ImageLayout,
    /// Whether they pass to the receiving family.
    pub changes_owner: bool,
    /// The smaller levels are made from this one.
    pub mips: Option<Mips>,
}

impl Work {
    /// The size of its copy, without gaps.
    #[inline]
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Buffer(copy) => copy.size,
            Self::Image(copy) => copy.part.bytes(),
        }
    }
}

impl Job {
    #[inline]
    pub fn new(work: Work, data: Data) -> Self {
        Self { work, data, previous: 0, waits_for_user: false, slot: Slot::default() }
    }

    pub fn claim(&self) -> Option<Claim> {
        if let Data::Staged(claim) = self.data { Some(claim) } else { None }
    }

    /// How many bytes the GPU copies for it.
    pub fn bytes(&self) -> u64 {
        if let Data::None = self.data { 0 } else { self.work.bytes() }
    }

    pub fn flow(&self) -> Flow {
        self.claim().map_or(Flow::Upload, |claim| claim.chunk.flow)
    }

    /// The buffer that its claim lies in.
    pub fn chunk(&self) -> Option<vk::Buffer> {
        self.claim().map(|claim| claim.chunk.buffer)
    }

    /// Gives up its claim, from the completion of `step` on.
    pub fn release(&self, step: Step) {
        self.claim().map(|claim| claim.release(step));
    }

    pub fn set_waits_for_user(&mut self, waits: bool) {
        if core::mem::replace(&mut self.waits_for_user, waits) != waits {
            self.claim().inspect(|claim| claim.set_waits_for_user(waits));
        }
    }

    pub fn is_upload(&self) -> bool {
        self.flow() == Flow::Upload && self.target().is_some()
    }

    pub fn target(&self) -> Option<Handles> {
        match &self.work {
            Work::Nothing => None,
            Work::Buffer(copy) => Some(copy.buffer.into()),
            Work::Image(copy) => Some(copy.transitions.image.into()),
        }
    }

    pub fn transitions(&self) -> Option<&Transitions> {
        match &self.work {
            Work::Image(copy) => Some(&copy.transitions),
            _ => None,
        }
    }

    pub fn changes_owner(&self) -> bool {
        match &self.work {
            Work::Nothing => false,
            Work::Buffer(copy) => copy.changes_owner,
            Work::Image(copy) => copy.transitions.after.is_some_and(|after| after.changes_owner),
        }
    }

    /// Whether a receiving family would have something to record for it.
    pub fn needs_receipt(&self) -> bool {
        self.changes_owner()
            || self.transitions().is_some_and(|transitions| transitions.mips().is_some())
    }

    /// Takes away the barrier that follows an image's copy, and returns it as a later job.
    pub fn split_off_final_barrier(&mut self) -> Option<Self> {
        let Work::Image(copy) = &mut self.work else { return None };
        let transitions =
            Transitions { before: None, after: copy.transitions.after.take(), ..copy.transitions };
        Some(Self::new(Work::Image(ImageCopy { transitions, ..*copy }), Data::None))
    }

    /// Covers all that it touches of its target: bytes, or subresources counted level by level.
    pub fn span(&self) -> Range<u64> {
        match &self.work {
            Work::Nothing => 0..0,
            Work::Buffer(copy) => copy.offset..copy.offset + copy.size,
            Work::Image(ImageCopy {
                transitions: transitions @ Transitions { range, .. }, ..
            }) => {
                let first =
                    u64::from(range.base_mip_level) << 32 | u64::from(range.base_array_layer);
                first..transitions.mips().map_or(first + u64::from(range.layer_count), |_| u64::MAX)
            }
        }
    }
}

impl Transitions {
    pub fn mips(&self) -> Option<Mips> {
        self.after?.mips
    }

    /// The share of one piece, when the copy is made in several. Between them the image returns to
    /// its old layout if it can, so that this still holds when a later piece fails.
    pub fn of_piece(self, is_first: bool, is_last: bool) -> Self {
        let between = self.before.filter(|&layout| can_enter(layout));
        let pause = between.map(|layout| FinalState { layout, changes_owner: false, mips: None });
        Self {
            before: if is_first { self.before } else { between },
            after: if is_last { self.after } else { pause },
            ..self
        }
    }
}

impl Flow {
    /// The layout that an image is copied in.
    pub fn layout(self) -> vk::ImageLayout {
        match self {
            Self::Upload => vk::ImageLayout::TRANSFER_DST_OPTIMAL,
            Self::Readback => vk::ImageLayout::TRANSFER_SRC_OPTIMAL,
        }
    }
}
