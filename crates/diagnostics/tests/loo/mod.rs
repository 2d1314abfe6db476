//! Leave-one-out against ArviZ and against the closed form for a normal mean.

use diagnostics::ProblemKind;
use diagnostics::loo::{ByRow, Error, Loo, Pointwise, Terms, rank};
use mc_core::Stream;
use mc_core::special::normal_quantile;
use ndarray::{Array2, ArrayView2, aview1};

fn normal(y: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((y - mean).powi(2) / variance + (std::f64::consts::TAU * variance).ln())
}

/// y ~ N(μ, 1) under a flat prior, with rows that count `copies` times.
struct Mean {
    y: Vec<f64>,
    copies: Vec<f64>,
}

impl Mean {
    fn simulated(rows: usize) -> Self {
        let mut rng = Stream::new(4, 0);
        Self {
            y: (0..rows).map(|_| rng.normal()).collect(),
            copies: vec![1.0; rows],
        }
    }

    fn sums(&self) -> (f64, f64) {
        (
            aview1(&self.copies).sum(),
            aview1(&self.y).dot(&aview1(&self.copies)),
        )
    }

    /// Two chains whose neighbouring draws have a correlation of 0.6.
    fn chains(&self, draws: usize, seed: u64) -> Vec<Array2<f64>> {
        let ((count, sum), mut rng) = (self.sums(), Stream::new(seed, 1));
        let chain = |_| {
            let mut z = rng.normal();
            Array2::from_shape_fn((draws / 2, 1), |_| {
                z = 0.6 * z + 0.8 * rng.normal();
                sum / count + z / count.sqrt()
            })
        };
        (0..2).map(chain).collect()
    }

    fn exact(&self) -> f64 {
        let (count, sum) = self.sums();
        let term = |(y, copies): (&f64, &f64)| {
            let left = count - copies.min(1.0);
            copies * normal(*y, (sum - copies.min(1.0) * y) / left, 1.0 + left.recip())
        };
        self.y.iter().zip(&self.copies).map(term).sum()
    }
}

impl Pointwise for Mean {
    fn rows(&self) -> usize {
        self.y.len()
    }

    fn at<'a>(&'a self, points: ArrayView2<'a, f64>) -> Terms<'a> {
        Box::new(move |rows, out| {
            for (&row, out) in rows.iter().zip(out.chunks_mut(points.nrows())) {
                (out.iter_mut().zip(points))
                    .for_each(|(out, mu)| *out = normal(self.y[row], *mu, 1.0));
            }
        })
    }

    fn weight(&self, row: usize) -> f64 {
        self.copies[row]
    }
}

#[test]
fn it_agrees_with_arviz_and_names_the_outlier() {
    let y = [0.3, -1.2, 0.8, 0.1, -0.4, 1.5, -0.9, 9.0];
    // Lehmer's generator, which is as easily written in Python.
    let (mut state, mut z) = (1_u64, 0.0);
    let mut draw = |(step, _)| {
        state = state * 48_271 % 2_147_483_647;
        let noise = normal_quantile(state as f64 / 2_147_483_647.0);
        z = if step == 0 {
            noise
        } else {
            0.6 * z + 0.8 * noise
        };
        1.15 + z / 8.0_f64.sqrt()
    };
    let chains = [(); 4].map(|()| Array2::from_shape_fn((1000, 1), &mut draw));
    let model = ByRow::new(8, |mu, row| normal(y[row], mu[0], 1.0));
    for loo in mc_core::simd::at_each_width(|| Loo::new(&model, &chains).unwrap()) {
        // From `arviz.loo` 0.23.4.
        let expected = [-51.09504403, 31.84552188, 9.27519377];
        let shapes = [
            0.04356274, 0.1978639, 0.02098349, 0.05971486, 0.10791179, 0.16963114, 0.16284033,
            1.10064751,
        ];
        let found = [loo.elpd, loo.elpd_error, loo.p_loo]
            .into_iter()
            .chain(loo.pareto_k.iter().flatten().copied());
        for (found, expected) in found.zip(expected.into_iter().chain(shapes)) {
            assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
        }
        assert!(
            loo.verdict.has(ProblemKind::InfluentialRows)
                && loo.to_string().contains("row 8 (k = ")
        );
    }
}

#[test]
fn the_monte_carlo_error_is_that_over_runs_whatever_the_rows_count_for() {
    let mut model = Mean::simulated(30);
    for copies in [vec![1.0; 30], [0.4, 1.0, 3.0].repeat(10)] {
        model.copies = copies;
        let score = |seed| {
            let loo = Loo::new(&model, &model.chains(2000, seed)).unwrap();
            ((loo.elpd - model.exact()) / loo.monte_carlo_error).powi(2)
        };
        let spread = ((0..100).map(score).sum::<f64>() / 100.0).sqrt();
        assert!((0.7..1.35).contains(&spread), "{spread}");
    }
}

#[test]
fn a_subsample_keeps_its_error_and_does_not_miss_an_outlier() {
    let mut model = Mean::simulated(20_000);
    let chains = model.chains(500, 1);
    let [all, some] = [20_000, 0].map(|most| Loo::within(&model, &chains, most).unwrap());
    let subsample = some.subsample.unwrap();
    assert!(all.subsample.is_none() && subsample.rows <= 1600 && subsample.error < 0.25);
    assert!((some.elpd - all.elpd).abs() < 4.0 * subsample.error);
    assert!((some.elpd - model.exact()).abs() < 4.0 * some.computing_error());
    assert!(
        (some.p_loo - all.p_loo).abs() < 0.2
            && (some.elpd_error / all.elpd_error - 1.0).abs() < 1e-3
    );

    model.y[12_345] = 1000.0;
    let loo = Loo::within(&model, &model.chains(500, 1), 0).unwrap();
    assert_eq!(
        Vec::from_iter(loo.unreliable().map(|own| own.row)),
        [12_345]
    );
}

#[test]
fn threads_do_not_change_a_bit() {
    let model = Mean::simulated(3000);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| Loo::within(&model, &model.chains(200, 1), 0).unwrap())
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn stacking_finds_the_mixture_that_made_the_data() {
    // Seven rows in ten lie at 0, where the first model is sure, and the rest where the second is. The third hedges.
    let chains = Mean::simulated(2).chains(100, 1);
    let fixed = |chances: [f64; 2]| {
        Loo::new(
            &ByRow::new(100, |_, row| chances[usize::from(row >= 70)].ln()),
            &chains,
        )
        .unwrap()
    };
    let models = [[1.0, 1e-30], [1e-30, 1.0], [0.4, 0.4]].map(fixed);
    let standings = rank(&models.each_ref()).unwrap();
    for (standing, (index, weight)) in standings.iter().zip([(2, 0.0), (0, 0.7), (1, 0.3)]) {
        assert!(
            standing.index == index && (standing.weight - weight).abs() < 1e-6,
            "{standing:?}"
        );
    }
    // The rows' differences take two values, ln 1e30 apart.
    assert!((standings[1].difference_error - 21.0_f64.sqrt() * 1e30_f64.ln()).abs() < 1e-6);
}

#[test]
fn bad_input_is_refused() {
    let (model, other) = (Mean::simulated(5), Mean::simulated(6));
    let chains = model.chains(100, 1);
    assert_eq!(Loo::new(&model, &chains[..1]), Err(Error::Draws(50)));
    assert_eq!(Loo::new(&Mean::simulated(1), &chains), Err(Error::Rows(1)));
    let broken = ByRow::new(5, |mu, row| {
        if row == 3 {
            mu[0].ln() - 1e308 * 10.0
        } else {
            0.0
        }
    });
    assert_eq!(
        Loo::new(&broken, &chains),
        Err(Error::NotFinite("row 4".into()))
    );
    let both = [&model, &other].map(|own| Loo::new(own, &chains).unwrap());
    assert_eq!(rank(&both.each_ref()), Err(Error::OtherRows));
}
