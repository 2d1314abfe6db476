//! Self-contained HTML reports. `frame`, `chart` and `scale` know nothing of draws.

mod chain;
mod chart;
mod draws;
mod frame;
mod plots;
mod scale;
#[cfg(test)]
mod tests;

pub(crate) use chain::render_chain;
pub(crate) use draws::{Page, render};
