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
    let model = HiddenMarkov::new(series, states, WINDOW, 0)?;
    let laplace = Laplace::find(
        &model,
        &model.parameters().unconstrain(&model.inner().guess())?,
    )?;

    println!("| Buffer | Shift of the mode, in sds |\n|--:|--:|");
    let mut values = vec![0.0; model.inner().dimension()];
    model.parameters().constrain(&laplace.mode, &mut values);
    let inner = model.inner();
    for buffer in [Some(1), Some(2), Some(4), Some(8), Some(16), None] {
        let mut slopes = vec![0.0; values.len()];
        inner.add_range(&values, 0..inner.rows(), &mut slopes);
        for row in 0..inner.rows() {
            match buffer {
                Some(buffer) => inner.add_window(&values, row, buffer, -1.0, &mut slopes),
                None => _ = inner.add_row(&values, row, -1.0, &mut slopes),
            }
        }
        // The difference leaves out the Jacobian's term, which every pull-back adds.
        let [error, none] = [slopes, vec![0.0; values.len()]].map(|slopes| {
            let mut pulled = vec![0.0; model.dimension()];
            model
                .parameters()
                .pull_back(&laplace.mode, &values, &slopes, &mut pulled);
            Array1::from(pulled)
        });
        let mut white = vec![0.0; model.dimension()];
        laplace
            .metric
            .whiten_gradient(&(error - none).to_vec(), &mut white);
        let name = buffer.map_or("grown".into(), |buffer| buffer.to_string());
        println!(
            "| {name} | {:.1e} |",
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
