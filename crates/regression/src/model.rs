//! A table turned into a posterior density.

use formats::Table;
use langevin::Potential;
use models::{Design, GaussianPrior, Glm, Logistic, Scaling};

use crate::{Error, Spec};

/// The default prior's sd, on the log-odds for one sd of a predictor.
const DEFAULT_PRIOR_SD: f64 = 2.5;
/// Beyond this size, or its reciprocal, the squares of a column or of its coefficient may overflow.
const MAX_MAGNITUDE: f64 = 1e100;

/// A regression that is ready to be [fitted](Self::fit). The [crate docs](crate) have an example.
#[derive(Debug)]
pub struct Regression {
    pub(crate) potential: Glm<Logistic>,
    encoding: crate::Encoding,
    notes: Vec<String>,
}

impl Regression {
    /// Builds the model that `spec` describes.
    ///
    /// # Errors
    /// If a column is unknown, a cell in use is not a number, or the response does not suit the
    /// family. The message names the place.
    pub fn new(table: Table, spec: &Spec) -> Result<Self, Error> {
        let mut notes = Vec::new();
        let (mut encoding, kept) = crate::Encoding::infer(&table, spec, &mut notes)?;
        encoding
            .name_parameters()
            .map_err(|cause| Error::data(&table, cause))?;
        let encoded = encoding.encode_rows(&table, kept, true)?;
        let design = Design::from_rows(encoded.rows(), encoding.width(), |row, out| {
            encoded.fill(row, out)
        })?;
        let prior = spec
            .prior_sd
            .map_or(GaussianPrior::Scaled(DEFAULT_PRIOR_SD), GaussianPrior::Raw);
        let scaling = Scaling::standardizing(
            design.summarize(None).into_iter().enumerate(),
            spec.intercept,
        );
        Ok(Self {
            potential: Glm::new(Logistic, design, encoded.observations, scaling, prior)?,
            encoding,
            notes,
        })
    }

    /// How the table became a design.
    pub fn encoding(&self) -> &crate::Encoding {
        &self.encoding
    }

    /// The parameters' names.
    pub fn names(&self) -> &[String] {
        &self.encoding.parameters
    }

    /// The rows in use.
    pub fn rows(&self) -> usize {
        self.potential.rows()
    }

    /// What was decided on the user's behalf, a sentence each: the event, the prior and any
    /// constant columns.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
