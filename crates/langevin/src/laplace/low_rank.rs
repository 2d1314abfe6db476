//! A metric for more parameters than a dense Hessian can hold, from products with the Hessian alone.

use mc_core::Stream;
use mcmc::{Metric, linalg::symmetric_eigen};
use ndarray::{Array1, Array2, ArrayView1, Axis, aview1};

use crate::{Posterior, Potential};

const SCALING_ROUNDS: usize = 3;
const SCALING_PROBES: usize = 16;
/// The stiffest directions, which would otherwise set the step size for all.
const RANK: usize = 32;
const POWER_ROUNDS: usize = 3;

/// The gradients that [`metric`] takes.
pub(super) const PASSES: u64 =
    (1 + SCALING_ROUNDS * SCALING_PROBES + (POWER_ROUNDS + 1) * RANK) as u64;

/// Scales the coordinates until the Hessian's rows have equal length, starting from and updating
/// `scales`. Then flattens its stiffest directions, so that no curvature is much above 1.
pub(super) fn metric(
    potential: &dyn Potential,
    theta: &[f64],
    scales: &mut [f64],
    rng: &mut Stream,
) -> Option<Metric> {
    let gradient = |at: Vec<f64>| {
        let mut gradient = vec![0.0; at.len()];
        Posterior(potential).evaluate(&at, &mut gradient);
        Array1::from(gradient)
    };
    let here = gradient(theta.to_vec());
    let bend = |scales: &[f64], direction: ArrayView1<'_, f64>| {
        (gradient((&direction * &aview1(scales) * 1e-4 + aview1(theta)).to_vec()) - &here)
            * aview1(scales)
            * 1e4
    };
    for _ in 0..SCALING_ROUNDS {
        let mut squares = Array1::<f64>::zeros(theta.len());
        for _ in 0..SCALING_PROBES {
            squares += &bend(
                scales,
                Array1::from_shape_simple_fn(theta.len(), || rng.normal().signum()).view(),
            )
            .pow2();
        }
        for (scale, square) in scales
            .iter_mut()
            .zip(squares)
            .filter(|(_, square)| square.is_normal())
        {
            *scale /= (square / SCALING_PROBES as f64).powf(0.25);
        }
    }
    let bend_all = |basis: &Array2<f64>| {
        let mut bent = basis.clone();
        bent.outer_iter_mut()
            .zip(basis.outer_iter())
            .for_each(|(mut out, row)| out.assign(&bend(scales, row)));
        bent
    };
    let mut basis =
        Array2::from_shape_simple_fn((RANK.min(theta.len()), theta.len()), || rng.normal());
    for _ in 0..POWER_ROUNDS {
        basis = mcmc::linalg::orthonormal_basis(&bend_all(&basis))?.reversed_axes();
    }
    let (curvatures, rotation) = symmetric_eigen(bend_all(&basis).dot(&basis.t()).view())?;
    let floor = curvatures
        .iter()
        .copied()
        .find(|&curvature| curvature > 0.0)?;
    let stiff: Vec<usize> = (0..curvatures.len())
        .filter(|&k| curvatures[k] > floor)
        .collect();
    let directions = basis.t().dot(&rotation.select(Axis(1), &stiff));
    let variances = stiff.iter().map(|&k| floor / curvatures[k]).collect();
    Metric::low_rank(
        scales.iter().map(|scale| scale / floor.sqrt()).collect(),
        directions,
        variances,
    )
    .ok()
}
