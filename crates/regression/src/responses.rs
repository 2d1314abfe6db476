//! A table's responses as each family's likelihood takes them.

use formats::{Cell, Table, Unit};
use models::Observations;

use crate::codes::codes;
use crate::rows::{Kept, numbers};
use crate::{Choice, Encoding, Error, Response};

/// A share is taken to be rounded to two decimals at worst.
const SHARE_ROUNDING: f64 = 0.005 + 1e-9;

fn is_count(number: f64) -> bool {
    (0.0..=1e15).contains(&number) && number.fract() == 0.0
}

impl Encoding {
    /// The response as it is written in the model, such as `log(y)`.
    pub fn response_name(&self) -> &str {
        self.derived
            .response
            .as_ref()
            .map_or(&self.response, |expression| &expression.name)
    }

    /// Each kept row's trials, if the family has them.
    pub(crate) fn read_trials(
        &self,
        table: &Table,
        kept: &Kept,
    ) -> Result<Option<Vec<f64>>, Error> {
        let rule = "trials must be a whole number from 0 to 1e15";
        self.trials
            .as_ref()
            .map(|name| numbers(table, kept, name, rule, is_count))
            .transpose()
    }

    /// Adds the responses and the weights to `observations`, which has any trials already.
    pub(crate) fn observe(
        &self,
        table: &Table,
        kept: &Kept,
        observations: &mut Observations,
    ) -> Result<(), Error> {
        let weights = self.weights.as_ref().map(|name| kept.weights(table, name));
        observations.responses = self.responses(table, kept, observations.trials.as_deref())?;
        observations.weights = weights.transpose()?;
        if let Some(trials) = observations.trials.take() {
            observations.set_trials(trials);
        }
        Ok(())
    }

    /// For a transformed response, ln |d response / d column| in each kept row.
    pub(crate) fn log_jacobians(
        &self,
        table: &Table,
        kept: &Kept,
    ) -> Result<Option<Vec<f64>>, Error> {
        let is_continuous = matches!(
            self.family.response(),
            Response::Number | Response::Positive
        );
        let Some(expression) = self.derived.response.as_ref().filter(|_| is_continuous) else {
            return Ok(None);
        };
        let slopes = expression.slopes(&self.derived.text, table, kept)?;
        // A transform that both rises and falls does not lead back to its column.
        let turns = slopes.iter().any(|own| *own > 0.0) && slopes.iter().any(|own| *own < 0.0);
        let log = |slope: f64| if turns { f64::NAN } else { slope.abs().ln() };
        Ok(Some(slopes.into_iter().map(log).collect()))
    }

    /// The response's numbers. Each must be `allowed`, as `rule` says.
    pub(crate) fn response_numbers(
        &self,
        table: &Table,
        kept: &Kept,
        rule: &str,
        allowed: fn(f64) -> bool,
    ) -> Result<Vec<f64>, Error> {
        let Some(expression) = &self.derived.response else {
            return numbers(table, kept, &self.response, rule, allowed);
        };
        let values = expression.values(&self.derived.text, table, kept)?;
        match values.iter().position(|&value| !allowed(value)) {
            None => Ok(values),
            Some(row) => Err(Error::at(
                table,
                kept.row(row),
                format!("{} is {}, but {rule}", expression.name, values[row]),
            )),
        }
    }

    fn responses(
        &self,
        table: &Table,
        kept: &Kept,
        trials: Option<&[f64]>,
    ) -> Result<Vec<f64>, Error> {
        let column = table.find(&self.response)?;
        match self.family.response() {
            Response::Event | Response::Class | Response::Rank => {
                let codes = codes(table, kept, column, &self.classes, false)?;
                Ok(codes.into_iter().map(f64::from).collect())
            }
            Response::Number => {
                self.response_numbers(table, kept, "a response's size may be at most 1e100", |y| {
                    y.abs() <= 1e100
                })
            }
            Response::Positive => {
                let rule = format!(
                    "a {} response must be positive, from 1e-300 to 1e100",
                    self.family.name()
                );
                let mut times =
                    self.response_numbers(table, kept, &rule, |y| (1e-300..=1e100).contains(&y))?;
                if let Some(name) = &self.event {
                    let event = table.find(name)?;
                    for (time, row) in times.iter_mut().zip(kept.iter()) {
                        *time *= if was_seen(table, row, event)? {
                            1.0
                        } else {
                            -1.0
                        };
                    }
                }
                Ok(times)
            }
            Response::Count => {
                let rule = "a count must be a whole number from 0 to 1e15 (for a rate, give the count and an exposure)";
                // A cell that is no number has a way out of its own.
                kept.check_numeric(table, column)?;
                self.response_numbers(table, kept, rule, is_count)
                    .map_err(|error| error.settled_by(Choice::Exposure))
            }
            Response::Successes => self.successes(table, kept, trials.unwrap_or_default()),
        }
    }

    /// What a response of all its trials is written as, if it is a share: 1, or 100 for percentages.
    pub(crate) fn find_whole_share(
        &self,
        table: &Table,
        kept: &Kept,
    ) -> Result<Option<f64>, Error> {
        if self.derived.response.is_none()
            && table.unit(table.find(&self.response)?) == Some(&Unit::Sign("%".into()))
        {
            return Ok(Some(100.0));
        }
        let values =
            self.response_numbers(table, kept, "successes cannot be negative", |y| y >= 0.0)?;
        let are_shares =
            values.iter().all(|&y| y <= 1.0) && values.iter().any(|y| y.fract() != 0.0);
        Ok(are_shares.then_some(1.0))
    }

    fn successes(&self, table: &Table, kept: &Kept, trials: &[f64]) -> Result<Vec<f64>, Error> {
        let mut values =
            self.response_numbers(table, kept, "successes cannot be negative", |y| y >= 0.0)?;
        for (row, (value, &trials)) in values.iter_mut().zip(trials).enumerate() {
            let (exact, slack) = match self.whole_share {
                Some(whole) => (*value / whole * trials, SHARE_ROUNDING * trials),
                None => (*value, 0.0),
            };
            let fault = match self.whole_share {
                Some(whole) if *value > whole => format!("a share is at most {whole}"),
                Some(_) if (exact - exact.round()).abs() > slack => {
                    format!("no whole number of its {trials} trials has that share")
                }
                None if value.fract() != 0.0 => {
                    "successes are whole numbers, or else shares from 0 to 1 in every row".into()
                }
                None if *value > trials => format!("the row has only {trials} trials"),
                _ => {
                    *value = exact.round();
                    continue;
                }
            };
            return Err(Error::at(
                table,
                kept.row(row),
                format!("{:?} is {value}, but {fault}", self.response_name()),
            ));
        }
        Ok(values)
    }
}

fn was_seen(table: &Table, row: usize, column: usize) -> Result<bool, Error> {
    let is_one_of =
        |text: &str, words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let found = match table.cell(row, column) {
        Cell::Number(number) if number == 0.0 || number == 1.0 => return Ok(number == 1.0),
        Cell::Text(text) if is_one_of(text, ["true", "yes"]) => return Ok(true),
        Cell::Text(text) if is_one_of(text, ["false", "no"]) => return Ok(false),
        Cell::Number(number) => number.to_string(),
        Cell::Text(text) => format!("{text:?}"),
        Cell::Missing | Cell::Unread => "a cell that cannot be read".into(),
    };
    let name = &table.names()[column];
    Err(Error::at(
        table,
        row,
        format!(
            "column {name:?} has {found}, but an event is 1 where it was seen and 0 where the time is censored"
        ),
    ))
}
