use mc_core::{Kernel, Recorder, Run, Settings, Start, Stream, sample};
use mcmc::{Metric, Metropolis, RandomWalk, random_walk};

fn sd(index: usize, dimension: usize) -> f64 {
    10_f64.powf(8.0 * index as f64 / (dimension - 1) as f64 - 4.0)
}

/// A normal with sds from 1e-4 to 1e4, whose neighbours have correlation 0.8.
fn badly_scaled(x: &[f64]) -> f64 {
    let z = |i: usize| x[i] / sd(i, x.len());
    let innovations = (1..x.len()).map(|i| (z(i) - 0.8 * z(i - 1)).powi(2) / 0.36);
    -0.5 * (z(0).powi(2) + innovations.sum::<f64>())
}

#[test]
fn the_documented_warm_up_learns_bad_scales() {
    let mut misses = Vec::new();
    for d in [2, 5, 10] {
        let warmup = 300 * (d * d) as u64;
        let settings = Settings::new(1)
            .warmup(warmup)
            .draws(4000)
            .thin(3 * d as u64);
        let draws = sample(&badly_scaled, random_walk(), Start::dispersed(d), settings).unwrap();
        for chain in draws.chains() {
            let worst = (0..d)
                .map(|i| (chain.column(i).std(1.0) / sd(i, d)).ln().abs())
                .fold(0.0, f64::max);
            if worst > 0.1 {
                misses.push((d, worst));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}

#[test]
fn threads_rounds_and_checkpoints_keep_the_bits() {
    let build = |round| {
        let settings = Settings::new(1).warmup(450).draws(60).thin(3).round(round);
        Run::new(
            &badly_scaled,
            random_walk(),
            Start::dispersed(3),
            Recorder::named(["a", "b", "c"]),
            settings,
        )
        .unwrap()
    };
    let [one, two] = [(1, 1), (2, 1000)].map(|(threads, round)| {
        let (pool, mut run) = (
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap(),
            build(round),
        );
        pool.install(|| run.finish()).unwrap();
        run.into_draws().unwrap()
    });
    assert_eq!(one, two);
    let mut run = build(25);
    loop {
        let bytes = postcard::to_stdvec(&run.checkpoint()).unwrap();
        let mut twin = build(25);
        twin.restore(postcard::from_bytes(&bytes).unwrap()).unwrap();
        twin.finish().unwrap();
        assert_eq!(twin.into_draws().unwrap(), one);
        if run.progress().done {
            break;
        }
        run.advance().unwrap();
    }
}

#[test]
fn steps_allocate_nothing() {
    for metric in [
        Metric::default(),
        Metric::from_factor(ndarray::Array2::eye(3)).unwrap(),
    ] {
        let mut kernel = Metropolis::new(RandomWalk::new(1e-4).with_metric(metric));
        let (mut x, mut rng) = ([0.0; 3], Stream::new(1, 0));
        kernel.start(&badly_scaled, &x[..]).unwrap();
        let counted = allocation_counter::measure(|| {
            for _ in 0..1000 {
                kernel.step(&badly_scaled, &mut x[..], &mut rng).unwrap();
            }
        });
        assert_eq!(counted.count_total, 0);
    }
}
