//! What the comments and names of a Stan CSV file mean.

use std::collections::HashMap;

use super::sheet::{Chain, ONLY_WARMUP, OwnHeader, Sheet, truth};
use crate::error::{Error, excerpt};
use crate::stan::{NO_DEPTH, bracketed, key, restorer};
use crate::table::Table;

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
            let comment = comment.trim_start_matches('#').trim();
            if let Some((key, value)) = comment.split_once('=') {
                values
                    .entry(key.trim().to_lowercase())
                    .or_insert_with(|| value.trim().into());
            } else if comment.to_lowercase().starts_with("adaptation terminated") {
                adapted_at.get_or_insert(*line);
            }
        }
        Self { values, adapted_at }
    }

    /// The first word of a value. "(Default)", or a spreadsheet's separators, may follow it.
    fn get(&self, keys: &[&str]) -> Option<String> {
        let value = keys.iter().find_map(|&key| self.values.get(key))?;
        value
            .split([' ', '\t', ',', ';'])
            .next()
            .map(str::to_lowercase)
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
            Some(method) if self.is_stan() && !fine.contains(&&*method) => Err(Error::file(
                source,
                format!(
                    "this is the output of Stan's method {}, not MCMC draws, so R-hat and ESS would say nothing of its error; run the model with method=sample",
                    excerpt(&method)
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
            .is_some_and(|value| value == "1" || truth(&value) == Some(true));
        // Without a sampler there is no warm-up, whatever the settings say.
        if !saved || self.get(&["algorithm", "sampler_t"]).as_deref() == Some("fixed_param") {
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
            return Err(Error::file(source, ONLY_WARMUP));
        }
        let found = table.rows() - warmup;
        let own = self.own_header(source)?;
        let is_growing = own.as_ref().is_some_and(|own| own.ended == Some(false));
        let planned = self.number(&["num_samples"]).map(|n| self.thinned(n));
        if let Some(planned) = planned.filter(|&planned| planned != found && !is_growing) {
            notes.push(format!(
                "{source} has {found} draws, but its header announces {planned}."
            ));
        }
        let restore = restorer(self.values.get(key::NAMES).map_or("", String::as_str));
        let fillers = self.values.get(key::FILLERS).map_or("", String::as_str);
        let mut sheet = Sheet {
            kind: "Stan CSV".into(),
            chains: vec![Chain {
                rows: (0..table.rows()).collect(),
                warmup,
            }],
            max_depth: self
                .number(&["max_depth", "max_treedepth"])
                .filter(|&depth| depth != NO_DEPTH),
            own,
            ..Sheet::default()
        };
        for (column, name) in table.names().iter().enumerate() {
            if fillers.split([' ', ',', ';']).any(|filler| filler == name) && !name.is_empty() {
                continue;
            }
            if name.ends_with("__") {
                sheet.statistics.push((statistic(name), column));
            } else if name.is_empty() {
                sheet.left_out.push(table.describe(column));
            } else if sheet.own.is_some() {
                sheet.parameters.push((restore(name), column));
            } else {
                sheet.parameters.push((bracketed(name), column));
            }
        }
        Ok(sheet)
    }

    fn own_header(&self, source: &str) -> Result<Option<OwnHeader>, Error> {
        if !self.values.contains_key(key::VERSION) {
            return Ok(None);
        }
        let bias = self.values.get(key::BIAS).map(|json| {
            serde_json::from_str(json.trim_end_matches([',', ';'])).map_err(|cause| {
                Error::file(
                    source,
                    format!("the bias in the header is damaged ({cause}); restore the file"),
                )
            })
        });
        Ok(Some(OwnHeader {
            seed: self.number(&["seed"]),
            bias: bias.transpose()?,
            ended: self.get(&[key::ENDED]).and_then(|value| truth(&value)),
        }))
    }
}

/// The name by which Stan now calls a column of the sampler.
pub(super) fn statistic(name: &str) -> String {
    name.to_lowercase().replace("n_divergent__", "divergent__")
}
