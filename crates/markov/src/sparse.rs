//! Compressed rows of positive numbers.

/// Row i's columns and values lie at `starts[i]..starts[i + 1]`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sparse {
    pub(crate) starts: Vec<usize>,
    pub(crate) columns: Vec<u32>,
    pub(crate) values: Vec<f64>,
}

impl Default for Sparse {
    /// No rows.
    fn default() -> Self {
        Self {
            starts: vec![0],
            columns: Vec::new(),
            values: Vec::new(),
        }
    }
}

impl Sparse {
    /// From each row's (column, value) pairs, as they come.
    pub(crate) fn from_rows(rows: impl Iterator<Item: Iterator<Item = (usize, f64)>>) -> Self {
        let mut sparse = Self::default();
        for row in rows {
            for (column, value) in row {
                sparse.columns.push(column as u32);
                sparse.values.push(value);
            }
            sparse.starts.push(sparse.values.len());
        }
        sparse
    }

    /// From (row, column, value) in any order. Repeats add up, zeros are dropped and columns ascend.
    pub(crate) fn from_entries(rows: usize, mut entries: Vec<(u32, u32, f64)>) -> Self {
        entries.retain(|entry| entry.2 != 0.0);
        // Sorting each row by itself is much faster, and files often come in the order of their rows.
        entries.sort_by_key(|entry| entry.0);
        for row in entries.chunk_by_mut(|a, b| a.0 == b.0) {
            row.sort_by_key(|entry| entry.1);
        }
        let mut rest = &entries[..];
        Self::from_rows((0..rows as u32).map(|row| {
            let own = rest
                .split_off(..rest.iter().take_while(|entry| entry.0 == row).count())
                .unwrap_or_default();
            own.chunk_by(|a, b| a.1 == b.1).map(|repeats| {
                (
                    repeats[0].1 as usize,
                    repeats.iter().map(|entry| entry.2).sum(),
                )
            })
        }))
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(crate) fn parts(&self, row: usize) -> (&[u32], &[f64]) {
        let places = self.starts[row]..self.starts[row + 1];
        (&self.columns[places.clone()], &self.values[places])
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        let (columns, values) = self.parts(row);
        columns
            .iter()
            .zip(values)
            .map(|(&column, &value)| (column as usize, value))
    }

    #[inline]
    pub(crate) fn row_times(&self, row: usize, x: &[f64]) -> f64 {
        self.row(row).map(|(column, value)| value * x[column]).sum()
    }

    /// The transpose of a square matrix, with ascending columns.
    pub(crate) fn transposed(&self) -> Self {
        let mut starts = vec![0; self.starts.len()];
        self.columns
            .iter()
            .for_each(|&column| starts[column as usize + 1] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let (mut next, mut columns, mut values) =
            (starts.clone(), self.columns.clone(), self.values.clone());
        for row in 0..self.rows() {
            for (column, value) in self.row(row) {
                (columns[next[column]], values[next[column]]) = (row as u32, value);
                next[column] += 1;
            }
        }
        Self {
            starts,
            columns,
            values,
        }
    }
}
