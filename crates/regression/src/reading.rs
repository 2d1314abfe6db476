//! Telling the user how a table was read.

use std::collections::HashMap;

use formats::Table;

use crate::error::list;
use crate::{Encoding, Level, Response};

impl Encoding {
    /// Each column that holds a category, with its levels.
    fn categories(&self) -> impl Iterator<Item = (&String, &Vec<Level>)> {
        let plain = (self.predictors.iter())
            .filter_map(|each| Some((self.derived.column_of(each)?, each.levels.as_ref()?)));
        let mut seen = std::collections::HashSet::new();
        let in_products = self
            .derived
            .categories
            .iter()
            .map(|category| (&category.column, &category.levels));
        plain
            .chain(in_products)
            .filter(move |category| seen.insert(category.0))
    }

    /// What the coefficients are measured against: the event or the order of the classes, and the baselines.
    pub(crate) fn conventions(&self) -> Vec<String> {
        let name = self.response_name();
        let response = match (self.family.response(), &self.classes[..]) {
            (Response::Event, [_, event]) => Some(format!("The event is {name} = {event}.")),
            (Response::Class, [first, ..]) => {
                Some(format!("Each class is compared with {name} = {first}."))
            }
            (Response::Rank, all) => Some(format!(
                "The order of {name} is {}.",
                Vec::from_iter(all.iter().map(Level::to_string)).join(" < ")
            )),
            (Response::Successes, _) if self.whole_share.is_some() => {
                Some(format!("{name} is read as a share of its trials."))
            }
            (Response::Successes, _) => Some(format!("{name} is read as a number of successes.")),
            _ => None,
        };
        let has_baseline = |column: &String| {
            let own = self
                .derived
                .categories
                .iter()
                .position(|category| category.column == *column);
            let slopes = self.groups.iter().flat_map(|group| &group.products);
            self.predictors
                .iter()
                .any(|each| self.derived.column_of(each) == Some(column))
                || self
                    .derived
                    .products
                    .values()
                    .chain(slopes)
                    .all(|product| own.is_none_or(|own| !product.cells.contains(&(own, 0))))
        };
        let baselines = self
            .categories()
            .filter(|(column, levels)| levels.len() > 1 && has_baseline(column));
        let baselines =
            Vec::from_iter(baselines.map(|(column, levels)| format!("{column} = {}", levels[0])));
        let baselines =
            (!baselines.is_empty()).then(|| format!("Baselines: {}.", baselines.join(", ")));
        response.into_iter().chain(baselines).collect()
    }

    /// How `table` is read for this model: a line on which columns take which role and which are left out, and then
    /// a sentence for each thing assumed of their cells. The response and the weights are read only if `observed`.
    pub fn reading(&self, table: &Table, observed: bool) -> Vec<String> {
        let places: HashMap<_, _> = table.names().iter().zip(0..).collect();
        let find = |name: &String| places.get(name).copied().or_else(|| table.find(name).ok());
        let response = Some(&self.response).filter(|_| observed);
        let weights = self.weights.as_ref().filter(|_| observed);
        let mut reading = table.reading();
        reading.list("response", response);
        let roles = [
            response,
            weights,
            self.exposure.as_ref(),
            self.trials.as_ref(),
        ];
        reading.list(
            "numbers",
            self.numeric_names(observed)
                .filter(|name| !roles.contains(&Some(name))),
        );
        let categories = self
            .categories()
            .map(|(name, levels)| format!("{name} ({} levels)", levels.len()));
        reading.list("categories", categories);
        reading.list(
            "groups",
            self.groups
                .iter()
                .map(|group| format!("{} ({} levels)", group.name(), group.levels.len())),
        );
        reading.list("exposure", &self.exposure);
        reading.list("trials", &self.trials);
        reading.list("event", self.event.iter().filter(|_| observed));
        reading.list("weights", weights);

        let mut is_used = vec![false; table.names().len()];
        for column in self.columns(observed).filter_map(find) {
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
