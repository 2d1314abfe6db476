//! Laws of whole numbers. Those named `_logit` and `_log` take log odds or the logarithm of the mean, and keep their
//! digits where the plain form would round to 0 or 1.

use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};
use mc_core::special::logistic;
use rand_distr::Distribution;

use super::Law;
use super::univariate::{Family, Range, Univariate, draw_gamma, family, sampled};
use crate::kernel::{Kernel, Terms};
use crate::special::{
    Rising, chances, ln, ln_1p, ln_beta_tails, ln_gamma, ln_gamma_tails, softplus, times,
};
use crate::{Dual, Value};

/// ln C(n, k), which is -∞ for k above n.
#[inline(always)]
fn ln_choose<S: Simd>(n: Lanes<S>, k: Lanes<S>) -> Lanes<S> {
    let rest = n - k;
    let fewer = (k - rest).if_below(0.0, k, rest);
    let log = Rising::of(n - fewer + 1.0).at(fewer).0 - ln_gamma(fewer + 1.0).0;
    rest.if_below(0.0, n.constant(f64::NEG_INFINITY), log)
}

/// `wins` ln p + `losses` ln(1 - p), and its slope by p.
#[inline(always)]
fn trials_at<S: Simd>(wins: Lanes<S>, losses: Lanes<S>, p: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    (
        times(wins, ln(p)) + times(losses, ln_1p(-p)),
        times(wins, p.recip()) + times(losses, (p - 1.0).recip()),
    )
}

/// The same by the log odds.
#[inline(always)]
fn trials_at_odds<S: Simd>(
    wins: Lanes<S>,
    losses: Lanes<S>,
    log_odds: Lanes<S>,
) -> (Lanes<S>, Lanes<S>) {
    let (logs, [p, q]) = softplus(log_odds);
    (
        -(times(wins, logs[1]) + times(losses, logs[0])),
        wins * q - losses * p,
    )
}

fn binomial_tails(k: Dual, trials: Dual, p: Dual, q: Dual) -> [Dual; 2] {
    ln_beta_tails(trials - k, k + 1.0, q, p)
}

fn poisson_tails(k: Dual, mean: Dual) -> [Dual; 2] {
    let [lower, upper] = ln_gamma_tails(k + 1.0, mean);
    [upper, lower]
}

fn draw_binomial(trials: f64, p: f64, rng: &mut Stream) -> f64 {
    rand_distr::Binomial::new(trials as u64, p).map_or(f64::NAN, |law| law.sample(rng) as f64)
}

fn draw_poisson(mean: f64, rng: &mut Stream) -> f64 {
    if mean == 0.0 {
        0.0
    } else {
        sampled(rand_distr::Poisson::new(mean), rng)
    }
}

/// What the negative binomials of one shape φ share.
#[derive(Clone, Copy, Debug)]
pub struct Overdispersed<S: Simd> {
    log_shape: Lanes<S>,
    rising: Rising<S>,
}

impl<S: Simd> Overdispersed<S> {
    /// For a positive `shape`.
    #[inline(always)]
    pub fn of(shape: Lanes<S>) -> Self {
        Self {
            log_shape: ln(shape),
            rising: Rising::of(shape),
        }
    }

    /// The log mass of y without -ln y!, and its slopes by `log_mean` and by ln φ. With t = `log_mean` - ln φ, it is
    /// ln Γ(y + φ) - ln Γ(φ) - φ ln(1 + eᵗ) - y ln(1 + e⁻ᵗ).
    #[inline(always)]
    pub fn at(self, y: Lanes<S>, log_mean: Lanes<S>) -> Terms<S, 2> {
        let (shape, (rising, by_shape)) = (self.rising.base(), self.rising.at(y));
        let (logs, [p, q]) = softplus(log_mean - self.log_shape);
        let slope = y * q - shape * p;
        (
            rising - shape * logs[0] - times(y, logs[1]),
            [slope, (by_shape - logs[0]) * shape - slope],
        )
    }
}

family! {
    /// 1 with this probability, and otherwise 0.
    bernoulli: Bernoulli[2](y: Binary; probability: Share)
    each {
        let (value, slope) = trials_at(y, -y + 1.0, probability);
        (value, [y.constant(0.0), slope])
    }
    draw(rng) { f64::from(rng.uniform() < probability) }
    tails { [(-probability).ln_1p(), probability.ln()] }
}

family! {
    /// [`bernoulli`], with the probability 1 / (1 + exp(-log_odds)).
    bernoulli_logit: BernoulliLogit[2](y: Binary; log_odds: Real)
    each {
        let (value, slope) = trials_at_odds(y, -y + 1.0, log_odds);
        (value, [y.constant(0.0), slope])
    }
    per_log { Some((-1.0, [0.0; 2])) }
    less_log {
        let (sign, zero) = (y.mul_add(y.constant(-2.0), y.constant(1.0)), y.constant(0.0));
        let against = log_odds * sign;
        let (sum, [miss, _]) = chances(against);
        ((against.if_below(0.0, zero, -against), [zero, -sign * miss]), sum)
    }
    draw(rng) { f64::from(rng.uniform() < logistic(log_odds)) }
    tails { [-log_odds.ln_1p_exp(), -(-log_odds).ln_1p_exp()] }
}

family! {
    /// The successes in n = trials: C(n, y) pʸ (1 - p)ⁿ⁻ʸ.
    binomial: Binomial[3](y: Count; trials: Count, probability: Share)
    each {
        let (value, slope) = trials_at(y, (trials - y).abs(), probability);
        (value, [y.constant(0.0), y.constant(0.0), slope])
    }
    shared [true, true, false] { (ln_choose(trials, y), [y.constant(0.0); 3]) }
    draw(rng) { draw_binomial(trials, probability, rng) }
    tails { binomial_tails(y, trials, probability, 1.0 - probability) }
    bounds { [0.0.into(), trials] }
}

family! {
    /// [`binomial`], with the probability 1 / (1 + exp(-log_odds)).
    binomial_logit: BinomialLogit[3](y: Count; trials: Count, log_odds: Real)
    each {
        let (value, slope) = trials_at_odds(y, (trials - y).abs(), log_odds);
        (value, [y.constant(0.0), y.constant(0.0), slope])
    }
    shared [true, true, false] { (ln_choose(trials, y), [y.constant(0.0); 3]) }
    draw(rng) { draw_binomial(trials, logistic(log_odds), rng) }
    tails { binomial_tails(y, trials, log_odds.logistic(), (-log_odds).logistic()) }
    bounds { [0.0.into(), trials] }
}

family! {
    /// A binomial whose probability is beta: C(n, y) B(y + a, n - y + b) / B(a, b). Its tails take n terms.
    beta_binomial: BetaBinomial[4](y: Count; trials: Count, a: Positive, b: Positive)
    each {
        let (wins, losses, all) = (Rising::of(a).at(y), Rising::of(b).at((trials - y).abs()), Rising::of(a + b).at(trials));
        (wins.0 + losses.0 - all.0, [y.constant(0.0), y.constant(0.0), wins.1 - all.1, losses.1 - all.1])
    }
    shared [true, true, false, false] { (ln_choose(trials, y), [y.constant(0.0); 4]) }
    draw(rng) { draw_binomial(trials, sampled(rand_distr::Beta::new(a, b), rng), rng) }
    tails {
        let (law, split) = (beta_binomial(trials, a, b), y.value() as u64 + 1);
        [0..split, split..trials.value() as u64 + 1].map(|counts| {
            counts.fold(Dual::from(f64::NEG_INFINITY), |sum, k| sum.ln_add_exp(law.log_density(k as f64)))
        })
    }
    bounds { [0.0.into(), trials] }
}

family! {
    /// The Poisson law: meanʸ exp(-mean) / y!.
    poisson: Poisson[2](y: Count; mean: NotNegative)
    each { (times(y, ln(mean)) - mean, [y.constant(0.0), times(y, mean.recip()) - 1.0]) }
    shared [true, false] { (-ln_gamma(y + 1.0).0, [y.constant(0.0); 2]) }
    draw(rng) { draw_poisson(mean, rng) }
    tails { poisson_tails(y, mean) }
}

family! {
    /// [`poisson`], with the mean exp(log_mean).
    poisson_log: PoissonLog[2](y: Count; log_mean: Real)
    each {
        let mean = log_mean.exp();
        (times(y, log_mean) - mean, [y.constant(0.0), y - mean])
    }
    shared [true, false] { Poisson.shared([y, log_mean]) }
    draw(rng) { draw_poisson(log_mean.exp(), rng) }
    tails { poisson_tails(y, log_mean.exp()) }
}

family! {
    /// The negative binomial, whose variance is mean + mean² / shape. It is right up to its Poisson limit.
    negative_binomial: NegativeBinomial[3](y: Count; mean: NotNegative, shape: Positive)
    each {
        let (value, [zero, _, by_shape]) = NegativeBinomialLog.each([y, ln(mean), shape]);
        (value, [zero, times(y, mean.recip()) - (y + shape) / (mean + shape), by_shape])
    }
    shared [true, false, false] { (-ln_gamma(y + 1.0).0, [y.constant(0.0); 3]) }
    draw(rng) { draw_poisson(mean * draw_gamma(shape, rng) / shape, rng) }
    tails { ln_beta_tails(shape, y + 1.0, shape / (shape + mean), mean / (shape + mean)) }
}

family! {
    /// [`negative_binomial`], with the mean exp(log_mean).
    negative_binomial_log: NegativeBinomialLog[3](y: Count; log_mean: Real, shape: Positive)
    each {
        let (value, [by_log_mean, by_log_shape]) = Overdispersed::of(shape).at(y, log_mean);
        (value, [y.constant(0.0), by_log_mean, by_log_shape / shape])
    }
    shared [true, false, false] { NegativeBinomial.shared([y, log_mean, shape]) }
    draw(rng) { NegativeBinomial::draw([y, log_mean.exp(), shape], rng) }
    tails { NegativeBinomial::log_tails([y, log_mean.exp(), shape]) }
}

family! {
    /// All the mass at one count. [`Law::or`] makes a zero-inflated law of it.
    exactly: Exactly[2](y: Count; count: Count)
    each { ((y - count).abs().if_below(0.5, y.constant(0.0), y.constant(f64::NEG_INFINITY)), [y.constant(0.0); 2]) }
    draw(rng) { count }
    tails { crate::special::ends(y >= count) }
    bounds { [count, count] }
}
