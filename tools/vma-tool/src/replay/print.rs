//! The result of a replay, as a table or as JSON.

use std::time::Duration;

use serde_json::{Map, Value, json};
use vma_trace::figures::Figures;

use super::Report;
use crate::text;

/// One figure, of which less is better.
struct Row {
    label: &'static str,
    key: &'static str,
    read: fn(&Figures) -> Amount,
}

#[derive(Clone, Copy)]
enum Amount {
    Bytes(u64),
    Count(u64),
    Time(Duration),
    /// Bytes that the allocator has no say in.
    Given(u64),
}

const ROWS: &[Row] = {
    use Amount::*;
    const fn row(label: &'static str, key: &'static str, read: fn(&Figures) -> Amount) -> Row {
        Row { label, key, read }
    }
    &[
        row("Held at the peak", "peakHeld", |it| Bytes(it.held.peak())),
        row("Live at the peak", "peakLive", |it| Given(it.live.peak())),
        row("Waste at the peak", "peakWaste", |it| Bytes(it.peak_waste())),
        row("Held on average", "meanHeld", |it| Bytes(it.held.mean())),
        row("Live on average", "meanLive", |it| Given(it.live.mean())),
        row("Waste on average", "meanWaste", |it| Bytes(it.mean_waste())),
        row("Most memory objects", "peakMemoryObjects", |it| Count(it.memory_objects.peak())),
        row("vkAllocateMemory calls", "driverAllocations", |it| Count(it.driver_allocations)),
        row("vkFreeMemory calls", "driverFrees", |it| Count(it.driver_frees)),
        row("Failures", "failures", |it| Count(it.failures)),
        row("Time in calls", "timeInCalls", |it| Time(it.time.in_all)),
        row("Time in the slowest frame", "slowestFrame", |it| Time(it.time.slowest_frame)),
    ]
};

impl Amount {
    fn text(self) -> String {
        match self {
            Self::Bytes(bytes) | Self::Given(bytes) => text::bytes(bytes),
            Self::Count(count) => text::count(count),
            Self::Time(time) => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        }
    }

    fn json(self) -> Value {
        match self {
            Self::Bytes(number) | Self::Given(number) | Self::Count(number) => number.into(),
            Self::Time(time) => time.as_secs_f64().into(),
        }
    }

    fn cost(self) -> Option<f64> {
        match self {
            Self::Bytes(number) | Self::Count(number) => Some(number as f64),
            Self::Time(time) => Some(time.as_secs_f64()),
            Self::Given(_) => None,
        }
    }

    fn excess_over(self, smaller: Self) -> Option<Self> {
        match (self, smaller) {
            (Self::Bytes(more), Self::Bytes(less)) => more.checked_sub(less).map(Self::Bytes),
            (Self::Count(more), Self::Count(less)) => more.checked_sub(less).map(Self::Count),
            (Self::Time(more), Self::Time(less)) => more.checked_sub(less).map(Self::Time),
            _ => None,
        }
    }
}

impl Report {
    /// The recorded times are the simulated driver's, and say nothing beside a real GPU's.
    fn recorded(&self, row: &Row) -> Option<Amount> {
        let amount = (row.read)(&self.survey.recorded);
        (self.gpu.is_none() || !matches!(amount, Amount::Time(_))).then_some(amount)
    }
}

pub fn table(report: &Report) -> String {
    let Report { survey, library, gpu, replayed } = report;
    let rows = ROWS.iter().map(|row| {
        let (before, after) = (report.recorded(row), (row.read)(&replayed.figures));
        let before_text = before.map_or_else(|| "-".to_owned(), Amount::text);
        let change = before.and_then(|before| describe(before, after)).unwrap_or_default();
        vec![row.label.to_owned(), before_text, after.text(), change]
    });
    let table = text::table(&[""], &["As recorded", &text::printable(library), "Change"], rows);

    let mut notes = vec![match gpu {
        Some(gpu) => {
            format!("Replayed on {gpu}, which may require other sizes than were recorded.")
        }
        None => format!(
            "Replayed on a simulation of {}. Memory calls are charged at an NVIDIA H100's prices.",
            survey.device.name
        ),
    }];
    if survey.aliases > 0 {
        let aliases = text::counted(survey.aliases, "resource");
        notes.push(format!("Left out as bound at the offset of a live one: {aliases}."));
    }
    if replayed.substitutes > 0 {
        let images = text::counted(replayed.substitutes, "image");
        notes.push(format!("Buffers stood in for {images} that this GPU cannot create."));
    }
    if replayed.figures.failures > 0 {
        notes.push("Some requests failed, so the replay had less to hold.".to_owned());
    }
    let notes: Vec<_> = notes.iter().map(|note| text::printable(note)).collect();
    format!(
        "{} and {} in {:.1} s\n\n{table}\n\n{}",
        text::counted(survey.resources, "resource"),
        text::counted(survey.frames(), "frame"),
        survey.duration.as_secs_f64(),
        notes.join("\n")
    )
}

/// A percentage, or else the difference where a figure has more than doubled. That mostly happens
/// from almost nothing, and a percentage would then make a few bytes look grave.
fn describe(before: Amount, after: Amount) -> Option<String> {
    let (old, new) = (before.cost()?, after.cost()?);
    let change = new / old - 1.0;
    Some(if old == new || change.abs() < 0.005 {
        "same".to_owned()
    } else if change > 1.0 {
        format!("worse by {}", after.excess_over(before)?.text())
    } else {
        format!("{} {}", text::percent(change.abs()), if change < 0.0 { "less" } else { "worse" })
    })
}

pub fn json(report: &Report) -> String {
    let Report { survey, library, gpu, replayed } = report;
    let column = |read: &dyn Fn(&Row) -> Option<Amount>| -> Map<String, Value> {
        ROWS.iter().map(|row| (row.key.to_owned(), read(row).map(Amount::json).into())).collect()
    };
    let object = json!({
        "library": library,
        "gpu": gpu,
        "duration": survey.duration.as_secs_f64(),
        "cutShort": survey.is_cut_short,
        "frames": survey.frames(),
        "resources": survey.resources,
        "aliases": survey.aliases,
        "substitutes": replayed.substitutes,
        "recorded": column(&|row| report.recorded(row)),
        "replayed": column(&|row| Some((row.read)(&replayed.figures))),
    });
    format!("{object:#}")
}
