//! A regression as files and a [`Spec`]: what a run folder keeps to resume a fit, and to treat a new table as the
//! fitted one was.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use formats::{Decimal, Mapped, Table, TableOptions, Watch};
use inference::{Finding, Fit};
use serde::{Deserialize, Serialize};

use crate::{Encoding, Error, Regression, Spec};

/// Where a regression comes from. It is the model's part of an [`inference::Record`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// The table. `-` is standard input.
    pub data: PathBuf,
    /// Any held-out rows to score.
    pub test: Option<PathBuf>,
    /// How both are read.
    pub table: TableOptions,
    /// The model.
    pub spec: Spec,
    /// The probability of the intervals, if it is not 0.9.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<f64>,
    /// What is known once the table has been read.
    pub fitted: Option<Fitted>,
}

/// How a table became a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fitted {
    /// In hexadecimal, as many readers of JSON round large numbers.
    fingerprint: String,
    /// How many columns the table had, if they were known only by position.
    unnamed_columns: Option<usize>,
    /// The decimal mark that its numbers were read with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    decimal: Option<Decimal>,
    /// What makes predictions.
    pub encoding: Encoding,
}

/// How many columns `table` has, if they are known only by position.
fn unnamed_columns(table: &Table) -> Option<usize> {
    table.is_positional().then(|| table.names().len())
}

/// By name, the columns of `table` whose numbers show a decimal mark.
fn decimal_marks(table: &Table) -> HashMap<String, Decimal> {
    let mark =
        |(name, column): (&String, usize)| table.decimal(column).map(|mark| (name.clone(), mark));
    table.names().iter().zip(0..).filter_map(mark).collect()
}

/// `path` as it can be found from any folder. Standard input stays `-`.
fn anchored(path: &Path) -> PathBuf {
    if path == Path::new("-") {
        path.into()
    } else {
        std::path::absolute(path).unwrap_or_else(|_| path.into())
    }
}

/// A model that has been read from its [`Source`], with any held-out rows.
#[derive(Debug)]
pub struct Prepared {
    /// The model.
    pub model: Regression,
    title: String,
    test: Option<Table>,
    /// For those of the tables that are mapped.
    watches: Vec<Watch>,
    drop_missing: bool,
    level: Option<f64>,
    seconds: f64,
}

impl Source {
    /// The model `spec` of the table at `data`, to be scored on any table at `test`.
    pub fn new(data: &Path, test: Option<&Path>, table: TableOptions, spec: Spec) -> Self {
        Self {
            data: anchored(data),
            test: test.map(anchored),
            table,
            spec,
            level: None,
            fitted: None,
        }
    }

    /// Says where the table is now.
    pub fn move_to(&mut self, data: &Path) {
        self.data = anchored(data);
    }

    /// Reads the tables and makes the model. If it is to be `stored`, its fingerprint is noted too, which takes
    /// another pass over the rows.
    ///
    /// # Errors
    /// As [`Regression::new`]; if the held-out rows cannot be scored; and [`Error::Changed`] if the table is not the
    /// one that was read before.
    pub fn prepare(&mut self, stored: bool) -> Result<Prepared, Error> {
        let began = Instant::now();
        let table = formats::read_table(&self.data, &self.table)?;
        let unnamed_columns = unnamed_columns(&table);
        let marks = decimal_marks(&table);
        let watch = table.mapped().map(Mapped::watch);
        let model = Regression::new(table, &self.spec);
        watch.iter().try_for_each(Watch::check)?;
        let model = model?;
        let fingerprint = if stored {
            format!("{:016x}", model.fingerprint())
        } else {
            String::new()
        };
        if stored
            && self
                .fitted
                .as_ref()
                .is_some_and(|before| before.fingerprint != fingerprint)
        {
            return Err(Error::Changed(self.data.display().to_string()));
        }
        let mut used = model
            .encoding()
            .numeric_names(true)
            .filter_map(|name| marks.get(name).copied());
        let decimal = used.next().filter(|&first| used.all(|mark| mark == first));
        drop(used);
        let fitted = self.fitted.insert(Fitted {
            decimal,
            fingerprint,
            unnamed_columns,
            encoding: model.encoding().clone(),
        });
        let test = self
            .test
            .as_ref()
            .map(|path| fitted.read_table(path, &self.table))
            .transpose()?;
        if let Some(test) = &test {
            model
                .encoding()
                .check_held_out(test, self.spec.drop_missing)?;
        }
        let test_watch = test.as_ref().and_then(Table::mapped).map(Mapped::watch);
        Ok(Prepared {
            model,
            watches: watch.into_iter().chain(test_watch).collect(),
            title: format!(
                "Fit to {}",
                self.data.file_name().unwrap_or_default().display()
            ),
            test,
            drop_missing: self.spec.drop_missing,
            level: self.level,
            seconds: began.elapsed().as_secs_f64(),
        })
    }
}

impl Prepared {
    /// Checks that no table has been written to since it was mapped. Call this before trusting a fit.
    ///
    /// # Errors
    /// [`formats::Error::Changed`], with the file's name.
    pub fn check_unchanged(&self) -> Result<(), Error> {
        Ok(self.watches.iter().try_for_each(Watch::check)?)
    }

    /// Gives `fit` its title, its intervals, the time spent in reading, and the score on any held-out rows.
    ///
    /// # Errors
    /// If a held-out row's prediction overflows. The fit is then complete but for the score.
    pub fn complete(&self, fit: &mut Fit) -> Result<(), Error> {
        fit.title.clone_from(&self.title);
        fit.seconds.read = self.seconds;
        if let Some(level) = self.level {
            self.model.set_level(fit, level);
        }
        if let Some(test) = &self.test {
            let score = self
                .model
                .encoding()
                .score(fit.joint_draws(), test, self.drop_missing)?;
            let mut reading = self.model.encoding().reading(test, true);
            reading.extend(self.model.encoding().new_levels(test, self.drop_missing)?);
            fit.notes
                .extend(reading.iter().map(|line| format!("Held-out rows: {line}")));
            fit.findings.retain(|finding| finding.key != "test");
            let value = serde_json::to_value(&score).unwrap_or_default();
            fit.findings.push(Finding {
                key: "test".into(),
                value,
                text: Some(score.to_string()),
            });
        }
        Ok(())
    }
}

impl Fitted {
    /// Reads another table for this model. If no cell of it shows the decimal mark, that is the fitted table's.
    ///
    /// # Errors
    /// If it cannot be read, or its unnamed columns are not in the places of the fitted table's.
    pub fn read_table(&self, path: &Path, options: &TableOptions) -> Result<Table, Error> {
        let mut options = options.clone();
        options.conventions.likely_decimal = self.decimal;
        let table = formats::read_table(path, &options)?;
        // Without names, a column left out would silently shift those after it.
        if let (Some(fitted), Some(found)) = (self.unnamed_columns, unnamed_columns(&table)) {
            let lacks_last_response =
                found + 1 == fitted && self.encoding.response == format!("V{fitted}");
            if found != fitted && !lacks_last_response {
                let cause = format!(
                    "it has {found} unnamed columns, but the fitted table had {fitted}; keep each column in its place, the response's too"
                );
                return Err(Error::data(&table, cause));
            }
        }
        Ok(table)
    }
}
