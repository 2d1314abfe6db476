//! Where a table's rows are in its file.

/// What is needed to name a row once its [`Table`](crate::Table) is gone.
#[derive(Clone, Debug)]
pub struct Places(pub(super) Vec<(usize, u64)>);

impl Places {
    /// As [`Table::place`](crate::Table::place).
    pub fn of(&self, row: usize) -> String {
        place(&self.0, row)
    }
}

/// `lines` has the first row of each run of consecutive lines, and its line.
pub(super) fn place(lines: &[(usize, u64)], row: usize) -> String {
    match lines[..lines.partition_point(|&(first, _)| first <= row)].last() {
        Some(&(first, line)) => format!("line {}", line.saturating_add((row - first) as u64)),
        None => format!("row {}", row.saturating_add(1)),
    }
}
