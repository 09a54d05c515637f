//! Uploads into resources that exist.

use core::iter;

use ash::vk;

use super::job::{BufferCopy, Flow, ImageCopy, Job, Work};
use super::region::ImagePlan;
use super::{BufferRegion, ImageRegion, Pixels, Transfers, stream};
use crate::allocator::Call;
use crate::host::sync::Relaxed;
use crate::host::{Result, Vec};

impl Transfers {
    /// `data` is as long as the region.
    #[inline]
    pub fn upload_buffer(&self, call: Call, region: &BufferRegion, data: &[u8]) -> Result {
        let copy = self.plan_buffer(region, Flow::Upload)?;
        debug_assert_eq!(data.len() as u64, region.size);
        if self.write_directly(region, data) {
            return Ok(());
        }
        let limit = self.staging.chunk_size as usize;
        let is_split = data.len() > limit;
        let mut draft = Draft::new(self, call, self.holding(is_split, is_split));
        for (index, piece) in data.chunks(limit).enumerate() {
            let (offset, size) = (copy.offset + (index * limit) as u64, piece.len() as u64);
            draft.stage(
                Work::Buffer(BufferCopy { offset, size, ..copy }),
                size,
                iter::once(piece),
            )?;
        }
        draft.finish(region.size)
    }

    pub fn upload_image(&self, call: Call, region: &ImageRegion, pixels: Pixels) -> Result {
        let plans = iter::once(self.plan_image(region, Flow::Upload)?);
        let on_host = self.is_idle(region.flags) && self.allows_host_copy(region.info);
        self.upload_plans(call, plans, pixels, on_host)
    }

    /// Uploads several levels of an image, whose texels follow each other.
    pub(super) fn upload_plans(
        &self,
        call: Call,
        plans: impl Iterator<Item = ImagePlan> + Clone,
        mut pixels: Pixels,
        try_host_copy: bool,
    ) -> Result {
        let bytes = pixels.check(plans.clone().flat_map(ImagePlan::parts))?;
        if try_host_copy && self.copy_on_host(plans.clone(), pixels) {
            self.counters.host_copied.fetch_add(bytes, Relaxed);
            return Ok(());
        }
        let (limit, granularity) = (self.staging.chunk_size, self.family.granularity);
        // No barrier leads back to this layout, so the call could not be repeated after a piece.
        let is_final = |plan: ImagePlan| plan.visit.before == Some(vk::ImageLayout::PREINITIALIZED);
        let holding = match plans.clone().any(is_final) {
            true => Holding::All,
            false => self.holding(true, plans.clone().nth(1).is_some()),
        };
        let mut draft = Draft::new(self, call, holding);
        for plan in plans {
            let mut left: u64 = plan.parts().map(|part| part.bytes()).sum();
            let mut is_first = true;
            for part in plan.parts() {
                let rows = pixels.take(part)?;
                for piece in part.pieces(limit, granularity) {
                    left -= piece.bytes();
                    let visit = plan.visit.of_piece(is_first, left == 0);
                    let work = Work::Image(ImageCopy { visit, part: piece });
                    draft.stage(work, piece.bytes(), rows.runs(piece))?;
                    is_first = false;
                }
            }
        }
        draft.finish(bytes)
    }

    /// Our own queue takes each piece at once, since the next may need its room.
    #[inline]
    fn holding(&self, may_have_pieces: bool, has_several_receipts: bool) -> Holding {
        match self.queue {
            None if may_have_pieces => Holding::All,
            Some(_) if has_several_receipts && self.receiver.is_some() => Holding::HandOver,
            _ => Holding::Nothing,
        }
    }
}

/// What of an upload is held back until its end, so that a failure leaves none of it behind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holding {
    Nothing,
    /// The barriers that release it. Any thread may record their receipt, and nothing undoes that.
    HandOver,
    All,
}

/// The pieces of one upload.
struct Draft<'a> {
    transfers: &'a Transfers,
    call: Call,
    holding: Holding,
    /// Their claims are pinned, since waiting for the GPU would not free them.
    held_back: Option<Vec<Job>>,
}

impl<'a> Draft<'a> {
    #[inline]
    fn new(transfers: &'a Transfers, call: Call, holding: Holding) -> Self {
        let held_back = (holding != Holding::Nothing).then(|| Vec::new(transfers.allocator.host));
        Self { transfers, call, holding, held_back }
    }

    /// Copies `runs`, which have `size` bytes together, to staging memory for `work`.
    #[inline]
    fn stage<'b>(&mut self, work: Work, size: u64, runs: impl Iterator<Item = &'b [u8]>) -> Result {
        let claim = self.transfers.claim(self.call, Flow::Upload, &work, size)?;
        let mut filled = 0;
        for run in runs {
            assert!((filled + run.len()) as u64 <= size);
            // SAFETY: the claim is mapped, ours alone, and was just seen to have the room.
            unsafe { stream::write(claim.data().add(filled), run) };
            filled += run.len();
        }
        let job = Job::new(work, claim);
        claim
            .update_caches(&self.transfers.allocator, self.call)
            .and_then(|()| self.pass_on(job))
            .inspect_err(|_| claim.release(0))
    }

    #[inline]
    fn pass_on(&mut self, job: Job) -> Result {
        match (&mut self.held_back, self.holding) {
            (Some(jobs), Holding::All) => jobs.push(job).inspect(|()| job.set_pinned(true)),
            (Some(jobs), Holding::HandOver) if job.needs_receipt() => {
                let (copy, hand_over) = job.split_off_hand_over();
                jobs.push(hand_over).and_then(|()| self.transfers.enqueue(&[copy]))
            }
            _ => self.transfers.enqueue(&[job]),
        }
    }

    #[inline]
    fn finish(mut self, bytes: u64) -> Result {
        if let Some(jobs) = self.held_back.take() {
            jobs.iter().for_each(|job| job.set_pinned(false));
            let release = |_: &_| jobs.iter().for_each(|job| job.release(0));
            self.transfers.enqueue(&jobs).inspect_err(release)?;
        }
        self.transfers.counters.staged.fetch_add(bytes, Relaxed);
        Ok(())
    }
}

impl Drop for Draft<'_> {
    #[inline]
    fn drop(&mut self) {
        for job in self.held_back.iter().flat_map(|jobs| jobs.iter()) {
            job.set_pinned(false);
            job.release(0);
        }
    }
}
