//! The columns that a formula makes of a table's: transforms, and products of those with categories' indicators.

use std::collections::{BTreeMap, HashMap};

use formats::Table;
use serde::{Deserialize, Serialize};

use crate::codes::codes;
use crate::formula::Expression;
use crate::rows::Kept;
use crate::{Error, Level, Predictor};

/// A column whose levels take part in products.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Category {
    pub(crate) column: String,
    pub(crate) levels: Vec<Level>,
}

/// A product of numbers and indicators. That of none is an intercept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Product {
    /// Places in [`Derived::numbers`].
    pub(crate) numbers: Vec<usize>,
    /// Places in [`Derived::categories`], each with a level.
    pub(crate) cells: Vec<(usize, u32)>,
}

/// All that a formula adds to an [`Encoding`](crate::Encoding), with whatever it learned from the fitted rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Derived {
    /// The formula as it was written.
    pub(crate) text: String,
    /// Absent if the response is just its column.
    pub(crate) response: Option<Expression>,
    pub(crate) offsets: Vec<Expression>,
    pub(crate) numbers: Vec<Expression>,
    pub(crate) categories: Vec<Category>,
    /// By name, the predictors that are products. One that the fit left out stays here.
    pub(crate) products: BTreeMap<String, Product>,
    /// By name, the column of each predictor such as `factor(x)`.
    pub(crate) renamed: BTreeMap<String, String>,
}

/// The products of the same numbers and categories. At most one of them is not 0 in a row.
pub(crate) struct Sparse {
    /// That one's value, unless it is always 1.
    values: Option<Vec<f64>>,
    /// Its place in the design, or [`Self::NOWHERE`].
    places: Vec<u32>,
}

impl Sparse {
    const NOWHERE: u32 = u32::MAX;

    pub(crate) fn entry(&self, row: usize) -> Option<(usize, f64)> {
        let place = Some(self.places[row]).filter(|&place| place != Self::NOWHERE)?;
        Some((
            place as usize,
            self.values.as_ref().map_or(1.0, |values| values[row]),
        ))
    }
}

impl Derived {
    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The columns that are read as numbers to make the linear predictor.
    pub(crate) fn numeric_columns(&self) -> impl Iterator<Item = &String> {
        self.numbers
            .iter()
            .chain(&self.offsets)
            .flat_map(|expression| &expression.columns)
    }

    /// The column of `predictor`, unless it is a product.
    pub(crate) fn column_of<'a>(&'a self, predictor: &'a Predictor) -> Option<&'a String> {
        let name = &predictor.name;
        (!self.products.contains_key(name)).then(|| self.renamed.get(name).unwrap_or(name))
    }

    /// Whether `product` refers only to what is here, which it may not if it was read from a file.
    pub(crate) fn holds(&self, product: &Product) -> bool {
        product
            .numbers
            .iter()
            .all(|&number| number < self.numbers.len())
            && product
                .cells
                .iter()
                .all(|cell| cell.0 < self.categories.len())
    }

    /// The numbers and the levels in the `kept` rows of `table`.
    pub(crate) fn read<'a>(
        &'a self,
        table: &'a Table,
        kept: &'a Kept,
    ) -> Result<Factors<'a>, Error> {
        let number = |expression: &Expression| expression.values(&self.text, table, kept);
        let category = |category: &Category| {
            codes(
                table,
                kept,
                table.find(&category.column)?,
                &category.levels,
                true,
            )
        };
        Ok(Factors {
            numbers: self.numbers.iter().map(number).collect::<Result<_, _>>()?,
            codes: self
                .categories
                .iter()
                .map(category)
                .collect::<Result<_, _>>()?,
            derived: self,
            table,
            kept,
        })
    }
}

/// What products are made of, in the rows of one table.
pub(crate) struct Factors<'a> {
    derived: &'a Derived,
    table: &'a Table,
    kept: &'a Kept,
    numbers: Vec<Vec<f64>>,
    codes: Vec<Vec<u32>>,
}

impl Factors<'_> {
    fn multiply(&self, numbers: &[usize]) -> Result<Option<Vec<f64>>, Error> {
        let Some((&first, rest)) = numbers.split_first() else {
            return Ok(None);
        };
        let mut values = self.numbers[first].clone();
        for &number in rest {
            values
                .iter_mut()
                .zip(&self.numbers[number])
                .for_each(|(value, factor)| *value *= factor);
        }
        match values.iter().position(|value| !value.is_finite()) {
            None => Ok(Some(values)),
            Some(row) => Err(Error::at(
                self.table,
                self.kept.row(row),
                "an interaction overflows; check the row's values and their units".into(),
            )),
        }
    }

    /// The value of `product` in each row, unless it is an intercept.
    pub(crate) fn column(&self, product: &Product) -> Result<Option<Vec<f64>>, Error> {
        let mut values = self.multiply(&product.numbers)?;
        for &(category, level) in &product.cells {
            let values = values.get_or_insert_with(|| vec![1.0; self.kept.len()]);
            let others = values
                .iter_mut()
                .zip(&self.codes[category])
                .filter(|pair| *pair.1 != level);
            others.for_each(|(value, _)| *value = 0.0);
        }
        Ok(values)
    }

    /// The sum of the offsets in each row, added to `others`.
    pub(crate) fn offsets(&self, mut others: Option<Vec<f64>>) -> Result<Option<Vec<f64>>, Error> {
        for offset in &self.derived.offsets {
            let values = offset.values(&self.derived.text, self.table, self.kept)?;
            let sums = others.get_or_insert_with(|| vec![0.0; values.len()]);
            sums.iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum += value);
        }
        Ok(others)
    }

    /// All the products, given the `places` in the design of those that have one.
    pub(crate) fn products(&self, places: &HashMap<&String, usize>) -> Result<Vec<Sparse>, Error> {
        let mut kinds = BTreeMap::<_, HashMap<Vec<u32>, (&String, Option<usize>)>>::new();
        for (name, product) in &self.derived.products {
            let (categories, levels): (Vec<_>, Vec<_>) = product.cells.iter().copied().unzip();
            let place = places.get(name).copied();
            if place.is_some() || !levels.is_empty() {
                kinds
                    .entry((&product.numbers, categories))
                    .or_default()
                    .insert(levels, (name, place));
            }
        }
        let of_kind = |((numbers, categories), cells): (
            (&Vec<usize>, Vec<usize>),
            HashMap<_, _>,
        )| {
            let (values, mut levels) = (self.multiply(numbers)?, Vec::new());
            let place = |row: usize| {
                levels.clear();
                levels.extend(categories.iter().map(|&category| self.codes[category][row]));
                match cells.get(&levels) {
                    _ if values.as_ref().is_some_and(|values| values[row] == 0.0) => {
                        Ok(Sparse::NOWHERE)
                    }
                    None => Ok(Sparse::NOWHERE),
                    Some(&(_, Some(place))) => Ok(place as u32),
                    Some((name, None)) => {
                        let cause = format!(
                            "this row needs {name:?}, which was the same in every fitted row and so has no coefficient"
                        );
                        Err(Error::at(self.table, self.kept.row(row), cause))
                    }
                }
            };
            let places = (0..self.kept.len()).map(place).collect::<Result<_, _>>()?;
            Ok(Sparse { values, places })
        };
        kinds.into_iter().map(of_kind).collect()
    }
}
