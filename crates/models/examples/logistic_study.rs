//! Samplers compared on a logistic regression, with batches of 1% of the rows.
//!
//! `logistic_study [DIMENSIONS | FILE]` simulates its data, or reads a numeric table whose last column is 0 or 1.
//! Every eleventh row is held out.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::time::Instant;

use diagnostics::stein::{self, Sample, Scale};
use langevin::{GradientKind, Laplace, Method, Plan, Posterior, Potential, Wishes};
use mc_core::{Draws, Settings, Stream};
use models::{Design, GaussianPrior, Glm, Logistic, Scaling, Simulated};
use ndarray::{Array1, Array2, Axis};

/// The step sizes tried, in coordinates whitened at the mode.
const STEPS: [f64; 5] = [0.004, 0.016, 0.06, 0.25, 1.0];

/// Predictors, responses, and whether an intercept is wanted.
type Data = (Array2<f64>, Array1<f64>, bool);

fn data() -> Result<Data, Box<dyn Error>> {
    let argument = std::env::args().nth(1).unwrap_or("10".into());
    if let Ok(columns) = argument.parse() {
        if !(1..=1000).contains(&columns) {
            return Err("there must be 1 to 1000 dimensions".into());
        }
        let data = Simulated::logistic(110_000, columns, &mut Stream::new(1, 0));
        return Ok((data.predictors, data.responses.into(), false));
    }
    let table = formats::read_table(argument.as_ref(), &Default::default())?;
    (0..table.names().len()).try_for_each(|column| table.numeric(column))?;
    let (x, y) = table.values().split_at(Axis(1), table.names().len() - 1);
    if y.len() < 110 || y.iter().any(|&y| y != 0.0 && y != 1.0) {
        return Err("the table needs 110 rows or more, and only 0 and 1 in its last column".into());
    }
    Ok((x.to_owned(), y.column(0).to_owned(), true))
}

fn study() -> Result<(), Box<dyn Error>> {
    let (x, y, intercept) = data()?;
    let (held, kept): (Vec<usize>, Vec<usize>) = (0..y.len()).partition(|row| row % 11 == 10);
    let design = Design::new(x.select(Axis(0), &kept).view())?;
    let scaling = Scaling::standardizing(design.summarize(None).into_iter().enumerate(), intercept);
    let model = Glm::new(
        Logistic,
        design,
        y.select(Axis(0), &kept).to_vec(),
        scaling,
        GaussianPrior::Raw(10.0),
    )?;
    let (posterior, laplace) = (Posterior(&model), Laplace::find(&model, &model.origin())?);
    let (x, y) = (x.select(Axis(0), &held), y.select(Axis(0), &held));
    let log_loss = |points: &Array2<f64>| {
        let (mut chance, mut raw) = (Array1::<f64>::zeros(y.len()), vec![0.0; points.ncols()]);
        for theta in points.outer_iter() {
            model.to_raw(&theta.to_vec(), &mut raw);
            let (level, slopes) = raw.split_at(usize::from(intercept));
            let eta = x.dot(&ndarray::aview1(slopes)) + level.iter().sum::<f64>();
            chance += &((eta * (1.0 - 2.0 * &y)).exp() + 1.0).recip();
        }
        -(chance / points.nrows() as f64).ln().sum() / y.len() as f64
    };

    let settings = Settings::new(1).chains(1).warmup(400).draws(400);
    let clock = Instant::now();
    let exact = mc_core::sample(&posterior, mcmc::nuts(), laplace.start(), settings)?;
    let (seconds, sds) = (
        clock.elapsed().as_secs_f64(),
        exact.chains()[0].std_axis(Axis(0), 1.0),
    );
    let ksd = |draws: &Draws| {
        let points = draws.chains()[0].view();
        Sample::new(
            points,
            stein::scores(&posterior, points).view(),
            Scale::Fixed(sds.to_vec()),
        )
        .map(|sample| sample.ksd())
    };
    let report = |name: &str, step: &str, draws: &Draws, ksd: f64, seconds: f64| {
        let points = &draws.chains()[0];
        let width = (points.std_axis(Axis(0), 1.0) / &sds).sum() / sds.len() as f64;
        let flagged = draws
            .facts
            .bias
            .as_ref()
            .is_some_and(|bias| !bias.is_tolerable());
        let flagged = if flagged { "yes" } else { "no" };
        println!(
            "| {name} | {step} | {ksd:.2} | {width:.2} | {flagged} | {:.5} | {seconds:.2} |",
            log_loss(points)
        );
    };
    println!(
        "| Sampler | Step | KSD | Sd over NUTS's | Bias flagged | Log-loss | Seconds |\n|---|--:|--:|--:|---|--:|--:|"
    );
    report("NUTS", "", &exact, ksd(&exact)?, seconds);
    let clock = Instant::now();
    let tuned = langevin::sample(&model, settings)?;
    let seconds = clock.elapsed().as_secs_f64();
    report("Self-tuned", "", &tuned, ksd(&tuned)?, seconds);

    // Exact gradients are dear, and have no use for short steps.
    let mut samplers = vec![(
        "ULA".to_owned(),
        Method::Sgld,
        GradientKind::Plain,
        model.rows(),
        &STEPS[3..],
    )];
    for (name, method) in [
        ("SGLD", Method::Sgld),
        ("SGHMC", Method::Sghmc),
        ("SGNHT", Method::Sgnht),
    ] {
        for (suffix, gradient) in [
            ("", GradientKind::Plain),
            ("-CV", GradientKind::ControlVariates),
        ] {
            samplers.push((
                format!("{name}{suffix}"),
                method,
                gradient,
                model.rows() / 100,
                &STEPS,
            ));
        }
    }
    for (name, method, gradient, batch_size, steps) in samplers {
        let mut runs = Vec::new();
        for &step in steps {
            let wishes = Wishes {
                method,
                gradient,
                step_size: Some(step),
                batch_size: Some(batch_size),
                ..Wishes::default()
            };
            let kernel = Plan::predicted(&model, &laplace, &wishes, 1)?.kernel();
            let clock = Instant::now();
            match mc_core::sample(&model, kernel, laplace.start(), settings.thin(10)) {
                Err(error) if error.is_unstable() => {}
                outcome => {
                    let (draws, seconds) = (outcome?, clock.elapsed().as_secs_f64());
                    // A chain so far out that its scores overflow has lost.
                    runs.push((ksd(&draws).unwrap_or(f64::INFINITY), step, draws, seconds));
                }
            }
        }
        match runs.iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((ksd, step, draws, seconds)) => {
                report(&name, &step.to_string(), draws, *ksd, *seconds)
            }
            None => println!("| {name} | none is stable | | | | | |"),
        }
    }
    Ok(())
}

fn main() -> Result<(), String> {
    study().map_err(|error| error.to_string())
}
