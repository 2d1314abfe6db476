//! What the comments and names of a Stan CSV file mean.

use std::collections::HashMap;

use super::sheet::{Sheet, truth};
use crate::error::excerpt;
use crate::{Error, Table, decode_name};

/// The `key = value` comments, each as first given.
pub(super) struct Settings {
    values: HashMap<String, String>,
    /// The line that says that warm-up is over.
    adapted_at: Option<u64>,
}

impl Settings {
    pub(super) fn of(comments: &[(u64, String)]) -> Self {
        let (mut values, mut adapted_at) = (HashMap::new(), None);
        for (line, comment) in comments {
            let comment = comment.trim_start_matches('#').trim().to_lowercase();
            if comment.starts_with("adaptation terminated") {
                adapted_at.get_or_insert(*line);
            } else if let Some((key, value)) = comment.split_once('=') {
                // "(Default)", or a spreadsheet's separators, may follow.
                let word = value.trim().split([' ', '\t', ',', ';']).next();
                values
                    .entry(key.trim().into())
                    .or_insert_with(|| word.unwrap_or("").into());
            }
        }
        Self { values, adapted_at }
    }

    fn get(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .find_map(|&key| self.values.get(key).map(String::as_str))
    }

    fn number<T: std::str::FromStr>(&self, keys: &[&str]) -> Option<T> {
        self.get(keys)?.parse().ok()
    }

    pub(super) fn is_stan(&self) -> bool {
        let keys = ["stan_version_major", "save_warmup", "num_samples"];
        self.adapted_at.is_some() || self.get(&keys).is_some()
    }

    pub(super) fn require_mcmc(&self, source: &str) -> Result<(), Error> {
        let fine = ["sample", "sampling", "generate_quantities"];
        match self.get(&["method"]) {
            Some(method) if self.is_stan() && !fine.contains(&method) => Err(Error::file(
                source,
                format!(
                    "this is the output of Stan's method {}, not MCMC draws, so R-hat and ESS would say nothing of its error; run the model with method=sample",
                    excerpt(method)
                ),
            )),
            _ => Ok(()),
        }
    }

    /// How many rows `steps` leave. Stan keeps the first, and every `thin`-th after it.
    fn thinned(&self, steps: usize) -> usize {
        steps.div_ceil(self.number(&["thin"]).unwrap_or(1).max(1))
    }

    fn warmup_rows(&self, table: &Table) -> Result<usize, Error> {
        if let Some(line) = self.adapted_at {
            return Ok(table.rows_above(line));
        }
        let saved = (self.get(&["save_warmup"]))
            .is_some_and(|value| value == "1" || truth(value) == Some(true));
        // Without a sampler there is no warm-up, whatever the settings say.
        if !saved || self.get(&["algorithm", "sampler_t"]) == Some("fixed_param") {
            return Ok(0);
        }
        let steps = self.number(&["num_warmup", "warmup"]).ok_or_else(|| {
            let problem = "warm-up was saved, but its length is not given; add a comment such as \"# num_warmup = 1000\"";
            Error::file(table.source(), problem)
        })?;
        Ok(self.thinned(steps))
    }

    pub(super) fn layout(&self, table: &Table, notes: &mut Vec<String>) -> Result<Sheet, Error> {
        let (source, warmup) = (table.source(), self.warmup_rows(table)?);
        if warmup >= table.rows() {
            let problem = "every row is warm-up, so there are no draws; let the run finish";
            return Err(Error::file(source, problem));
        }
        let found = table.rows() - warmup;
        let planned = self.number(&["num_samples"]).map(|n| self.thinned(n));
        if let Some(planned) = planned.filter(|&planned| planned != found) {
            notes.push(format!(
                "{source} has {found} draws, but its header announces {planned}."
            ));
        }
        let own = self.get(&["ergodic_version"]).is_some();
        let mut sheet = Sheet {
            chains: vec![(0..table.rows()).collect()],
            warmup,
            max_depth: self.number(&["max_depth", "max_treedepth"]),
            own_seed: self.number(&["seed"]).filter(|_| own),
            unadjusted: own
                && self
                    .get(&["algorithm"])
                    .is_some_and(|name| name.starts_with("sg")),
            ..Sheet::default()
        };
        for (column, name) in table.names().iter().enumerate() {
            let shown = if own { decode_name } else { bracketed };
            if name.ends_with("__") {
                sheet.statistics.push((statistic(&shown(name)), column));
            } else if !name.is_empty() {
                sheet.parameters.push((shown(name), column));
            }
        }
        Ok(sheet)
    }
}

/// The name by which Stan now calls a column of the sampler.
pub(super) fn statistic(name: &str) -> String {
    name.to_lowercase().replace("n_divergent__", "divergent__")
}

/// `theta.1.2` as `theta[1,2]`. Other names stay as they are.
pub(super) fn bracketed(name: &str) -> String {
    let is_index = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match name.split_once('.') {
        Some((stem, indices)) if indices.split('.').all(is_index) => {
            format!("{stem}[{}]", indices.replace('.', ","))
        }
        _ => name.into(),
    }
}
