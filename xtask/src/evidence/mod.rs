//! `cargo xtask evidence`: how often the evidence's intervals cover, and whether hard posteriors are found.

pub(crate) mod problems;

use anyhow::{Result, ensure};
use diagnostics::{Summary, summarize};
use inference::{BlackBox, Evidence, Options, Subject};
use mcmc::{Joint, Settings, Smc, Start, Tempering};

use problems::{Predators, prior_of_modes, regression, two_modes};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the studies whose names start with this
    name: Option<String>,
    /// Seeds for each interval's coverage; the other studies take a tenth as many
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(10..))]
    seeds: u64,
}

type Method<'a> = &'a dyn Fn(u64) -> Result<Evidence>;
type Study = (&'static str, fn(u64) -> Result<bool>);

const STUDIES: [Study; 5] = [
    ("regression-2", |seeds| of_regression(2, seeds)),
    ("regression-50", |seeds| of_regression(50, seeds)),
    ("mixture", of_mixture),
    ("predators", |seeds| predators(seeds / 10)),
    ("tempering", |seeds| tempering(seeds / 10)),
];

pub(crate) fn run(args: Args) -> Result<()> {
    let prefix = args.name.unwrap_or_default();
    let chosen: Vec<_> = STUDIES
        .iter()
        .filter(|study| study.0.starts_with(&prefix))
        .collect();
    ensure!(!chosen.is_empty(), "no study starts with {prefix:?}");
    let mut failed = Vec::new();
    for (name, study) in chosen {
        println!("{name}");
        failed.extend((!study(args.seeds)?).then_some(*name));
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn of_regression(columns: usize, seeds: u64) -> Result<bool> {
    let (model, exact) = regression(columns)?;
    both(&model, &model, exact, seeds)
}

fn of_mixture(seeds: u64) -> Result<bool> {
    let (prior, exact) = prior_of_modes()?;
    both(
        &BlackBox::new(&prior, two_modes),
        &mcmc::BlackBox::new(&prior, two_modes),
        exact,
        seeds,
    )
}

/// Whether both methods' 95% intervals cover `exact` in nine seeds of ten.
fn both(subject: &impl Subject, joint: &dyn Joint, exact: f64, seeds: u64) -> Result<bool> {
    let by_bridge = |seed| {
        let fit = inference::fit(subject, inference::Job::from(Options::new(seed)).quiet())?;
        Ok(inference::evidence(subject, &fit)?)
    };
    let by_particles = |seed| Ok(Smc::new(seed).run(joint)?.evidence);
    let methods: [(&str, Method<'_>); 2] = [("bridge", &by_bridge), ("smc", &by_particles)];
    let mut passed = true;
    for (name, method) in methods {
        let all = (0..seeds).map(method).collect::<Result<Vec<_>>>()?;
        let mean = |of: &dyn Fn(&Evidence) -> f64| all.iter().map(of).sum::<f64>() / seeds as f64;
        let covers = |own: &&Evidence| (own.interval().0..=own.interval().1).contains(&exact);
        let covered = all.iter().filter(covers).count() as u64;
        println!(
            "  {name}: {covered} of {seeds} cover {exact:.3}; stated error {:.4}, true {:.4}; {} doubted; {:.0} evaluations",
            mean(&|own| own.error.powi(2)).sqrt(),
            mean(&|own| (own.log_evidence - exact).powi(2)).sqrt(),
            all.iter().filter(|own| !own.doubts.is_empty()).count(),
            mean(&|own| own.evaluations as f64),
        );
        passed &= 10 * covered >= 9 * seeds;
    }
    Ok(passed)
}

/// The largest gap between two summaries' means and sds, in their joint Monte Carlo errors.
fn largest_gap(found: &Summary, reference: &Summary) -> f64 {
    let gap = |a: Option<f64>, b: Option<f64>, errors: [Option<f64>; 2]| {
        Some((a? - b?).abs() / errors[0]?.hypot(errors[1]?))
    };
    let pairs = found.parameters.iter().zip(&reference.parameters);
    let gaps = pairs.flat_map(|(a, b)| {
        [
            gap(a.mean, b.mean, [a.mcse_mean, b.mcse_mean]),
            gap(a.sd, b.sd, [a.mcse_sd, b.mcse_sd]),
        ]
    });
    gaps.map(|gap| gap.unwrap_or(f64::INFINITY))
        .fold(0.0, f64::max)
}

/// Fits from the prior, against a long random walk that begins at the truth.
fn predators(seeds: u64) -> Result<bool> {
    let (data, prior) = (Predators::simulate(), Predators::prior()?);
    let target = mcmc::BlackBox::new(&prior, |x| data.log_likelihood(x));
    let walk = |start, settings: Settings| -> Result<Summary> {
        let mut run = mc_core::Run::new(
            &target,
            mcmc::random_walk(),
            start,
            prior.recorder(),
            settings.warmup(20_000).thin(10),
        )?;
        run.finish()?;
        Ok(summarize(&run.into_draws()?))
    };
    let truth = prior.parameters().unconstrain(&Predators::TRUTH)?;
    let reference = walk(Start::at(truth), Settings::new(1).draws(10_000))?;
    ensure!(
        reference.verdict.ok,
        "the reference fails: {}",
        reference.verdict
    );
    let model = BlackBox::new(&prior, |x| data.log_likelihood(x));
    let (mut right, mut walks) = (0, 0);
    for seed in 0..seeds {
        let fit = inference::fit(&model, inference::Job::from(Options::new(seed)).quiet())?;
        let (is_clean, gap) = (
            fit.summary.verdict.ok,
            largest_gap(&fit.summary, &reference),
        );
        let evidence = fit
            .findings
            .iter()
            .filter_map(|own| own.text.as_deref())
            .collect::<String>();
        println!("  seed {seed}: clean {is_clean}; largest gap {gap:.1} errors. {evidence}");
        right += u64::from(is_clean && gap < 4.0);
        walks += u64::from(
            walk(mcmc::dispersed(&target, 6), Settings::new(seed))?
                .verdict
                .ok,
        );
    }
    println!(
        "  clean and right in {right} of {seeds}; a random walk from dispersed starts is clean in {walks}"
    );
    Ok(right == seeds)
}

/// The narrow mode's share under tempering with defaults, which is 0.3. Shifted, it is no mirror image of the wide one.
fn tempering(seeds: u64) -> Result<bool> {
    let mut passed = true;
    for shift in [0.0, 4.0] {
        let target = |x: &[f64]| two_modes(&[0, 1, 2, 3, 4, 5].map(|k| x[k] - shift));
        let (mut shares, mut misled) = (Vec::new(), 0);
        for seed in 0..seeds {
            let kernel = Tempering::new(mcmc::random_walk());
            let draws = mcmc::sample(&target, kernel, Start::dispersed(6), Settings::new(seed))?;
            let narrow = draws
                .chains()
                .iter()
                .flat_map(|chain| chain.column(0))
                .filter(|x| **x > shift);
            let share =
                narrow.count() as f64 / (draws.chains().len() * draws.draws_per_chain()) as f64;
            let is_wrong = (share - 0.3).abs() > 0.05;
            misled += usize::from(is_wrong && summarize(&draws).verdict.ok);
            passed &= !is_wrong || shift != 0.0;
            shares.push(share);
        }
        println!("  shifted by {shift}: shares {shares:.3?}; {misled} wrong with a clean verdict");
        passed &= misled == 0;
    }
    Ok(passed)
}
