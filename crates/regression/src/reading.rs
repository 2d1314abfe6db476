//! Telling the user how a table was read.

use std::collections::HashMap;

use formats::Table;

use crate::Encoding;
use crate::error::list;

impl Encoding {
    /// How `table` is read for this model: a line on which columns take which role and which are left out, and then
    /// a sentence for each thing assumed of their cells. The response and the weights are read only if `observed`.
    pub fn reading(&self, table: &Table, observed: bool) -> Vec<String> {
        let places: HashMap<_, _> = table.names().iter().zip(0..).collect();
        let find = |name: &String| places.get(name).copied().or_else(|| table.find(name).ok());
        let response = Some(&self.response).filter(|_| observed);
        let weights = self.weights.as_ref().filter(|_| observed);
        let mut reading = table.reading();
        reading.list("response", response);
        let numeric = self
            .predictors
            .iter()
            .filter(|predictor| predictor.levels.is_none());
        reading.list("numbers", numeric.map(|predictor| &predictor.name));
        let categories = self.predictors.iter().filter_map(|predictor| {
            Some(format!(
                "{} ({} levels)",
                predictor.name,
                predictor.levels.as_ref()?.len()
            ))
        });
        reading.list("categories", categories);
        reading.list("exposure", &self.exposure);
        reading.list("weights", weights);

        let mut is_used = vec![false; table.names().len()];
        let predictors = self.predictors.iter().map(|predictor| &predictor.name);
        for column in predictors
            .chain(response)
            .chain(&self.exposure)
            .chain(weights)
            .filter_map(find)
        {
            is_used[column] = true;
        }
        let unused = || (0..is_used.len()).filter(|&column| !is_used[column]);
        reading.leave_out(unused().map(|column| table.describe(column)));

        let mut lines = vec![reading.to_string()];
        let numbers = self.numeric_names(observed).filter_map(find);
        lines.extend(numbers.flat_map(|column| table.notes_on_numbers(column)));
        let features = unused()
            .map(|column| &table.names()[column])
            .filter(|name| **name != self.response);
        let features: Vec<_> = features.filter(|_| table.is_libsvm()).collect();
        if !features.is_empty() {
            lines.push(format!(
                "These features occur, but the fit has no coefficient for them: {}.",
                list(features)
            ));
        }
        lines
    }
}
