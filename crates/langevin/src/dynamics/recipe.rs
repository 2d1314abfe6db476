//! Any diffusion with the right invariant law, from its diffusion, curl and energy.

use mc_core::{Resumable, StepError, with_scratch};

use super::{Dynamics, Inputs, dot};

/// The ingredients of a sampler on z = (θ, r), where r holds any auxiliary variables.
///
/// For an energy H = U(θ) + K(z), a diffusion matrix D(z) = B Bᵀ and a skew-symmetric curl Q(z),
///
/// dz = -(D + Q) ∇H dt + T Γ dt + √(2 T) B dW, with Γᵢ = Σⱼ ∂(Dᵢⱼ + Qᵢⱼ) / ∂zⱼ,
///
/// leaves exp(-H / T) invariant (Ma, Chen and Fox, 2015). The integral of exp(-K / T) over r must not
/// depend on θ. Matrices are square, written row by row, and all buffers arrive zeroed. [`General`] runs
/// a recipe.
pub trait Recipe: Clone {
    /// Where r starts, for a θ of this length. By default there is no r.
    fn auxiliary(&self, dimension: usize) -> Vec<f64> {
        let _ = dimension;
        Vec::new()
    }

    /// Writes ∇K(z).
    fn energy_gradient(&self, z: &[f64], gradient: &mut [f64]) {
        let _ = (z, gradient);
    }

    /// Writes B(z).
    fn diffusion_factor(&self, z: &[f64], factor: &mut [f64]);

    /// Writes the entries of Q(z) above its diagonal. No others are read, so Q is always skew-symmetric.
    fn curl(&self, z: &[f64], upper: &mut [f64]) {
        let _ = (z, upper);
    }

    /// Writes Γ(z). By default it comes from central differences over 10⁻⁶ (1 + |zⱼ|), which takes 2 n
    /// evaluations of the matrices for n entries of z, and suits matrices that change slowly on that scale.
    fn correction(&self, z: &[f64], correction: &mut [f64]) {
        let n = z.len();
        with_scratch(n + 2 * n * n, |buffer| {
            let (moved, matrices) = buffer.split_at_mut(n);
            moved.copy_from_slice(z);
            for j in 0..n {
                let reach = 1e-6 * (1.0 + z[j].abs());
                for shift in [reach, -reach] {
                    moved[j] = z[j] + shift;
                    let matrices = Matrices::at(self, moved, matrices);
                    for (i, sum) in correction.iter_mut().enumerate() {
                        *sum += matrices.entry(i, j) / (2.0 * shift);
                    }
                }
                moved[j] = z[j];
            }
        });
    }
}

/// B and Q at one point.
struct Matrices<'a> {
    size: usize,
    factor: &'a [f64],
    upper: &'a [f64],
}

impl<'a> Matrices<'a> {
    fn at(recipe: &impl Recipe, z: &[f64], buffer: &'a mut [f64]) -> Self {
        buffer.fill(0.0);
        let (factor, upper) = buffer.split_at_mut(z.len() * z.len());
        recipe.diffusion_factor(z, factor);
        recipe.curl(z, upper);
        Self {
            size: z.len(),
            factor,
            upper,
        }
    }

    fn factor_row(&self, i: usize) -> &[f64] {
        &self.factor[i * self.size..][..self.size]
    }

    /// Dᵢⱼ + Qᵢⱼ.
    fn entry(&self, i: usize, j: usize) -> f64 {
        let curl = match i.cmp(&j) {
            std::cmp::Ordering::Less => self.upper[i * self.size + j],
            std::cmp::Ordering::Equal => 0.0,
            std::cmp::Ordering::Greater => -self.upper[j * self.size + i],
        };
        dot(self.factor_row(i), self.factor_row(j)) + curl
    }
}

/// The dynamics of a [`Recipe`], by Euler's scheme: r moves first, and θ then moves with ∇K at the new r.
///
/// A step costs the cube of the length of z, so this is for trying out a sampler on a small model.
///
/// ```
/// use langevin::{Exact, General, Recipe, Unadjusted};
///
/// /// Langevin dynamics in the plane that also circles the mode.
/// #[derive(Clone)]
/// struct Swirl;
///
/// impl Recipe for Swirl {
///     fn diffusion_factor(&self, _: &[f64], factor: &mut [f64]) {
///         factor.copy_from_slice(&[1.0, 0.0, 0.0, 1.0]);
///     }
///
///     fn curl(&self, _: &[f64], upper: &mut [f64]) {
///         upper[1] = 2.0;
///     }
/// }
///
/// let kernel = Unadjusted::new(General::new(Swirl), Exact, 0.01);
/// ```
#[derive(Clone, Debug)]
pub struct General<R> {
    recipe: R,
    z: Vec<f64>,
}

impl<R: Recipe> General<R> {
    /// The dynamics of `recipe`.
    pub fn new(recipe: R) -> Self {
        Self {
            recipe,
            z: Vec::new(),
        }
    }
}

impl<R: Recipe> Dynamics for General<R> {
    fn start(&mut self, dimension: usize) -> Result<usize, StepError> {
        let auxiliary = self.recipe.auxiliary(dimension);
        if self.z.len() != dimension + auxiliary.len() {
            self.z = [vec![0.0; dimension], auxiliary].concat();
        }
        Ok(self.z.len())
    }

    fn advance(&mut self, inputs: Inputs<'_>, displacement: &mut [f64]) {
        let Self { recipe, z } = self;
        let (dimension, n) = (displacement.len(), z.len());
        let (h, temperature) = (inputs.pace.step_size, inputs.pace.temperature);
        z[..dimension].copy_from_slice(inputs.position);
        with_scratch(2 * n + 2 * n * n, |buffer| {
            let (correction, rest) = buffer.split_at_mut(n);
            let (slopes, matrices) = rest.split_at_mut(n);
            recipe.correction(z, correction);
            let matrices = Matrices::at(recipe, z, matrices);
            let measure = |z: &[f64], slopes: &mut [f64]| {
                slopes.fill(0.0);
                recipe.energy_gradient(z, slopes);
                slopes
                    .iter_mut()
                    .zip(inputs.gradient)
                    .for_each(|(sum, part)| *sum += part);
            };
            let change = |i: usize, slopes: &[f64]| {
                let pull: f64 = (0..n).map(|j| matrices.entry(i, j) * slopes[j]).sum();
                h * (temperature * correction[i] - pull)
                    + (2.0 * h * temperature).sqrt() * dot(matrices.factor_row(i), inputs.noise)
            };
            measure(z, slopes);
            (dimension..n).for_each(|i| z[i] += change(i, slopes));
            measure(z, slopes);
            (0..dimension).for_each(|i| displacement[i] = change(i, slopes));
        });
    }

    fn reads_position(&self) -> bool {
        true
    }
}

impl<R> Resumable for General<R> {
    type Saved = Vec<f64>;

    fn save(&self) -> Vec<f64> {
        self.z.clone()
    }

    fn restore(&mut self, saved: Vec<f64>) {
        self.z = saved;
    }
}
