//! A hidden Markov model sampled from buffered windows.
//!
//! `hidden_markov [FILE [STATES]]` reads the series from the last column of a table, or else simulates one.
#![allow(clippy::print_stdout)]

use std::error::Error;

use langevin::{Laplace, Plan, Potential, Wishes};
use mc_core::{Run, Settings, Stream};
use models::HiddenMarkov;
use ndarray::Array1;

const WINDOW: usize = 10;
const BUFFER: usize = 16;

/// States with means -1 and 1 and sd 1, which are left with probabilities 0.05 and 0.1.
fn simulate() -> Vec<f64> {
    let (mut rng, mut state) = (Stream::new(1, 0), 0);
    let next = |_| {
        state ^= usize::from(rng.uniform() < [0.05, 0.1][state]);
        [-1.0, 1.0][state] + rng.normal()
    };
    (0..50_000).map(next).collect()
}

fn study() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let series = match arguments.next() {
        Some(path) => {
            let table = formats::read_table(path.as_ref(), &Default::default())?;
            let last = table.names().len() - 1;
            table.numeric(last)?;
            table.values().column(last).to_vec()
        }
        None => simulate(),
    };
    let states = arguments.next().map_or(Ok(2), |text| text.parse())?;
    let model = HiddenMarkov::new(series.clone(), states, WINDOW, BUFFER)?;
    let laplace = Laplace::find(
        &model,
        &model.parameters().unconstrain(&model.inner().guess())?,
    )?;

    println!("| Buffer | Shift of the mode, in sds |\n|--:|--:|");
    for buffer in [1, 2, 4, 8, 16, 32] {
        let model = HiddenMarkov::new(series.clone(), states, WINDOW, buffer)?;
        let [mut error, mut white] = [(); 2].map(|()| vec![0.0; model.dimension()]);
        model.add_range(&laplace.mode, 0..model.rows(), &mut error);
        (0..model.rows()).for_each(|row| _ = model.add_row(&laplace.mode, row, -1.0, &mut error));
        laplace.metric.whiten_gradient(&error, &mut white);
        println!(
            "| {buffer} | {:.1e} |",
            Array1::from(white).pow2().sum().sqrt()
        );
    }

    let mut plan = Plan::new(&model, &laplace, &Wishes::default(), 1)?;
    let draws = plan.run(|plan| {
        let settings = Settings::new(1)
            .warmup(plan.warmup_steps())
            .thin(plan.relaxation_steps());
        let mut run = Run::new(
            &model,
            plan.kernel(),
            laplace.start(),
            model.recorder(),
            settings,
        )?;
        run.finish()?;
        run.into_draws()
    })?;
    println!(
        "\n{} windows a step\n{}",
        plan.batch_size,
        diagnostics::summarize(&draws)
    );
    Ok(())
}

fn main() -> Result<(), String> {
    study().map_err(|error| error.to_string())
}
