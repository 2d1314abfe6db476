//! Products of a regression's scaled predictors. For a sparse design their cost follows the entries that are not zero.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};
use mc_core::simd::{self, Simd, WithSimd};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use crate::design::{Sparse, Storage};
use crate::{Design, Scaling};

/// Rows in each matrix product.
const CHUNK: usize = 256;

/// A design as a [`Scaling`] sees it: each row is x = ∂η / ∂θ.
#[derive(Clone, Copy, Debug)]
pub struct Scaled<'a> {
    design: &'a Design,
    scaling: &'a Scaling,
}

impl Design {
    /// Its rows under `scaling`, whose columns it must have.
    pub fn scaled<'a>(&'a self, scaling: &'a Scaling) -> Scaled<'a> {
        Scaled {
            design: self,
            scaling,
        }
    }
}

/// Writes some scaled rows end to end.
struct Fill<'a>(Scaled<'a>, &'a [usize], &'a mut [f64]);

impl WithSimd for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self(Scaled { design, scaling }, rows, out) = self;
        let mut buffer = Vec::new();
        for (index, (out, &row)) in out
            .chunks_exact_mut(scaling.dimension())
            .zip(rows)
            .enumerate()
        {
            design.prefetch(rows.get(index + 8..index + 9).unwrap_or_default());
            scaling.scaled_row(design.row(row, &mut buffer), out);
        }
    }
}

/// A sparse design's rows, with a constant at place 0. Most columns are centred only afterwards, so that their zeros
/// cost nothing. One that lies far from 0 would lose digits that way, and has few zeros, so it is centred in each row.
struct Entries<'a> {
    sparse: &'a Sparse,
    /// For each column, its place and where it is among the `start`, if it is there.
    places: Vec<Option<(usize, Option<usize>)>>,
    /// The entries that every row begins with.
    start: Vec<(usize, f64)>,
    /// By place, what is still to be subtracted, and then the factor.
    centres: Vec<f64>,
    factors: Vec<f64>,
    /// 1 if place 0 has no coefficient.
    skipped: usize,
}

impl<'a> Entries<'a> {
    fn of(Scaled { design, scaling }: Scaled<'a>) -> Option<Self> {
        let Storage::Sparse(sparse) = &design.storage else {
            return None;
        };
        let mut entries = Self {
            sparse,
            places: vec![None; design.columns()],
            start: vec![(0, 1.0)],
            centres: vec![0.0],
            factors: vec![scaling.unit()],
            skipped: usize::from(!scaling.has_intercept()),
        };
        for (term, place) in scaling.terms().zip(1..) {
            let far = (term.centre * term.factor / scaling.unit()).abs() > 1.0;
            entries.places[term.column] = Some((place, far.then_some(entries.start.len())));
            entries.start.extend(far.then_some((place, -term.centre)));
            entries.centres.push(if far { 0.0 } else { term.centre });
            entries.factors.push(term.factor);
        }
        Some(entries)
    }

    #[inline]
    fn read(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        out.clear();
        out.extend(self.start.iter().copied());
        for (column, value) in self.sparse.row(row) {
            match self.places[column] {
                Some((_, Some(entry))) => out[entry].1 += value,
                Some((place, None)) => out.push((place, value)),
                None => {}
            }
        }
    }

    /// For each place, what a unit of its entry adds along each of `directions`.
    fn table(&self, directions: ArrayView2<'_, f64>) -> Array2<f64> {
        let mut table = Array2::zeros((self.factors.len(), directions.nrows()));
        table
            .slice_mut(s![self.skipped.., ..])
            .assign(&directions.t());
        table *= &ndarray::aview1(&self.factors).insert_axis(Axis(1));
        let shift = ndarray::aview1(&self.centres)
            .insert_axis(Axis(0))
            .dot(&table);
        table.row_mut(0).scaled_add(-1.0, &shift.row(0));
        table
    }
}

impl<'a> Scaled<'a> {
    /// The scaled `rows`.
    pub fn rows(self, rows: &[usize]) -> Array2<f64> {
        let mut values = Array2::zeros((rows.len(), self.scaling.dimension()));
        simd::dispatch(Fill(
            self,
            rows,
            values.as_slice_mut().expect("it is row-major"),
        ));
        values
    }

    /// The scaled predictor at `place` in each of `rows`.
    ///
    /// # Panics
    /// If that is the intercept's place, or there is none such.
    pub fn column(self, place: usize, rows: &[usize]) -> Vec<f64> {
        let term = self
            .scaling
            .term(place - usize::from(self.scaling.has_intercept()));
        Vec::from_iter(
            rows.iter()
                .map(|&row| (self.design.cell(row, term.column) - term.centre) * term.factor),
        )
    }

    /// Lends `work` each chunk of the scaled `rows` end to end, with the place of its first.
    fn each_chunk(self, rows: &[usize], mut work: impl FnMut(usize, &[f64])) {
        let mut values = vec![0.0; CHUNK.min(rows.len()) * self.scaling.dimension()];
        for (index, rows) in rows.chunks(CHUNK).enumerate() {
            let values = &mut values[..rows.len() * self.scaling.dimension()];
            simd::dispatch(Fill(self, rows, values));
            work(index * CHUNK, values);
        }
    }

    /// Σ w x over `rows`.
    pub fn combination(self, rows: &[usize], weights: ArrayView1<'_, f64>) -> Array1<f64> {
        let each = self.scaling.dimension();
        let Some(entries) = Entries::of(self) else {
            let mut sum = vec![0.0; each];
            self.each_chunk(rows, |first, values| {
                for (row, weight) in values.chunks_exact(each).zip(weights.slice(s![first..])) {
                    sum.iter_mut()
                        .zip(row)
                        .for_each(|(sum, value)| *sum += weight * value);
                }
            });
            return sum.into();
        };
        let (mut sums, mut own) = (vec![0.0; entries.factors.len()], Vec::new());
        for (&row, weight) in rows.iter().zip(weights) {
            entries.read(row, &mut own);
            own.iter()
                .for_each(|&(place, value)| sums[place] += weight * value);
        }
        (entries.skipped..sums.len())
            .map(|j| (sums[j] - entries.centres[j] * sums[0]) * entries.factors[j])
            .collect()
    }

    /// Σ w x xᵀ over `rows`.
    pub fn gram(self, rows: &[usize], weights: ArrayView1<'_, f64>) -> Array2<f64> {
        let each = self.scaling.dimension();
        let Some(entries) = Entries::of(self) else {
            let (mut sums, mut weighted) = (vec![0.0; each * each], Vec::new());
            self.each_chunk(rows, |first, values| {
                weighted.clear();
                for (row, &weight) in values.chunks_exact(each).zip(weights.slice(s![first..])) {
                    weighted.extend(row.iter().map(|value| weight * value));
                }
                let [left, right] = [&weighted, values]
                    .map(|all| MatRef::from_column_major_slice(all, each, values.len() / each));
                let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                let sums = MatMut::from_column_major_slice_mut(&mut sums, each, each);
                matmul(
                    sums,
                    lower,
                    Accum::Add,
                    left,
                    whole,
                    right.transpose(),
                    whole,
                    1.0,
                    Par::Seq,
                );
            });
            return Array2::from_shape_fn((each, each), |(i, j)| sums[i.min(j) * each + i.max(j)]);
        };
        // Each pair of a row's entries goes to one side of the diagonal, whichever it is.
        let size = entries.factors.len();
        let (mut sums, mut own) = (vec![0.0; size * size], Vec::new());
        for (&row, &weight) in rows.iter().zip(weights) {
            entries.read(row, &mut own);
            for (k, &(i, first)) in own.iter().enumerate() {
                let (sums, weighted) = (&mut sums[i * size..][..size], weight * first);
                own[..k]
                    .iter()
                    .for_each(|&(j, second)| sums[j] += weighted * second);
                sums[i] += 0.5 * weighted * first;
            }
        }
        let Entries {
            centres,
            factors,
            skipped,
            ..
        } = entries;
        let sum = |i: usize, j: usize| sums[i * size + j] + sums[j * size + i];
        let totals = Vec::from_iter((0..size).map(|j| sum(0, j)));
        Array2::from_shape_fn((each, each), |(i, j)| {
            let (i, j) = (i.max(j) + skipped, i.min(j) + skipped);
            (sum(i, j) + centres[i] * (centres[j] * totals[0] - totals[j]) - centres[j] * totals[i])
                * factors[i]
                * factors[j]
        })
    }

    /// What gives a row's products with each of `directions`, which are changes of θ.
    pub fn along(self, directions: ArrayView2<'_, f64>) -> Along<'a> {
        let entries = Entries::of(self);
        let table = match &entries {
            Some(entries) => entries.table(directions),
            None => directions.t().as_standard_layout().into_owned(),
        };
        Along {
            scaled: self,
            entries,
            table,
        }
    }
}

/// The products of scaled rows with some directions. See [`Scaled::along`].
pub struct Along<'a> {
    scaled: Scaled<'a>,
    entries: Option<Entries<'a>>,
    /// A row for each place, and a column for each direction.
    table: Array2<f64>,
}

impl Along<'_> {
    /// Calls `work` with the place of each of `rows` among them, and its products.
    pub fn each(&self, rows: &[usize], mut work: impl FnMut(usize, &[f64])) {
        let ((each, count), table) = (
            self.table.dim(),
            self.table.as_slice().expect("it is row-major"),
        );
        let Some(entries) = &self.entries else {
            let mut products = vec![0.0; CHUNK.min(rows.len()) * count];
            return self.scaled.each_chunk(rows, |first, values| {
                let length = values.len() / each;
                let products = &mut products[..length * count];
                faer::linalg::matmul::matmul(
                    MatMut::from_column_major_slice_mut(products, count, length),
                    Accum::Replace,
                    MatRef::from_column_major_slice(table, count, each),
                    MatRef::from_column_major_slice(values, each, length),
                    1.0,
                    Par::Seq,
                );
                (0..length).for_each(|k| work(first + k, &products[k * count..][..count]));
            });
        };
        let (mut products, mut own) = (vec![0.0; count], Vec::new());
        for (index, &row) in rows.iter().enumerate() {
            entries.read(row, &mut own);
            products.fill(0.0);
            for &(place, value) in &own {
                products
                    .iter_mut()
                    .zip(&table[place * count..])
                    .for_each(|(sum, part)| *sum += value * part);
            }
            work(index, &products);
        }
    }

    /// What writes the length of each of some rows' products: its linear predictor's sd, if the directions are a
    /// covariance's root.
    pub(crate) fn lengths(&self) -> impl Fn(&[usize], &mut [f64]) + Sync {
        let covariance = self
            .entries
            .as_ref()
            .map(|_| self.table.dot(&self.table.t()));
        move |rows, out| {
            let (Some(entries), Some(covariance)) = (&self.entries, &covariance) else {
                return self.each(rows, |index, products| {
                    out[index] = simd::inner_product(products, products).sqrt()
                });
            };
            let mut own = Vec::new();
            for (out, &row) in out.iter_mut().zip(rows) {
                entries.read(row, &mut own);
                let (mut square, mut scale) = (0.0, 0.0);
                for (k, &(i, first)) in own.iter().enumerate() {
                    let earlier: f64 = own[..k]
                        .iter()
                        .map(|&(j, second)| second * covariance[[i, j]])
                        .sum();
                    scale += first * first * covariance[[i, i]];
                    square += 2.0 * first * earlier;
                }
                // The terms may all but cancel, and this is more than they lose to rounding.
                *out = (square + scale * (1.0 + 1e-13)).sqrt();
            }
        }
    }
}
