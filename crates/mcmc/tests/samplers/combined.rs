//! Sweeps, Gibbs steps, blocks, compositions and tempering.

use mc_core::{
    BatchMeans, Draws, Gradient, Kernel, LogDensity, Recorder, Resumable, Run, Settings, Start,
    Stream, sample,
};
use mcmc::{
    Block, Custom, Gibbs, Metropolis, Tempering, component_wise, cycle, hmc, log_scale, mala,
    mixture, nuts, random_walk,
};

/// x ~ N(0, 1) and y | x ~ N(x, 1).
struct Pair;

impl LogDensity for Pair {
    fn log_density(&self, x: &[f64]) -> f64 {
        -0.5 * (x[0].powi(2) + (x[1] - x[0]).powi(2))
    }

    fn dimension(&self) -> Option<usize> {
        Some(2)
    }
}

impl Gradient for Pair {
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.copy_from_slice(&[x[1] - 2.0 * x[0], x[0] - x[1]]);
        self.log_density(x)
    }
}

fn draw_y(x: &mut [f64], rng: &mut Stream) {
    x[1] = x[0] + rng.normal();
}

#[track_caller]
fn assert_mean(draws: &Draws, of: impl Fn(&[f64]) -> f64, exact: f64) {
    let mut batches = BatchMeans::new();
    for row in draws.chains().iter().flat_map(|chain| chain.rows()) {
        batches.push(of(&row.to_vec()));
    }
    let mean = batches.mean().unwrap();
    assert!(
        mean.standard_error < 0.04 * exact
            && (mean.value - exact).abs() < 4.0 * mean.standard_error,
        "{mean:?}, but exactly {exact}"
    );
}

/// The moments are right, `lp__` is the draw's, checkpoints keep the bits, and steps allocate nothing.
fn assert_sound<K: Kernel<Pair, State = [f64]> + Resumable + Clone + Send>(kernel: K) {
    let draws = sample(
        &Pair,
        kernel.clone(),
        Start::dispersed(2),
        Settings::new(1).draws(10_000),
    )
    .unwrap();
    assert_mean(&draws, |x| x[0] * x[1], 1.0);
    assert_mean(&draws, |x| x[1] * x[1], 2.0);
    let reported = draws.statistics().column("lp__").unwrap();
    for (x, reported) in draws.chains()[0].rows().into_iter().zip(reported[0]) {
        assert!((Pair.log_density(&x.to_vec()) - reported).abs() < 1e-10);
    }

    let build = || {
        let settings = Settings::new(1).chains(1).warmup(300).draws(100).round(47);
        Run::new(
            &Pair,
            kernel.clone(),
            Start::dispersed(2),
            Recorder::named(["x", "y"]),
            settings,
        )
        .unwrap()
    };
    let (mut whole, mut relay) = (build(), build());
    whole.finish().unwrap();
    while !relay.advance().unwrap().done {
        let bytes = postcard::to_stdvec(&relay.checkpoint()).unwrap();
        relay = build();
        relay
            .restore(postcard::from_bytes(&bytes).unwrap())
            .unwrap();
    }
    let mut tuned = whole.kernels().next().unwrap().clone();
    assert_eq!(relay.into_draws().unwrap(), whole.into_draws().unwrap());

    let (mut x, mut rng) = ([0.0; 2], Stream::new(1, 0));
    tuned.start(&Pair, &x).unwrap();
    // The first step sizes this thread's scratch memory.
    tuned.step(&Pair, &mut x, &mut rng).unwrap();
    let counted = allocation_counter::measure(|| {
        for _ in 0..200 {
            tuned.step(&Pair, &mut x, &mut rng).unwrap();
        }
    });
    assert_eq!(counted.count_total, 0);
}

#[test]
fn sweeps_are_sound() {
    assert_sound(component_wise());
}

#[test]
fn compositions_are_sound() {
    assert_sound(cycle(Block::new([0], nuts()), Gibbs::new(draw_y)));
    assert_sound(mixture(
        0.3,
        Block::new([1], mala()),
        Block::new([0], random_walk()),
    ));
    assert_sound(mixture(0.5, hmc(), cycle(random_walk(), component_wise())));
}

#[test]
fn tempering_is_sound() {
    assert_sound(Tempering::new(random_walk()));
    assert_sound(cycle(
        Tempering::new(nuts()).rungs(3).hottest(9.0),
        Gibbs::new(draw_y),
    ));
    assert_sound(
        Tempering::new(cycle(Block::new([0], mala()), component_wise()))
            .rungs(3)
            .hottest(9.0),
    );
}

#[test]
fn log_scale_samples_gammas_of_any_size() {
    let target = |x: &[f64]| 2.0 * (x[0] * x[1]).ln() - x[0] * 1e6 - x[1] / 1e6;
    let draws = sample(
        &target,
        log_scale(),
        Start::dispersed(2),
        Settings::new(1).draws(5000),
    )
    .unwrap();
    assert_mean(&draws, |x| x[0], 3e-6);
    assert_mean(&draws, |x| x[1], 3e6);
}

#[test]
fn warm_up_reaches_the_parts() {
    let target = |x: &[f64]| -0.5 * ((x[0] * 1e4).powi(2) + (x[1] / 1e4).powi(2));
    let kernel = mixture(0.5, component_wise(), component_wise());
    let mut run = Run::new(
        &target,
        kernel,
        Start::dispersed(2),
        Recorder::named(["x", "y"]),
        Settings::new(1),
    )
    .unwrap();
    run.finish().unwrap();
    for part in run
        .kernels()
        .flat_map(|kernel| <[_; 2]>::from(kernel.parts()))
    {
        // The acceptance rate is (2/π) atan(2 sd / scale), which is 0.44 at 2.42 sds.
        assert!(
            part.scales()
                .zip([1e-4, 1e4])
                .all(|(scale, sd)| (scale / sd / 2.42).ln().abs() < 0.35)
        );
    }
}

#[test]
fn the_ladder_evens_out_swaps() {
    // Bounded, so that a geometric ladder wastes its hot half on copies of the uniform law.
    let target = |x: &[f64]| {
        if x[0].abs() < 10.0 {
            -0.5 * x[0] * x[0]
        } else {
            f64::NEG_INFINITY
        }
    };
    let spread = |warmup| {
        let (kernel, settings) = (
            Tempering::new(component_wise()).rungs(6),
            Settings::new(1).chains(1).warmup(warmup).draws(5000),
        );
        let mut run = Run::new(
            &target,
            kernel,
            Start::at([0.0]),
            Recorder::named(["x"]),
            settings,
        )
        .unwrap();
        run.finish().unwrap();
        let rates = || {
            run.kernels()
                .flat_map(|kernel| kernel.ladder().swap_rates())
        };
        rates().fold(0.0, f64::max) - rates().fold(1.0, f64::min)
    };
    assert!(
        spread(0) > 0.3 && spread(5000) < 0.1,
        "{} {}",
        spread(0),
        spread(5000)
    );
}

#[test]
fn heavy_tails_survive_the_default_ladder() {
    // Above a temperature of 2, the tempered Cauchy has no finite mass.
    let target = |x: &[f64]| -(x[0] * x[0]).ln_1p();
    let draws = sample(
        &target,
        Tempering::new(random_walk()),
        Start::dispersed(1),
        Settings::new(1).draws(20_000),
    )
    .unwrap();
    assert_mean(&draws, |x| f64::from(x[0].abs() < 1.0), 0.5);
}

#[test]
fn bad_settings_name_their_cause() {
    fn refuses(
        kernel: impl Kernel<Pair, State = [f64]> + Clone + Send,
        start: &[f64],
        cause: &str,
    ) {
        let error = sample(&Pair, kernel, Start::at(start), Settings::new(1))
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
    let origin = &[0.0; 2];
    refuses(
        Metropolis::new(Custom::new(|_: &mut [f64], _: &mut Stream| 0.0)),
        &[0.0],
        "2 are expected",
    );
    refuses(Gibbs::new(draw_y), &[0.0], "2 are expected");
    refuses(
        Gibbs::new(|x: &mut [f64], _: &mut Stream| x[0] = f64::NAN),
        origin,
        "Gibbs",
    );
    refuses(log_scale(), origin, "logarithm");
    refuses(component_wise().with_scales([1.0, 0.0]), origin, "scale");
    refuses(Block::new([], nuts()), origin, "no coordinates");
    refuses(Block::new([1, 1], nuts()), origin, "twice");
    refuses(Block::new([2], nuts()), origin, "index 2");
    refuses(mixture(1.0, nuts(), mala()), origin, "share");
    refuses(Tempering::new(nuts()).rungs(1), origin, "rungs");
    refuses(Tempering::new(nuts()).hottest(0.5), origin, "hottest");
}
