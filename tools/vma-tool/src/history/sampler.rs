//! Chooses a bounded number of samples from a trace whose length is not known beforehand.
//!
//! Time is cut into spans of equal length. Each span keeps its best sample for each [`Interest`], so
//! no peak is lost however brief it is. When there are too many spans, neighbours are joined.

use std::rc::Rc;

use super::Sample;

/// Why a span keeps a sample. Each comes with a score, of which the first highest wins.
#[derive(Clone, Copy)]
pub enum Interest {
    /// The state that lasts until the next span's first event.
    Last,
    Failure,
    SlowFrame,
    /// The peak of a heap, by its index.
    Held(usize),
    Live(usize),
}

impl Interest {
    fn slot(self) -> usize {
        match self {
            Self::Last => 0,
            Self::Failure => 1,
            Self::SlowFrame => 2,
            Self::Held(heap) => 3 + 2 * heap,
            Self::Live(heap) => 4 + 2 * heap,
        }
    }
}

/// About as many as a wide chart has pixels.
const MOST_SPANS: u64 = 2048;

#[derive(Default)]
pub struct Sampler {
    /// A span is `1 << shift` microseconds long.
    shift: u32,
    /// Those that have a sample, in order.
    spans: Vec<Span>,
}

struct Span {
    index: u64,
    /// A score and a sample in the slot of each interest.
    best: Vec<Option<(u64, Rc<Sample>)>>,
}

impl Span {
    fn wants(&self, slot: usize, score: u64) -> bool {
        self.best.get(slot).and_then(Option::as_ref).is_none_or(|(best, _)| score > *best)
    }

    fn offer(&mut self, slot: usize, score: u64, sample: &Rc<Sample>) {
        if self.wants(slot, score) {
            self.best.resize(self.best.len().max(slot + 1), None);
            self.best[slot] = Some((score, Rc::clone(sample)));
        }
    }
}

impl Sampler {
    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    pub fn is_one_span(&self, earlier: u64, later: u64) -> bool {
        earlier >> self.shift == later >> self.shift
    }

    /// Whether a sample would be kept. It saves making one that would not.
    pub fn wants(&self, time: u64, interest: Interest, score: u64) -> bool {
        let current = self.spans.last().filter(|span| span.index == time >> self.shift);
        current.is_none_or(|span| span.wants(interest.slot(), score))
    }

    /// Samples must be offered in the order of time.
    pub fn offer(&mut self, interest: Interest, score: u64, sample: &Rc<Sample>) {
        while sample.time >> self.shift >= MOST_SPANS {
            self.double_spans();
        }
        self.span(sample.time >> self.shift).offer(interest.slot(), score, sample);
    }

    /// Joins each pair of neighbouring spans.
    pub fn double_spans(&mut self) {
        self.shift += 1;
        for Span { index, best } in std::mem::take(&mut self.spans) {
            let joined = self.span(index / 2);
            for (slot, best) in best.iter().enumerate() {
                if let Some((score, sample)) = best {
                    joined.offer(slot, *score, sample);
                }
            }
        }
    }

    /// Every sample that is kept, some of them twice, in no order.
    pub fn samples(&self) -> impl Iterator<Item = &Rc<Sample>> {
        self.spans.iter().flat_map(|span| span.best.iter().flatten()).map(|(_, sample)| sample)
    }

    /// The last span, or a new one after it.
    fn span(&mut self, index: u64) -> &mut Span {
        if self.spans.last().is_none_or(|span| span.index != index) {
            self.spans.push(Span { index, best: Vec::new() });
        }
        self.spans.last_mut().expect("there is one now")
    }
}
