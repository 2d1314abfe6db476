//! A table turned into a posterior density.

use formats::Table;
use models::{ColumnSummary, Design, Observations};

use crate::encoding::Encoded;
use crate::posterior::{self, Model};
use crate::{Encoding, Error, Family, Spec};

/// Beyond this size, or its reciprocal, the squares of a column or of its coefficient may overflow.
const MAX_MAGNITUDE: f64 = 1e100;
/// The most cells in a dense design that is wider than its table: 8 GB.
const MAX_EXPANDED_CELLS: usize = 1 << 30;
/// Up to 32 MB, the predictors of a mapped table are worth copying into a quicker layout.
const MAX_COPIED_CELLS: usize = 1 << 22;
/// A design is stored sparse if fewer than one entry in this many is not zero.
const SPARSE_RATIO: usize = 8;

/// A regression that is ready to be [fitted](Self::fit). The [crate docs](crate) have an example.
#[derive(Debug)]
pub struct Regression {
    pub(crate) potential: Box<dyn Model>,
    /// The design's columns that have a coefficient.
    pub(crate) columns: Vec<usize>,
    /// Row terms evaluated in checking the design.
    pub(crate) rows_visited: u64,
    encoding: Encoding,
    notes: Vec<String>,
    prior_sd: Option<f64>,
    fingerprint: std::sync::OnceLock<u64>,
}

impl Regression {
    /// Builds the model that `spec` describes.
    ///
    /// # Errors
    /// If a column is unknown, a cell in use is missing or unusable, the response does not suit the
    /// family, or the model is past a limit. The message names the place.
    pub fn new(table: Table, spec: &Spec) -> Result<Self, Error> {
        let (file, mut notes) = (table.source().to_owned(), Vec::new());
        let refuse = |cause| Error::Data {
            file: file.clone(),
            cause,
        };
        let (mut encoding, kept) = Encoding::infer(&table, spec, &mut notes)?;
        let (design, places, observations) = store(
            &table,
            encoding.encode_rows(&table, kept, true)?,
            encoding.width(),
        )?;
        drop(table);

        match (spec.family, &encoding.classes[..]) {
            (Family::Logistic, [_, event]) => {
                notes.push(format!("The event is {} = {event}.", encoding.response))
            }
            (Family::Softmax, [first, ..]) => notes.push(format!(
                "Each class is compared with {} = {first}.",
                encoding.response
            )),
            _ => {}
        }
        let summaries = design.summarize(observations.weights.as_deref());
        let of_terms: Vec<_> = places.iter().map(|&j| summaries[j]).collect();
        let terms = choose_columns(&mut encoding, &of_terms, spec, &mut notes).map_err(refuse)?;
        let columns: Vec<_> = terms.into_iter().map(|term| places[term]).collect();
        encoding.name_parameters().map_err(refuse)?;
        let (origin, unit) = posterior::response_scale(&encoding, &observations).map_err(refuse)?;
        notes.push(posterior::describe_prior(spec, origin, unit));
        let scaling = models::Scaling::standardizing(
            columns.iter().map(|&j| (j, summaries[j])),
            spec.intercept,
        )
        .with_response(origin, unit);
        let potential = posterior::build(
            &encoding,
            spec.prior_sd,
            design,
            observations,
            scaling,
            unit,
        )?;
        let mut model = Self {
            potential,
            columns,
            rows_visited: 0,
            prior_sd: spec.prior_sd,
            fingerprint: Default::default(),
            encoding,
            notes,
        };
        let collinear = model.check_design().map_err(refuse)?;
        model.notes.extend(collinear);
        Ok(model)
    }

    /// How the table became a design.
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// A hash of the family, prior, names and every number in use, which ties a checkpoint to its model. The first
    /// call reads all rows.
    pub fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let (design, observed) = (self.potential.design(), self.potential.observations());
            let (mut hash, mut buffer, mut used) =
                (xxhash_rust::xxh3::Xxh3::new(), Vec::new(), Vec::new());
            hash.update(
                &postcard::to_stdvec(&(self.encoding.family, self.prior_sd, self.names()))
                    .unwrap_or_default(),
            );
            for row in 0..design.rows() {
                let (values, offset) = (
                    design.row(row, &mut buffer),
                    observed.offsets.as_ref().map_or(0.0, |all| all[row]),
                );
                let numbers = self.columns.iter().map(|&column| values[column]).chain([
                    observed.responses[row],
                    observed.weight(row),
                    offset,
                ]);
                used.clear();
                // Adding 0 makes one number of 0 and -0.
                used.extend(numbers.map(|number| (number + 0.0).to_le_bytes()));
                hash.update(used.as_flattened());
            }
            hash.digest()
        })
    }

    /// The parameters' names.
    pub fn names(&self) -> &[String] {
        &self.encoding.parameters
    }

    /// The rows in use.
    pub fn rows(&self) -> usize {
        self.potential.rows()
    }

    /// What was decided on the user's behalf, a sentence each: dropped rows, the event, the prior, and
    /// any constant or collinear columns.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Writes the parameters, in the table's units, for the sampler's coordinates `theta`.
    pub(crate) fn to_parameters(&self, theta: &[f64], parameters: &mut [f64]) {
        self.potential.to_raw(theta, parameters);
        if let (Some(_), Some(logarithm)) = (self.encoding.family.extra(), parameters.last_mut()) {
            *logarithm = logarithm.exp();
        }
    }
}

/// Leaves a large mapped table where it is, or else copies the rows into the layout in which passes over
/// them are quicker. Also gives the design's column for each encoded one.
fn store(
    table: &Table,
    encoded: Encoded<'_>,
    width: usize,
) -> Result<(Design, Vec<usize>, Observations), Error> {
    let rows = encoded.rows();
    if let (Some(cells), Some(used)) = (table.mapped(), encoded.table_columns())
        && rows * width > MAX_COPIED_CELLS
    {
        let design = Design::sharing(cells.clone(), table.names().len(), &used)?;
        let first = used.iter().min().unwrap_or(&0);
        let places = used.iter().map(|column| column - first).collect();
        return Ok((design, places, encoded.observations));
    }
    let sample = (0..rows).step_by(rows.div_ceil(1000));
    let entries: usize = sample.clone().map(|row| encoded.entries(row).count()).sum();
    let design = if entries * SPARSE_RATIO < sample.len() * width {
        Design::from_sparse_rows(rows, width, |row, out| out.extend(encoded.entries(row)))?
    } else if width > table.names().len() && rows.saturating_mul(width) > MAX_EXPANDED_CELLS {
        let cause = format!(
            "its categories make {rows} rows of {width} columns, but at most {MAX_EXPANDED_CELLS} cells are allowed; use fewer predictors or levels"
        );
        return Err(Error::data(table, cause));
    } else {
        Design::from_rows(rows, width, |row, out| encoded.fill(row, out))?
    };
    Ok((design, (0..width).collect(), encoded.observations))
}

/// The encoded columns that get a coefficient. Constant predictors that get none leave `encoding`.
fn choose_columns(
    encoding: &mut Encoding,
    summaries: &[ColumnSummary],
    spec: &Spec,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>, String> {
    let (mut columns, mut next) = (Vec::new(), 0);
    let (mut left_out, mut vague) = (Vec::new(), Vec::new());
    for predictor in std::mem::take(&mut encoding.predictors) {
        let (name, places) = (&predictor.name, next..next + predictor.width());
        next = places.end;
        let mut keep = !places.is_empty();
        if predictor.levels.is_none() {
            let ColumnSummary { least, most, .. } = summaries[places.start];
            let size = most.max(-least);
            check_magnitude(name, size)?;
            if least == most && (spec.intercept || size == 0.0) {
                // The default prior is per sd of a column. Without one, it would only blur the intercept.
                keep = spec.prior_sd.is_some();
                vague.extend(keep.then(|| name.clone()));
            }
        }
        if !keep {
            left_out.push(predictor.name);
            continue;
        }
        if let (Some([first, ..]), false) = (predictor.levels.as_deref(), spec.intercept) {
            notes.push(format!(
                "With no intercept, the effect of {name} = {first} is fixed at 0."
            ));
        }
        columns.extend(places);
        encoding.predictors.push(predictor);
    }
    for (names, outcome) in [(left_out, "left out"), (vague, "known only from the prior")] {
        if !names.is_empty() {
            notes.push(format!(
                "The same in every row, and so {outcome}: {}.",
                crate::error::list(names)
            ));
        }
    }
    Ok(columns)
}

/// Refuses a column whose largest `size` is too large or small to square.
pub(crate) fn check_magnitude(name: &str, size: f64) -> Result<(), String> {
    if size > MAX_MAGNITUDE || (size > 0.0 && size < MAX_MAGNITUDE.recip()) {
        return Err(format!(
            "the largest value of {name:?} has size {size:e}, outside 1e-100 to 1e100; change its units"
        ));
    }
    Ok(())
}
