//! The event log: JSON Lines to events, and back.

mod decimal;
mod lines;
mod object;
mod parse;
mod print;
mod resources;
mod values;

use std::io::Read;
use std::time::Duration;

use self::lines::Lines;
use self::object::Object;
use self::parse::Line;
use crate::events::{
    AppStatus, Cause, ContainerStatus, Event, EventError, KnownSizes, LogError, LogOptions, Op, Position,
    Replay, Step, Verdict, Warning,
};

/// So much text may wait for a long step of the clock to be confirmed. After that the step is believed.
const MAX_HELD_BYTES: usize = 64 << 20;

/// Or so many lines, since a short one takes far more memory than its text.
const MAX_HELD_LINES: usize = 500_000;

/// Once a line has contradicted such a step, so many are looked at. It may only have been late.
const LINES_AFTER_DOUBT: usize = 100;

/// An end may lie so far ahead of the rest of its log, as that of a long job does where jobs are written one by one.
const LONGEST_JOB: Duration = Duration::from_secs(90 * 24 * 3600);

type Outcome = Result<Step, LogError>;

impl<'a> Event<'a> {
    /// Reads one line of a log, as an event prints it.
    ///
    /// # Errors
    ///
    /// If the line is no event. Only [`Replay::apply`] checks the bounds of its fields.
    pub fn parse(line: &'a str) -> Result<Self, EventError> {
        let mut fields = Object::default();
        fields.read(line).map_err(EventError::malformed)?;
        let (options, warnings) = (&LogOptions::default(), &mut Vec::new());
        Line { fields: &mut fields, options, sizes: &mut KnownSizes::default(), unit: options.unit, warnings }
            .event()
            .map_err(EventError::malformed)
    }
}

impl Replay {
    /// Applies one line of `log` at each step, holding little more than that line in memory.
    ///
    /// It goes on after a bad line, and ends after an error in reading. A run of NUL bytes between lines is skipped.
    /// Where a line breaks off and a whole event follows on it, each of the two is a step.
    ///
    /// A line that moves the clock by over a day waits for the next line with a time, a `snapshot` or the end of `log`.
    /// If the lines after it go on from the earlier time, it is applied without its own. But an end or a release then
    /// waits until the log reaches its time or ends.
    #[must_use = "nothing is applied until the steps are taken"]
    pub fn read(&mut self, log: impl Read) -> impl Iterator<Item = Outcome> {
        self.steps(log, Position::default(), true)
    }

    /// As [`read`](Self::read), for a part of a log that begins at `start`, and after which more may come. Unless the
    /// feed is live, its end confirms no step of the clock, so end the whole log with `read`, if need be of nothing.
    #[must_use = "nothing is applied until the steps are taken"]
    pub fn read_part(&mut self, part: impl Read, start: Position) -> impl Iterator<Item = Outcome> {
        self.steps(part, start, self.clock.is_live())
    }

    fn steps(&mut self, log: impl Read, start: Position, is_last: bool) -> impl Iterator<Item = Outcome> {
        let mut lines = Lines::new(log, start);
        std::iter::from_fn(move || {
            loop {
                if let Some(outcome) = self.release_line() {
                    return Some(outcome);
                }
                match lines.advance() {
                    Ok(true) => {}
                    Ok(false) if is_last && self.held.step.is_some() => {
                        self.decide();
                        continue;
                    }
                    Ok(false) if is_last && self.held.bring_back(None) => continue,
                    Ok(false) => return None,
                    Err(error) => {
                        self.note_gap();
                        return Some(Err(EventError::unreadable(&error).at(lines.position())));
                    }
                }
                if lines.take_hole() {
                    self.note_gap();
                }
                if self.held.lines.is_empty() {
                    match self.take_line(lines.text(), None) {
                        Some(Err(_)) if lines.split_off(is_event) => {}
                        Some(outcome) => return Some(placed(outcome, lines.position())),
                        None => {}
                    }
                } else if !lines.text().is_ok_and(is_event) {
                    lines.split_off(is_event);
                }
                self.held.bytes += lines.text().map_or(0, str::len);
                self.held.lines.push_back((lines.text().map(Box::from), lines.position()));
            }
        })
    }

    /// Applies the first of the held lines, unless that still waits.
    fn release_line(&mut self) -> Option<Outcome> {
        while !self.held.lines.is_empty() {
            self.look_for_confirmation();
            if self.held.step.is_some() {
                return None;
            }
            if self.held.verdict == Some(Verdict::Contradicted) && self.postpone_end() {
                continue;
            }
            let (text, position) = self.held.lines.pop_front()?;
            let (verdict, lines_after) = (self.held.verdict.take(), self.held.lines.len());
            if let Some(outcome) = self.take_line(text.as_deref().map_err(Cause::clone), verdict) {
                self.held.bytes -= text.map_or(0, |text| text.len());
                return Some(placed(outcome, position));
            }
            // Behind the ends that it has brought back.
            self.held.lines.insert(self.held.lines.len() - lines_after, (text, position));
        }
        None
    }

    /// Sets the first held line aside if it is an end, with the ends and apps' details that follow it and have its time.
    fn postpone_end(&mut self) -> bool {
        let mut events = self.held.lines.iter().map(|(text, _)| self.look_at(text.as_deref().ok()?));
        let Some(at) = events.next().flatten().filter(|event| is_end(&event.op)).and_then(|event| event.at)
        else {
            return false;
        };
        if self.clock.highest().is_none_or(|now| at > now + LONGEST_JOB) {
            return false;
        }
        if self.held.bytes > MAX_HELD_BYTES {
            self.held.verdict = Some(Verdict::Confirmed);
            return false;
        }
        let is_of_the_end = |op: &Op<'_>| is_end(op) || matches!(op, Op::SetApp(app) if app.state.is_none());
        let followers =
            events.take_while(|it| it.as_ref().is_some_and(|it| it.at.is_none() && is_of_the_end(&it.op)));
        let count = 1 + followers.count();
        self.held.postponed.entry(at).or_default().extend(self.held.lines.drain(..count));
        self.held.verdict = None;
        true
    }

    fn look_for_confirmation(&mut self) {
        while let Some(step) = self.held.step
            && let Some((text, _)) = self.held.lines.get(self.held.seen)
        {
            let event = text.as_deref().ok().and_then(|text| self.look_at(text));
            let is_snapshot = matches!(event, Some(Event { op: Op::Snapshot { .. }, .. }));
            let confirms = event.and_then(|event| self.clock.confirms(step, event.at?));
            let verdict = confirms.map(|it| if it { Verdict::Confirmed } else { Verdict::Contradicted });
            let held = &mut self.held;
            let is_undisputed = confirms == Some(true) && held.verdict.is_none();
            (held.verdict, held.seen) = (verdict.or(held.verdict), held.seen + 1);
            let has_seen_enough = verdict.is_some() && held.seen > LINES_AFTER_DOUBT;
            let is_full = held.bytes > MAX_HELD_BYTES || held.lines.len() > MAX_HELD_LINES;
            if is_undisputed || has_seen_enough || is_snapshot || is_full {
                self.decide();
            }
        }
    }

    /// The last line that has spoken for or against the step counts.
    fn decide(&mut self) {
        (self.held.step, self.held.verdict) = (None, self.held.verdict.or(Some(Verdict::Confirmed)));
    }

    fn look_at<'a>(&self, line: &'a str) -> Option<Event<'a>> {
        let (mut fields, options) = (Object::default(), &self.options);
        fields.read(line).ok()?;
        Line {
            fields: &mut fields,
            options,
            sizes: &mut KnownSizes::default(),
            unit: options.unit,
            warnings: &mut Vec::new(),
        }
        .event()
        .ok()
    }

    /// `None` if the line is to wait. `verdict` is what came of that, if it has waited.
    fn take_line(
        &mut self,
        line: Result<&str, Cause>,
        verdict: Option<Verdict>,
    ) -> Option<Result<Step, EventError>> {
        let outcome = line.and_then(|line| {
            let respelled;
            let mut fields = Object::default();
            if let Err(cause) = fields.read(line) {
                respelled = object::with_bare_words_in_lower_case(line);
                fields.read(&respelled).map_err(|_| cause)?;
            }
            let mut warnings = Vec::new();
            let mut line = Line {
                fields: &mut fields,
                options: &self.options,
                sizes: &mut self.sizes,
                unit: self.options.unit,
                warnings: &mut warnings,
            };
            // An event is large, so it is borrowed from where it was made.
            let (event, unit) = (&mut line.event(), line.unit);
            let event = event.as_mut().map_err(std::mem::take)?;
            let outcome = self.take_event(event, warnings, verdict);
            if !matches!(outcome, Some(Err(_))) {
                self.options.unit = unit;
            }
            Ok(outcome)
        });
        outcome.unwrap_or_else(|cause| {
            self.note_gap();
            Some(Err(EventError::malformed(cause)))
        })
    }

    fn take_event(
        &mut self,
        event: &mut Event<'_>,
        mut warnings: Vec<Warning>,
        verdict: Option<Verdict>,
    ) -> Option<Result<Step, EventError>> {
        let may_wait = verdict.is_none() && !matches!(event.op, Op::Snapshot { .. });
        if let Some(at) = event.at.filter(|&at| may_wait && self.clock.is_unconfirmed(at)) {
            (self.held.step, self.held.seen) = (Some(at), 1);
            return None;
        }
        let is_wrong = event.at.take_if(|_| verdict == Some(Verdict::Contradicted)).is_some();
        if event.at.is_some() && self.held.bring_back(event.at) {
            return None;
        }
        warnings.extend((verdict == Some(Verdict::Due)).then_some(Warning::EndPostponed));
        warnings.extend(is_wrong.then_some(Warning::TimeUnconfirmed));
        Some(self.apply(event).map(|mut step| {
            step.has_wrong_time |= is_wrong;
            self.warn(&mut step, warnings);
            step
        }))
    }
}

fn placed(outcome: Result<Step, EventError>, position: Position) -> Outcome {
    let mut step = outcome.map_err(|error| error.at(position))?;
    step.position = position;
    Ok(step)
}

fn is_end(op: &Op<'_>) -> bool {
    match op {
        Op::SetApp(app) => matches!(app.state, Some(AppStatus::Ended(_))),
        Op::SetContainer(container) => container.state.is_some_and(ContainerStatus::is_end),
        _ => matches!(op, Op::ReleaseResources(_) | Op::FinishAppAttempt { .. } | Op::FinishApp { .. }),
    }
}

fn is_event(json: &str) -> bool {
    let mut fields = Object::default();
    fields.read(json).is_ok() && fields.required("op", values::text).is_ok()
}
