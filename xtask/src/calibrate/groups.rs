//! Simulation-based calibration (Talts and others, arXiv 1804.06788) of fits with group-level terms.
//!
//! Parameters are drawn from the prior, and data from them. If a fit draws from the posterior, each true value's rank
//! among its draws is uniform.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use mc_core::Stream;
use mc_core::rand_distr::{Beta, Distribution, Poisson};
use mc_core::special::{logistic, normal_cdf};
use ndarray::Array2;
use regression::{Family, FitOptions, PriorLaw, Regression, Sampler, Spec};

const FAMILIES: [Family; 3] = [Family::Linear, Family::Logistic, Family::Poisson];
const BINS: usize = 10;
/// The chance that a right sampler fails some test, and the least share of clean fits.
const FALSE_ALARM: f64 = 0.01;
const CLEAN: f64 = 0.95;

/// Levels of `g` with so many rows each, and what varies between them.
struct Design {
    name: &'static str,
    levels: usize,
    rows_each: usize,
    /// The prior of every intercept's sd.
    sd: PriorLaw,
    /// If the levels are nested in those of `top`, how many are in each.
    nest: Option<usize>,
    /// The mean of x, if its slope varies too.
    slope_about: Option<f64>,
}

const PLAIN: Design = Design {
    name: "",
    levels: 0,
    rows_each: 0,
    sd: PriorLaw::Normal(0.0, 1.0),
    nest: None,
    slope_about: None,
};
const DESIGNS: [Design; 5] = [
    Design {
        name: "an sd near zero",
        levels: 20,
        rows_each: 10,
        sd: PriorLaw::Lognormal(-4.0, 1.5),
        ..PLAIN
    },
    Design {
        name: "two rows a level",
        levels: 80,
        rows_each: 2,
        ..PLAIN
    },
    Design {
        name: "nesting",
        levels: 32,
        rows_each: 6,
        nest: Some(4),
        ..PLAIN
    },
    Design {
        name: "one level a row",
        levels: 120,
        rows_each: 1,
        ..PLAIN
    },
    Design {
        name: "slopes of an uncentred x",
        levels: 20,
        rows_each: 10,
        slope_about: Some(10.0),
        ..PLAIN
    },
];

/// True values, each with the prior that it was drawn from.
struct Truth {
    rng: Stream,
    priors: Vec<(String, PriorLaw)>,
    values: BTreeMap<String, f64>,
}

impl Truth {
    fn draw(&mut self, name: &str, law: PriorLaw) -> Result<f64> {
        let value = match law {
            PriorLaw::Normal(_, sd) if name.starts_with("sd(") => sd * self.rng.normal().abs(),
            PriorLaw::Normal(mean, sd) => mean + sd * self.rng.normal(),
            PriorLaw::Lognormal(mean, sd) => (mean + sd * self.rng.normal()).exp(),
            PriorLaw::Lkj(shape) => 2.0 * Beta::new(shape, shape)?.sample(&mut self.rng) - 1.0,
            _ => anyhow::bail!("no design has the prior {law}"),
        };
        self.priors.push((name.into(), law));
        self.values.insert(name.into(), value);
        Ok(value)
    }

    fn normals(&mut self, count: usize, sd: f64) -> Vec<f64> {
        (0..count).map(|_| sd * self.rng.normal()).collect()
    }
}

impl Design {
    fn simulate(
        &self,
        family: Family,
        rng: Stream,
    ) -> Result<(Array2<f64>, Spec, BTreeMap<String, f64>)> {
        let mut truth = Truth {
            rng,
            priors: Vec::new(),
            values: BTreeMap::new(),
        };
        // A normal response can have slopes so large that the intercepts at 0 are far from those at the data.
        let slope_scale = match (self.slope_about, family) {
            (None, _) | (_, Family::Linear) => 0.5,
            (_, Family::Logistic) => 0.2,
            _ => 0.1,
        };
        let intercept = truth.draw("intercept", PriorLaw::Normal(0.0, 1.0))?;
        let slope = truth.draw("x", PriorLaw::Normal(0.0, slope_scale))?;
        let sigma = (family == Family::Linear)
            .then(|| truth.draw("sigma", PriorLaw::Lognormal(-0.3, 0.5)))
            .transpose()?;
        let mut formula = format!("y ~ x + (1 {} | g)", self.slope_about.map_or("", |_| "+ x"));
        let (sd, standard) = (
            truth.draw("sd(intercept|g)", self.sd)?,
            truth.normals(self.levels, 1.0),
        );
        let (mut slopes, mut tops) = (vec![0.0; self.levels], vec![0.0; self.levels]);
        if self.slope_about.is_some() {
            let sd = truth.draw("sd(x|g)", PriorLaw::Normal(0.0, slope_scale))?;
            let correlation = truth.draw("cor(intercept,x|g)", PriorLaw::Lkj(2.0))?;
            let own = truth.normals(self.levels, (1.0 - correlation * correlation).sqrt());
            slopes = standard
                .iter()
                .zip(own)
                .map(|(shared, own)| sd * (correlation * shared + own))
                .collect();
            truth.values.insert("x|g[0]".into(), slopes[0]);
        }
        if self.nest.is_some() {
            formula += " + (1 | top)";
            let sd = truth.draw("sd(intercept|top)", self.sd)?;
            tops = truth.normals(self.levels, sd);
            truth.values.insert("intercept|top[0]".into(), tops[0]);
        }
        truth
            .values
            .insert("intercept|g[0]".into(), sd * standard[0]);
        let (mut table, rng) = (
            Array2::zeros((self.levels * self.rows_each, 4)),
            &mut truth.rng,
        );
        for (index, mut row) in table.rows_mut().into_iter().enumerate() {
            let (level, x) = (
                index / self.rows_each,
                self.slope_about.unwrap_or(0.0) + rng.normal(),
            );
            let top = level / self.nest.unwrap_or(1);
            let eta = intercept + sd * standard[level] + tops[top] + (slope + slopes[level]) * x;
            let y = match (sigma, family) {
                (Some(sigma), _) => eta + sigma * rng.normal(),
                (_, Family::Logistic) => f64::from(rng.uniform() < logistic(eta)),
                _ => Poisson::new(eta.exp())?.sample(rng),
            };
            row.assign(&ndarray::aview1(&[y, x, level as f64, top as f64]));
        }
        Ok((
            table,
            Spec {
                priors: truth.priors,
                ..Spec::from_formula(family, &formula)?
            },
            truth.values,
        ))
    }
}

/// The smaller p-value of two tests that `ranks` are uniform on (0, 1): by bins, and of their mean.
fn p_value(ranks: &[f64]) -> f64 {
    let (mut counts, count) = ([0.0; BINS], ranks.len() as f64);
    ranks
        .iter()
        .for_each(|rank| counts[((rank * BINS as f64) as usize).min(BINS - 1)] += 1.0);
    let expected = count / BINS as f64;
    let square: f64 = counts
        .iter()
        .map(|found| (found - expected).powi(2) / expected)
        .sum();
    // The cube root of χ²(k) / k is nearly normal.
    let noise = 2.0 / (9.0 * (BINS - 1) as f64);
    let by_bins = normal_cdf((1.0 - noise - (square / (BINS - 1) as f64).cbrt()) / noise.sqrt());
    let shift = (ranks.iter().sum::<f64>() / count - 0.5) * (12.0 * count).sqrt();
    by_bins.min(2.0 * normal_cdf(-shift.abs()))
}

/// Fits so many simulated `tables` of each design and family, from the seed `first` on. Only the
/// designs whose names contain `design` are taken.
pub(super) fn run(tables: u64, first: u64, design: &str) -> Result<()> {
    let (mut p_values, mut clean, mut fits) = (Vec::new(), 0, 0);
    let cases = DESIGNS
        .iter()
        .flat_map(|design| FAMILIES.map(|family| (design, family)));
    for ((design, family), case) in cases.zip(0..).filter(|each| each.0.0.name.contains(design)) {
        let (mut ranks, mut own_clean, mut by_nuts) = (BTreeMap::<String, Vec<f64>>::new(), 0, 0);
        let began = std::time::Instant::now();
        for seed in first..first + tables {
            let (table, spec, truth) = design.simulate(family, Stream::new(seed, 100 + case))?;
            // A constant response is refused. Leaving out tables by their data alone keeps the ranks uniform.
            if table.column(0).iter().all(|y| *y == table[[0, 0]]) {
                continue;
            }
            let table = formats::Table::from_matrix(["y", "x", "g", "top"], table)?;
            let fit =
                Regression::new(table, &spec).and_then(|model| model.fit(&FitOptions::new(seed)));
            let fit =
                fit.with_context(|| format!("seed {seed} of {}, {}", design.name, family.name()))?;
            for problem in &fit.summary.verdict.problems {
                println!("  seed {seed}, {}: {}", fit.sampler.name(), problem.message);
            }
            (own_clean, by_nuts) = (
                own_clean + u32::from(fit.summary.verdict.ok),
                by_nuts + u32::from(fit.sampler == Sampler::Nuts),
            );
            for (name, value) in truth {
                let draws = fit
                    .draws
                    .pooled(&name)
                    .with_context(|| format!("there is no {name}"))?;
                let below = draws.iter().filter(|draw| **draw < value).count();
                ranks
                    .entry(name)
                    .or_default()
                    .push(below as f64 / draws.len() as f64);
            }
        }
        let own = Vec::from_iter(ranks.iter().map(|(name, ranks)| (p_value(ranks), name)));
        let (least, name) = own
            .iter()
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .context("no table was fitted")?;
        let count = ranks[*name].len();
        println!(
            "{}, {}: {own_clean} of {count} clean, {by_nuts} by NUTS, least p {least:.4} ({name}), {:.1} s",
            design.name,
            family.name(),
            began.elapsed().as_secs_f64()
        );
        p_values.extend(own.iter().map(|each| each.0));
        (clean, fits) = (clean + own_clean, fits + count);
    }
    let (least, tests) = (
        p_values.iter().copied().fold(1.0, f64::min),
        2 * p_values.len(),
    );
    let bar = FALSE_ALARM / tests as f64;
    println!(
        "Groups: {clean} of {fits} fits are clean. The least p of {tests} tests is {least:.5} (the bar is {bar:.5})."
    );
    ensure!(least > bar, "some ranks are not uniform");
    ensure!(
        f64::from(clean) >= CLEAN * fits as f64,
        "too few fits are clean"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_of_a_shifted_or_narrow_posterior_fail() {
        let ranks = |shift: f64, width: f64| {
            let mut rng = Stream::new(1, 0);
            Vec::from_iter((0..200).map(|_| normal_cdf((rng.normal() + shift) / width)))
        };
        assert!(p_value(&ranks(0.0, 1.0)) > 1e-3);
        assert!(p_value(&ranks(0.5, 1.0)) < 1e-5 && p_value(&ranks(0.0, 0.55)) < 1e-5);
    }
}
