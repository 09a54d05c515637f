//! Reading buffers and images back.

use std::time::Duration;

use vma_services::transfers::{Flow, OpenTransfer};

use super::{BufferRegion, ImageRegion, Open, Transfers};
use crate::timeline::nanoseconds;
use crate::{Result, debug_by};

/// Data on its way from the GPU into cached host memory. Dropping it does not wait.
///
/// ```
/// # use vma_ash::{Buffer, BufferRegion, Transfers};
/// # unsafe fn example(transfers: &Transfers, results: &Buffer) -> vma_ash::Result {
/// let mut readback = unsafe { transfers.read_buffer(&BufferRegion::new(results, 0..16)) }?;
/// if let Some(bytes) = readback.wait(None)? {
///     println!("{bytes:?}");
/// }
/// # Ok(()) }
/// ```
///
/// The data cannot outlive it:
///
/// ```compile_fail,E0505
/// fn outlive(mut readback: vma_ash::Readback) {
///     let bytes = readback.wait(None);
///     drop(readback);
///     println!("{bytes:?}");
/// }
/// ```
pub struct Readback(Open);

// SAFETY: one thread at a time may use a readback, and every method takes `&mut self`.
unsafe impl Send for Readback {}
// SAFETY: as above.
unsafe impl Sync for Readback {}

debug_by!(Readback);

impl Transfers {
    /// Starts to read a region of a buffer. It never waits.
    ///
    /// # Safety
    /// The region must be as it says. [Keep the buffer alive](Transfers#keeping-resources-alive)
    /// until the copy has arrived, even if you drop the readback before.
    pub unsafe fn read_buffer(&self, region: &BufferRegion) -> Result<Readback> {
        let region = region.to_inner(self)?;
        // SAFETY: the caller vouches for the region.
        let begin = |inner, _| unsafe { OpenTransfer::for_buffer(inner, Flow::Readback, &region) };
        Open::new(self, "read_buffer", begin).map(Readback)
    }

    /// Starts to read a region of one aspect of an image. Its texels arrive without gaps.
    ///
    /// # Safety
    /// That of [`Transfers::read_buffer`].
    pub unsafe fn read_image(&self, region: &ImageRegion) -> Result<Readback> {
        // SAFETY: passed on to the caller.
        let region = unsafe { region.to_inner() };
        // SAFETY: the caller vouches for the region.
        let begin = |inner, _| unsafe { OpenTransfer::for_image(inner, Flow::Readback, &region) };
        Open::new(self, "read_image", begin).map(Readback)
    }
}

impl Readback {
    /// The data, if it has arrived. It never waits.
    ///
    /// A context with a queue submits the copy if it is still pending; one without goes by what its
    /// timeline last saw.
    pub fn poll(&mut self) -> Result<Option<&[u8]>> {
        let has_arrived = self.0.transfers.run("Readback::poll", |_, _| self.0.inner.poll())?;
        Ok(self.data_if(has_arrived))
    }

    /// Waits for the data, and returns `None` if the time ran out first.
    ///
    /// Without a queue, the copy must have been recorded in a step that has been ended.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Option<&[u8]>> {
        let wait = |_, _| self.0.inner.wait(nanoseconds(timeout));
        let has_arrived = self.0.transfers.run("Readback::wait", wait)?;
        Ok(self.data_if(has_arrived))
    }

    fn data_if(&self, has_arrived: bool) -> Option<&[u8]> {
        // SAFETY: once the copy has arrived, nothing writes the bytes until `self` is dropped.
        has_arrived.then(|| unsafe { &*self.0.bytes() })
    }
}
