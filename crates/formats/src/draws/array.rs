//! Draws in a NumPy array, whose axes have no names.

use mc_core::Draws;
use ndarray::{Array3, ArrayD, Axis, Ix3};
use serde::{Deserialize, Serialize};

use super::sheet::{Chain, Sheet};
use crate::error::{Choice, Error, Fault};
use crate::input::Input;
use crate::npy;
use crate::text::{Conventions, Notation};

/// With fewer chains than this, two of them may be alike by chance or by being copies.
const MANY_CHAINS: usize = 16;
/// Neighbouring draws differ less than independent chains do, unless they are anticorrelated
/// as those of NUTS can be. Even then, the mean square is at most twice as large.
const MAX_RATIO_OF_JUMPS: f64 = 3.0;

/// The order of an array's first two axes. The parameters come third, or there is only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axes {
    /// As ArviZ, PyMC and NumPyro have them.
    ChainDraw,
    /// As emcee, CmdStanPy and R's posterior have them.
    DrawChain,
}

pub(super) fn read(
    input: Input<'_>,
    axes: Option<Axes>,
    conventions: &Conventions,
) -> Result<Sheet, Error> {
    let source = input.source.clone();
    let (mut array, order) =
        arranged(npy::read_array(input)?, axes).map_err(|fault| Error::file(&source, fault))?;
    let notation = Notation::new(conventions);
    array.mapv_inplace(|value| {
        if notation.is_missing_number(value) {
            f64::NAN
        } else {
            value
        }
    });
    let (chains, draws, columns) = array.dim();
    let array = if array.is_standard_layout() {
        array
    } else {
        array.as_standard_layout().into_owned()
    };
    let values = array.into_shape_with_order((chains * draws, columns));
    let chain = |chain: usize| Chain {
        rows: (chain * draws..(chain + 1) * draws).collect(),
        warmup: 0,
    };
    Ok(Sheet {
        kind: format!("an array indexed by ({order})"),
        values: values.map_err(|cause| Error::file(&source, cause.to_string()))?,
        source,
        parameters: Draws::default_names(columns).into_iter().zip(0..).collect(),
        chains: (0..chains).map(chain).collect(),
        ..Sheet::default()
    })
}

/// The array indexed by (chain, draw, parameter), and how it was indexed.
fn arranged(array: ArrayD<f64>, axes: Option<Axes>) -> Result<(Array3<f64>, &'static str), Fault> {
    let shape = array.shape().to_vec();
    let doubt = |readings: &str| {
        Fault::settled_by(
            Choice::Axes,
            format!("the array's shape is {shape:?}, so {readings}"),
        )
    };
    let (array, order) = match (&shape[..], axes) {
        ([_], _) => (array.insert_axis(Axis(0)).insert_axis(Axis(2)), "draw"),
        ([draws, columns], None) if draws >= columns => {
            (array.insert_axis(Axis(0)), "draw, parameter")
        }
        ([_, _], None) => {
            return Err(doubt(
                "it may be chains of one parameter; if it is not, save it indexed by (chain, draw, parameter)",
            ));
        }
        ([_, _], Some(Axes::ChainDraw)) => (array.insert_axis(Axis(2)), "chain, draw"),
        ([_, _], Some(Axes::DrawChain)) => {
            (array.reversed_axes().insert_axis(Axis(2)), "draw, chain")
        }
        (_, Some(Axes::DrawChain)) => (
            array.permuted_axes(&[1, 0, 2][..]),
            "draw, chain, parameter",
        ),
        _ => (array, "chain, draw, parameter"),
    };
    let array = array
        .into_dimensionality::<Ix3>()
        .map_err(|cause| cause.to_string())?;
    let (chains, draws, _) = array.dim();
    if axes.is_none() && (chains > draws || runs_across_chains(&array)) {
        return Err(doubt(&format!(
            "it may be {chains} chains of {draws} draws or, as emcee and CmdStanPy save them, {chains} draws of {draws} chains"
        )));
    }
    Ok((array, order))
}

/// Whether most parameters move far less from one chain to the next than from one draw to the next.
fn runs_across_chains(array: &Array3<f64>) -> bool {
    let (chains, _, columns) = array.dim();
    let is_smooth_across = |values: &ndarray::ArrayView2<'_, f64>| {
        let jumps = |axis| values.diff(1, Axis(axis)).pow2().mean();
        jumps(0).map(|across| MAX_RATIO_OF_JUMPS * across) < jumps(1)
    };
    chains >= MANY_CHAINS && 2 * array.axis_iter(Axis(2)).filter(is_smooth_across).count() > columns
}
