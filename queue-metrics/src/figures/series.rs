//! One queue's history: a fixed number of steps for each span, which later ones overwrite.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Limit, Moment};

/// How far a chart looks back.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Span {
    Hour,
    #[default]
    Day,
    Week,
    Month,
}

impl Span {
    pub(crate) const ALL: [Self; 4] = [Self::Hour, Self::Day, Self::Week, Self::Month];

    pub(crate) fn step(self) -> Duration {
        Duration::from_secs(60 * [1, 15, 120, 360][self as usize])
    }

    /// The shortest that looks back so far, or else the longest.
    pub(crate) fn reaching(age: Duration) -> Self {
        Self::ALL.into_iter().find(|span| age <= span.step() * span.steps() as u32).unwrap_or(Self::Month)
    }

    /// With the one that is under way.
    fn steps(self) -> usize {
        STEPS[self as usize]
    }

    /// Each step of the span that ends with `date`.
    fn steps_to(self, date: Moment) -> impl DoubleEndedIterator<Item = Range<Moment>> {
        (0..self.steps() as u32).rev().map(move |back| date.minus(self.step() * back).stretch(self.step()))
    }

    /// The number of the step that begins at `start`, and its place in a series.
    fn place(self, start: Moment) -> (u32, usize) {
        let number = start.millis().div_euclid(self.step().as_millis() as i64);
        let before: usize = STEPS[..self as usize].iter().sum();
        (number as u32, before + number.rem_euclid(self.steps() as i64) as usize)
    }
}

const STEPS: [usize; 4] = [61, 97, 85, 125];
const PLACES: usize = STEPS[0] + STEPS[1] + STEPS[2] + STEPS[3];

/// The amounts of one resource type, in its finest unit. A guarantee or limit that does not exist is infinite.
/// Before a queue first used the type, its limit was not sampled and is not a number.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Levels {
    pub(crate) allocated: f32,
    pub(crate) pending: f32,
    pub(crate) guaranteed: f32,
    pub(crate) limit: f32,
}

impl Levels {
    const IDLE: Self = Self { allocated: 0.0, pending: 0.0, guaranteed: f32::INFINITY, limit: f32::NAN };

    /// Moves each mean towards `next`, which has lasted for this `part` of the time.
    fn blend(&mut self, next: Self, part: f32) {
        let mean = |old: f32, new: f32| {
            if part < 1.0 && old.is_finite() && new.is_finite() { old + (new - old) * part } else { new }
        };
        *self = Self {
            allocated: mean(self.allocated, next.allocated),
            pending: mean(self.pending, next.pending),
            guaranteed: mean(self.guaranteed, next.guaranteed),
            limit: mean(self.limit, next.limit),
        };
    }
}

/// A queue as it stood for some time.
pub(crate) struct Sample {
    pub(crate) types: Vec<(Box<str>, Levels)>,
    /// For the types that it has used only before.
    pub(crate) limit: Limit,
    /// The date of its oldest request.
    pub(crate) waits_since: Option<Moment>,
}

impl Sample {
    fn levels(&self, kind: &str) -> Levels {
        let limit = || self.limit.get_exact_name(kind).map_or(f32::INFINITY, |most| most as f32);
        let found = self.types.iter().find(|(own, _)| **own == *kind);
        found.map_or_else(|| Levels { limit: limit(), ..Levels::IDLE }, |(_, levels)| *levels)
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Step {
    number: u32,
    /// How much of it the samples have covered.
    known_millis: u32,
    longest_wait_seconds: f32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Series {
    steps: Vec<Step>,
    types: Vec<(Box<str>, Vec<Levels>)>,
    pub(crate) known_to: Moment,
}

/// One span of a series.
pub(crate) struct Chart {
    pub(crate) span: Span,
    pub(crate) types: Vec<Box<str>>,
    /// By their starts. `None` where nothing is known.
    pub(crate) points: Vec<(Moment, Option<Point>)>,
}

pub(crate) struct Point {
    /// The means of each of the chart's types.
    pub(crate) levels: Vec<Levels>,
    pub(crate) longest_wait: Duration,
}

impl Series {
    pub(crate) fn new() -> Self {
        Self { steps: vec![Step::default(); PLACES], types: Vec::new(), known_to: Moment::default() }
    }

    /// About what a series with so many types takes.
    pub(crate) fn bytes_with(types: usize) -> usize {
        256 + PLACES * (size_of::<Step>() + types * size_of::<Levels>())
    }

    pub(crate) fn bytes(&self) -> usize {
        Self::bytes_with(self.types.len())
    }

    /// What it would take after this sample.
    pub(crate) fn bytes_after(&self, sample: &Sample) -> usize {
        Self::bytes_with(self.types.len() + sample.types.iter().filter(|(kind, _)| !self.has(kind)).count())
    }

    fn has(&self, kind: &str) -> bool {
        self.types.iter().any(|(own, _)| **own == *kind)
    }

    /// For a time that is later than all so far.
    pub(crate) fn add(&mut self, sample: &Sample, time: &Range<Moment>) {
        for (kind, _) in &sample.types {
            if !self.has(kind) {
                self.types.push((kind.clone(), vec![Levels::IDLE; PLACES]));
            }
        }
        let last = time.end.minus(Duration::from_millis(1));
        for span in Span::ALL {
            for times in span.steps_to(last).rev().take_while(|times| times.end > time.start) {
                let ((number, place), end) = (span.place(times.start), times.end.min(time.end));
                let (step, millis) =
                    (&mut self.steps[place], end.millis_since(times.start.max(time.start)) as u32);
                if step.number != number {
                    *step = Step { number, ..Step::default() };
                }
                step.known_millis = step.known_millis.saturating_add(millis);
                let wait = sample.waits_since.map_or(0, |since| end.since(since).as_secs());
                step.longest_wait_seconds = step.longest_wait_seconds.max(wait as f32);
                for (kind, levels) in &mut self.types {
                    let next = sample.levels(kind);
                    levels[place].blend(next, millis as f32 / step.known_millis as f32);
                }
            }
        }
        self.known_to = time.end;
    }

    /// The span that ends `now`.
    pub(crate) fn chart(&self, span: Span, now: Moment) -> Chart {
        let point = |start| {
            let (number, place) = span.place(start);
            let step =
                Some(self.steps[place]).filter(|step| step.number == number && step.known_millis > 0)?;
            let levels = self.types.iter().map(|(_, levels)| levels[place]).collect();
            Some(Point { levels, longest_wait: Duration::from_secs(step.longest_wait_seconds as u64) })
        };
        Chart {
            span,
            types: self.types.iter().map(|(kind, _)| kind.clone()).collect(),
            points: span.steps_to(now).map(|times| (times.start, point(times.start))).collect(),
        }
    }
}
