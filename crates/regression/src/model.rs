//! A table turned into a posterior density.

use std::sync::Arc;

use formats::Table;
use langevin::{Laplace, Potential};
use models::{ColumnSummary, Design, GaussianPrior, Glm, Grouped, Observations, Prior, Scaling};

use crate::bounded::Bounded;
use crate::comparing::Origin;
use crate::conditioning::{self, Columns, Survey};
use crate::encoding::Encoded;
use crate::groups::{self, Groups};
use crate::priors::Laws;
use crate::rows::Kept;
use crate::subject::Exact;
use crate::{DefaultPriors, Encoding, Error, Response, Spec, checks, priors};

/// Beyond this size, or its reciprocal, the squares of a column or of its coefficient may overflow.
const MAX_MAGNITUDE: f64 = 1e100;
/// The most cells in a dense design that is wider than its table: 8 GB.
const MAX_EXPANDED_CELLS: usize = 1 << 30;
/// Up to 32 MB, the predictors of a mapped table are worth copying into a quicker layout.
const MAX_COPIED_CELLS: usize = 1 << 22;
/// A design is stored sparse if fewer than one entry in this many is not zero.
pub(crate) const SPARSE_RATIO: usize = 8;
/// Each widening lets an effect grow, which may call for another. Separated data would call for them without end.
const WIDENINGS: usize = 3;

/// A regression that is ready to be [fitted](Self::fit). The [crate docs](crate) have an example.
#[derive(Debug)]
pub struct Regression {
    /// All but the groups, and then the whole if it has any, with a hash of those.
    pub(crate) glm: Arc<Glm>,
    pub(crate) grouped: Option<Grouped>,
    groups_fingerprint: u64,
    /// Without groups, the same in other coordinates if a prior keeps a coefficient positive.
    pub(crate) bounded: Option<Bounded>,
    /// The family's own sampler, if it has one, or else the mode.
    pub(crate) exact: Option<Exact>,
    pub(crate) mode: Option<Laplace>,
    /// What was taken from every response.
    pub(crate) shift: f64,
    /// Row terms evaluated in checking the design and widening the prior.
    pub(crate) rows_visited: u64,
    pub(crate) laws: Laws,
    log_jacobians: Option<Vec<f64>>,
    pub(crate) origin: Origin,
    encoding: Encoding,
    notes: Vec<String>,
    pub(crate) spec: Spec,
    fingerprint: std::sync::OnceLock<u64>,
}

impl Regression {
    /// Builds the model that `spec` describes, and finds its mode, which the default priors need.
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
        let spec = &Spec {
            intercept: encoding.intercept,
            ..spec.clone()
        };
        let mut encoded = encoding.encode_rows(&table, kept, true)?;
        let members = std::mem::take(&mut encoded.groups);
        let (design, places, mut observations, kept) = store(&table, encoded, encoding.width())?;

        let log_jacobians = encoding.log_jacobians(&table, &kept)?;
        let origin = Origin::of(
            &table,
            &kept,
            &encoding,
            &observations,
            log_jacobians.as_deref(),
        )?;
        notes.extend(encoding.conventions());
        let mut summaries = design.summarize(observations.weights.as_deref());
        // A stored run that was begun under the older rules goes on in the columns that it had.
        let conditioned = spec.default_priors == DefaultPriors::Invariant;
        if conditioned {
            conditioning::confirm_two_values(&design, &places, &mut summaries);
        }
        let of_terms: Vec<_> = places.iter().map(|&j| summaries[j]).collect();
        let terms = choose_columns(&mut encoding, &of_terms, spec, &mut notes).map_err(refuse)?;
        let columns: Vec<_> = terms.into_iter().map(|term| places[term]).collect();
        encoding.name_parameters().map_err(refuse)?;
        let laws = Laws::of(spec, &encoding)?;
        let of_response = |cause| refuse(format!("{:?} {cause}", encoding.response_name()));
        let size = observations
            .responses
            .iter()
            .fold(0.0, |size, y| y.abs().max(size));
        check_magnitude(&encoding.response, size).map_err(refuse)?;
        let shift = take_offset(&mut observations, spec);
        let rules = spec.family.rules();
        let location = rules
            .locate(&observations, spec.intercept)
            .map_err(of_response)?;
        notes.push(priors::describe(spec, &laws, location, shift));

        let groups = Groups::new(
            (&encoding, &laws),
            (members, &observations),
            location.unit,
            &mut notes,
        )
        .map_err(refuse)?;

        let mut columns = Columns {
            design,
            summaries: columns.iter().map(|&column| summaries[column]).collect(),
            used: columns,
        };
        let survey = Survey::of(&columns, &encoding, &observations);
        notes.extend(survey.note(&encoding, |row| table.place(kept.row(row))));
        drop(table);
        let differences = if conditioned {
            survey
                .condition(&mut columns, &encoding, &observations)
                .map_err(refuse)?
        } else {
            Vec::new()
        };
        let Columns {
            design,
            used,
            summaries,
        } = columns;
        let scaling = Scaling::standardizing(
            used.into_iter().zip(summaries.iter().copied()),
            spec.intercept,
        )
        .with_response(location.origin, location.unit)
        .with_shift(shift)
        .with_differences(differences);
        let extra = priors::of_extra(location)?;
        let is_ordinal = spec.family.response() == Response::Rank;
        let anchor = if is_ordinal {
            crate::families::anchor(&observations).0
        } else {
            0
        };
        let stated = laws.stated(spec, &encoding, extra, anchor);
        let prior = spec.prior_sd.filter(|_| !is_ordinal).map_or(
            GaussianPrior::Scaled(priors::DEFAULT_SD),
            GaussianPrior::Raw,
        );
        let glm = Glm::new(
            rules.likelihood_of(&observations, encoding.classes.len(), extra),
            design,
            observations,
            scaling,
            prior,
        )?;
        let mut glm = glm.with_names(encoding.common_parameters().to_vec())?;
        let mut rows_visited = 0;
        notes.extend(
            checks::check_design(&glm, &encoding, size, &mut rows_visited).map_err(refuse)?,
        );
        if spec.has_invariant_priors() {
            glm.set_prior(priors::invariant(
                &glm,
                &encoding,
                &summaries,
                survey.sample,
                location,
            ))?;
        }
        let is_conjugate = stated.is_conjugate() && encoding.groups.is_empty();
        glm.set_prior(Prior {
            stated,
            ..glm.prior().clone()
        })?;
        let exact = is_conjugate.then(|| rules.collapse(&glm, extra)).flatten();
        let (groups_fingerprint, before) = (groups.fingerprint, glm.prior().clone());
        let (glm, grouped) = if encoding.groups.is_empty() {
            (Arc::new(glm), None)
        } else {
            let grouped = groups.join(
                glm,
                &encoding,
                WIDENINGS * usize::from(spec.has_invariant_priors()),
            )?;
            groups::check_noise(&grouped, &encoding).map_err(refuse)?;
            rows_visited += grouped.rows_visited();
            (grouped.glm().clone(), Some(grouped))
        };
        let mut model = Self {
            grouped,
            groups_fingerprint,
            bounded: None,
            exact: exact.transpose()?.map(Exact),
            laws,
            log_jacobians,
            origin,
            mode: None,
            glm,
            shift,
            rows_visited,
            spec: spec.clone(),
            fingerprint: Default::default(),
            encoding,
            notes,
        };
        if model.exact.is_none() && model.grouped.is_none() {
            model.find_mode()?;
            model.bounded = Bounded::new(&model.glm, model.mode.as_ref());
        }
        model.note_widening(&before);
        Ok(model)
    }

    /// Finds the mode, and widens any default prior that holds it back.
    fn find_mode(&mut self) -> Result<(), Error> {
        self.round_kinks(true)?;
        self.mode = Laplace::find_proper(&*self.glm, &self.glm.origin()).ok();
        for _ in 0..WIDENINGS * usize::from(self.spec.has_invariant_priors()) {
            let Some(mode) = &self.mode else { break };
            let Some(prior) =
                priors::widened(&self.glm, &mode.mode, &mode.metric.factor(mode.mode.len()))
            else {
                break;
            };
            self.rows_visited += mode.rows_visited;
            let start = mode.mode.clone();
            self.set_prior(prior)?;
            self.mode = Laplace::find_proper(&*self.glm, &start).ok();
        }
        self.round_kinks(false)
    }

    fn round_kinks(&mut self, rounded: bool) -> Result<(), Error> {
        let mut prior = self.glm.prior().clone();
        prior.stated.rounded = rounded;
        self.set_prior(prior)
    }

    fn set_prior(&mut self, prior: Prior) -> Result<(), Error> {
        let glm = Arc::get_mut(&mut self.glm).expect("only groups share the regression");
        Ok(glm.set_prior(prior)?)
    }

    /// Says which blocks of the prior are wider than they were `before`.
    fn note_widening(&mut self, before: &Prior) {
        let names: Vec<_> = self.encoding.term_names().collect();
        let name = |place: usize| {
            let owner = self
                .encoding
                .layout()
                .find(|(_, places)| places.contains(&place));
            owner.map_or(&names[place], |(predictor, _)| &predictor.name)
        };
        let blocks = self
            .glm
            .prior()
            .blocks
            .iter()
            .zip(&before.blocks)
            .filter(|(now, before)| now.sd > before.sd);
        let widened: Vec<_> = blocks
            .map(|(now, before)| (name(now.places.start), now.sd / before.sd))
            .collect();
        if let Some(most) = widened.iter().map(|block| block.1).reduce(f64::max) {
            let names = crate::error::list(widened.iter().map(|block| block.0));
            self.notes.push(format!("The data show large effects of {names}, so their prior is up to {most:.1} times as wide."));
        }
    }

    /// How the table became a design.
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// A hash of the family, prior, names and every number in use, which ties a checkpoint to its model. The first
    /// call reads all rows.
    pub fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let (design, observed) = (self.glm.design(), self.glm.observations());
            let (mut hash, mut buffer, mut used) =
                (xxhash_rust::xxh3::Xxh3::new(), Vec::new(), Vec::new());
            hash.update(
                &postcard::to_stdvec(&(
                    self.encoding.family,
                    self.spec.prior_sd,
                    self.encoding.names_by_number(),
                ))
                .unwrap_or_default(),
            );
            // The fingerprints in stored runs name no rules if they are the standardised ones.
            if self.spec.has_invariant_priors() {
                hash.update(b"invariant");
            }
            if self.grouped.is_some() {
                hash.update(&self.groups_fingerprint.to_le_bytes());
            }
            if !self.spec.priors.is_empty() {
                hash.update(format!("{:?}", self.spec.priors).as_bytes());
            }
            // Adding 0 makes one number of 0 and -0.
            let bytes = |number: f64| (number + 0.0).to_le_bytes();
            // Stored runs under the standardised rules have hashed every zero.
            let skips_zeros = design.sparse_width().is_some()
                && self.spec.default_priors == DefaultPriors::Invariant;
            for row in 0..design.rows() {
                used.clear();
                if skips_zeros {
                    design.entries(row, |column, value| {
                        used.extend([column as f64, value].map(bytes))
                    });
                    used.push(bytes(-1.0));
                } else {
                    let values = design.row(row, &mut buffer);
                    used.extend(
                        self.glm
                            .scaling()
                            .columns()
                            .map(|column| bytes(values[column])),
                    );
                }
                used.extend(
                    [
                        observed.responses[row] + self.shift,
                        observed.weight(row),
                        observed.offset(row),
                    ]
                    .map(bytes),
                );
                hash.update(used.as_flattened());
            }
            hash.digest()
        })
    }

    /// The parameters' names, without the effects of any groups.
    pub fn names(&self) -> &[String] {
        &self.encoding.parameters
    }

    /// If the formula transforms a continuous response, ln |d response / d column| in each row in use. Added to a
    /// row's log likelihood, it gives that of the column itself, by which models of other transforms can be compared.
    pub fn log_jacobians(&self) -> Option<&[f64]> {
        self.log_jacobians.as_deref()
    }

    /// The rows in use.
    pub fn rows(&self) -> usize {
        self.glm.rows()
    }

    /// What was decided on the user's behalf, a sentence each: dropped rows, the event, the prior, and
    /// any constant or collinear columns.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// Takes the first response from all, if they are numbers that lie far from 0, so that residuals keep their digits.
/// Within a factor of two of each other, the subtraction is exact. Returns what was taken.
fn take_offset(observations: &mut Observations, spec: &Spec) -> f64 {
    let first = observations.responses[0];
    let is_near = |y: &f64| (0.5..=2.0).contains(&(y / first));
    if spec.family.response() != Response::Number
        || !spec.intercept
        || !observations.responses.iter().all(is_near)
    {
        return 0.0;
    }
    observations.responses.iter_mut().for_each(|y| *y -= first);
    first
}

/// Leaves a large mapped table where it is, or else copies the rows into the layout in which passes over
/// them are quicker. Also gives the design's column for each encoded one, and the table's row for each of its own.
fn store(
    table: &Table,
    encoded: Encoded<'_>,
    width: usize,
) -> Result<(Design, Vec<usize>, Observations, Kept), Error> {
    let rows = encoded.rows();
    if let (Some(cells), Some(used)) = (table.mapped(), encoded.table_columns())
        && rows * width > MAX_COPIED_CELLS
    {
        let design = Design::sharing(cells.clone(), table.names().len(), &used)?;
        let first = used.iter().min().unwrap_or(&0);
        let places = used.iter().map(|column| column - first).collect();
        return Ok((design, places, encoded.observations, encoded.kept));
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
    Ok((
        design,
        (0..width).collect(),
        encoded.observations,
        encoded.kept,
    ))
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
