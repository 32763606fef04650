//! The event log: JSON Lines to events, and back.

mod decimal;
mod lines;
mod object;
mod parse;
mod print;
mod resources;
mod values;

use std::io::Read;

use self::lines::Lines;
use self::object::Object;
use self::parse::Line;
use crate::events::{Event, EventError, LogError, LogOptions, Replay, Step};

impl<'a> Event<'a> {
    /// Reads one line of a log, as an event prints it. A time that is a number counts milliseconds.
    ///
    /// # Errors
    ///
    /// If the line is no event. Only [`Replay::apply`] checks the bounds of its fields.
    pub fn parse(line: &'a str) -> Result<Self, EventError> {
        let mut fields = Object::default();
        fields.read(line).map_err(EventError::malformed)?;
        let (options, warnings) = (&LogOptions::default(), &mut Vec::new());
        Line { fields: &mut fields, options, warnings }.event().map_err(EventError::malformed)
    }
}

impl Replay {
    /// Applies one line of `log` at each step, holding only that line in memory.
    ///
    /// It goes on after a bad line, and ends after an error in reading. A run of NUL bytes between lines is skipped.
    /// Where a line breaks off and a whole event follows on it, each of the two is a step.
    #[must_use = "nothing is applied until the steps are taken"]
    pub fn read(&mut self, log: impl Read) -> impl Iterator<Item = Result<Step, LogError>> {
        let mut lines = Lines::new(log);
        std::iter::from_fn(move || {
            let outcome = match lines.advance() {
                Ok(false) => return None,
                Ok(true) => match lines.text().and_then(|line| self.apply_line(line)) {
                    Err(_) if lines.split_off(is_event) => {
                        lines.text().and_then(|line| self.apply_line(line))
                    }
                    outcome => outcome,
                },
                Err(error) => Err(EventError::unreadable(&error)),
            };
            Some(match outcome {
                Ok(mut step) => {
                    step.position = lines.position();
                    Ok(step)
                }
                Err(error) => Err(error.at(lines.position())),
            })
        })
    }

    fn apply_line(&mut self, line: &str) -> Result<Step, EventError> {
        let respelled;
        let mut fields = Object::default();
        if let Err(cause) = fields.read(line) {
            respelled = object::with_bare_words_in_lower_case(line);
            fields.read(&respelled).map_err(|_| EventError::malformed(cause))?;
        }
        let mut warnings = Vec::new();
        // An event is large, so it is borrowed from where it was made.
        let mut step =
            match &(Line { fields: &mut fields, options: &self.options, warnings: &mut warnings }).event() {
                Ok(event) => self.apply(event)?,
                Err(cause) => return Err(EventError::malformed(cause.clone())),
            };
        self.warn(&mut step, warnings);
        Ok(step)
    }
}

fn is_event(json: &str) -> bool {
    let mut fields = Object::default();
    fields.read(json).is_ok() && fields.required("op", values::text).is_ok()
}
