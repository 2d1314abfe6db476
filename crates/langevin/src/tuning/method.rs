//! The dynamics that a plan can tune, and what each is like on a normal target.

use mc_core::StepError;
use serde::{Deserialize, Serialize};

use crate::{Dynamics, Inputs, Kinetic, Overdamped, Sghmc, Sgnht};

/// The friction on a whitened target. Less would mix the means faster, but the variances slower.
const FRICTION: f64 = 1.3;

/// A dynamics by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Method {
    /// [`Kinetic`], which allows the longest steps.
    #[default]
    Kinetic,
    /// [`Overdamped`].
    Sgld,
    /// [`Sghmc`].
    Sghmc,
    /// [`Sgnht`].
    Sgnht,
}

/// The least and greatest curvature, in the coordinates of the sampler's metric.
#[derive(Clone, Copy, Debug)]
pub(super) struct Curvatures {
    pub(super) flattest: f64,
    pub(super) steepest: f64,
}

impl Method {
    fn friction(curvatures: Curvatures) -> f64 {
        FRICTION * curvatures.flattest.sqrt()
    }

    pub(super) fn dynamics(self, curvatures: Curvatures) -> Chosen {
        match self {
            Self::Kinetic => Chosen::Kinetic(Kinetic::new(Self::friction(curvatures))),
            Self::Sgld => Chosen::Sgld(Overdamped),
            Self::Sghmc => Chosen::Sghmc(Sghmc::new(Self::friction(curvatures))),
            Self::Sgnht => Chosen::Sgnht(Sgnht::new(Self::friction(curvatures))),
        }
    }

    /// The step size at which stability ends.
    pub(super) fn limit(self, curvatures: Curvatures) -> f64 {
        match self {
            Self::Sgld => 4.0 / curvatures.steepest,
            // The root of h² λ = 2 (2 - γ h).
            Self::Sghmc => {
                let friction = Self::friction(curvatures);
                4.0 / (friction + (friction * friction + 4.0 * curvatures.steepest).sqrt())
            }
            _ => 2.0 / curvatures.steepest.sqrt(),
        }
    }

    /// The step at which exact gradients would leave sds too wide by about `bias`.
    pub(super) fn step_for(self, bias: f64, curvatures: Curvatures) -> f64 {
        let share = match self {
            // It has no such bias on a normal target, so this only leaves room for the shadow.
            Self::Kinetic => (4.0 * bias).sqrt(),
            Self::Sgld => 2.0 * bias,
            // The bias is about h² λ / 8, which the shadow reports three or four times over.
            Self::Sghmc => (2.0 * bias / curvatures.steepest).sqrt() / self.limit(curvatures),
            // The thermostat's own bias is of second order too.
            Self::Sgnht => (2.0 * bias).sqrt(),
        };
        share.min(0.25) * self.limit(curvatures)
    }

    /// By how much sds are too wide, for each unit of step size times gradient noise.
    pub(super) fn noise_bias(self, curvatures: Curvatures) -> f64 {
        match self {
            Self::Sgld => 1.0 / 8.0,
            // The thermostat absorbs only even noise, so it is given no credit.
            _ => 1.0 / (4.0 * Self::friction(curvatures)),
        }
    }

    /// The time in which the flattest direction forgets its past by a factor of e.
    pub(super) fn relaxation_time(self, curvatures: Curvatures) -> f64 {
        match self {
            Self::Sgld => 2.0 / curvatures.flattest,
            _ => 2.0 / Self::friction(curvatures),
        }
    }
}

/// The dynamics of a [`Plan`](crate::Plan)'s kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Chosen {
    /// For [`Method::Kinetic`].
    Kinetic(Kinetic),
    /// For [`Method::Sgld`].
    Sgld(Overdamped),
    /// For [`Method::Sghmc`].
    Sghmc(Sghmc),
    /// For [`Method::Sgnht`].
    Sgnht(Sgnht),
}

macro_rules! each {
    ($chosen:expr, $dynamics:ident => $work:expr) => {
        match $chosen {
            Chosen::Kinetic($dynamics) => $work,
            Chosen::Sgld($dynamics) => $work,
            Chosen::Sghmc($dynamics) => $work,
            Chosen::Sgnht($dynamics) => $work,
        }
    };
}

impl Dynamics for Chosen {
    fn start(&mut self, dimension: usize) -> Result<usize, StepError> {
        each!(self, dynamics => dynamics.start(dimension))
    }

    #[inline]
    fn advance(&mut self, inputs: Inputs<'_>, displacement: &mut [f64]) {
        each!(self, dynamics => dynamics.advance(inputs, displacement));
    }
}
