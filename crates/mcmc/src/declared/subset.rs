//! The rows at hand, and the data that go with them.

use autodiff::{Array, Dual, Matrix, MatrixRows, Picks, Selection, note_mistake};

/// The rows whose law is wanted: a block of them, a minibatch or all.
#[derive(Clone, Debug)]
pub struct Subset<'a> {
    pub(super) rows: Selection<'a>,
    /// The rows that every column must have.
    pub(super) all: usize,
    /// Whether data are searched for NaN, as they are once.
    pub(super) checks: bool,
}

impl<'a> Subset<'a> {
    /// These rows of a `column` that has an entry for every row:
    ///
    /// | Of | It gives |
    /// |---|---|
    /// | `f64`s, `Dual`s or an `Array` | An [`Array`] |
    /// | `usize`s, counted from 0 | [`Picks`], whose `pick(&x[effects])` gives each row's effect |
    /// | A [`Matrix`] | Its rows, whose `dot(&x[beta])` gives each row's linear predictor |
    #[inline]
    pub fn of<C: Column<'a>>(&self, column: C) -> C::Part {
        if column.length() != self.all {
            note_mistake(format!(
                "a column of {} rows is used with {} rows of data",
                column.length(),
                self.all
            ));
        }
        column.part(self)
    }

    /// The array of `element(row)` for each of these rows, counted from 0: any formula, one row at a time.
    pub fn map(&self, mut element: impl FnMut(usize) -> Dual) -> Array {
        Array::from_fn(self.rows.len(), |k| element(self.rows.row(k)))
    }

    /// Their numbers, counted from 0.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.rows.len()).map(|k| self.rows.row(k))
    }
}

/// What [`Subset::of`] takes.
pub trait Column<'a> {
    /// Some of its rows.
    type Part;

    /// The number of rows.
    fn length(&self) -> usize;

    /// The given rows.
    fn part(self, rows: &Subset<'a>) -> Self::Part;
}

#[inline]
fn numbers(column: &[f64], subset: &Subset<'_>) -> Array {
    if subset.checks
        && let Some(row) = subset
            .iter()
            .find(|&row| column.get(row).is_some_and(|x| x.is_nan()))
    {
        note_mistake(format!("row {} of a column is NaN", row + 1));
    }
    subset.rows.of_data(column)
}

macro_rules! columns {
    ($([$($generics:tt)*] $Column:ty => $Part:ty, $length:ident, |$column:ident, $subset:ident| $part:expr;)*) => {$(
        impl<'a, $($generics)*> Column<'a> for $Column {
            type Part = $Part;

            #[inline]
            fn length(&self) -> usize {
                (*self).$length()
            }

            #[inline]
            fn part(self, $subset: &Subset<'a>) -> $Part {
                let $column = self;
                $part
            }
        }
    )*};
}

columns! {
    [] &[f64] => Array, len, |column, subset| numbers(column, subset);
    [] &[Dual] => Array, len, |column, subset| subset.rows.of_numbers(column);
    [] Array => Array, len, |column, subset| subset.rows.of_array(column);
    [] &'a [usize] => Picks<'a>, len, |column, subset| Picks::among(column, subset.rows.clone());
    [] &'a Matrix => MatrixRows<'a>, rows, |column, subset| column.select(subset.rows.clone());
}

macro_rules! containers {
    ($([$($generics:tt)*] $List:ty, $Target:ty, |$list:ident| $inner:expr;)*) => {$(
        impl<'a, 'b, $($generics)*> Column<'a> for &'b $List
        where
            &'b $Target: Column<'a>,
        {
            type Part = <&'b $Target as Column<'a>>::Part;

            #[inline]
            fn length(&self) -> usize {
                let $list = *self;
                let inner: &'b $Target = $inner;
                inner.length()
            }

            #[inline]
            fn part(self, subset: &Subset<'a>) -> Self::Part {
                let $list = self;
                let inner: &'b $Target = $inner;
                inner.part(subset)
            }
        }
    )*};
}

containers! {
    [T] Vec<T>, [T], |list| list;
    [T, const N: usize] [T; N], [T], |list| list;
    [T] &'b [T], [T], |list| list;
    [T] &'b Vec<T>, [T], |list| list;
    [] &'b Matrix, Matrix, |list| list;
}

/// One number of the data: a float, an integer or a `bool`, or a reference to one.
pub trait Datum {
    /// The number.
    fn number(self) -> f64;
}

macro_rules! data {
    ($($Number:ty),*) => {$(
        impl Datum for $Number {
            fn number(self) -> f64 {
                self as f64
            }
        }
    )*};
}

data!(f64, f32, u8, u16, u32, u64, usize, i32, i64);

impl Datum for bool {
    fn number(self) -> f64 {
        self.into()
    }
}

impl<T: Datum + Copy> Datum for &T {
    fn number(self) -> f64 {
        (*self).number()
    }
}
