//! Simulation from a declared model, and each row's log likelihood.

use autodiff::{Selection, evaluate, settle};
use mc_core::{Draws, Potential, Stream};
use ndarray::Array2;

use super::survey::invalid;
use super::{Declared, ModelError};
use crate::Model;
use crate::parameters::column_names;

impl Declared<'_> {
    fn data_names(&self) -> impl Iterator<Item = String> {
        self.observations
            .iter()
            .flat_map(|observation| column_names(&observation.name, Some(observation.data.len())))
    }

    /// Appends a draw of every parameter to `out`.
    fn draw_parameters(&self, rng: &mut Stream, out: &mut Vec<f64>) -> Result<(), ModelError> {
        if let Some((name, _)) = self.terms.first() {
            return Err(invalid(
                format!("term {name:?}"),
                "it is no law, so the prior cannot be simulated",
            ));
        }
        self.draw_priors(rng, out)
    }

    /// The same, whatever terms have been added.
    pub(crate) fn draw_priors(
        &self,
        rng: &mut Stream,
        out: &mut Vec<f64>,
    ) -> Result<(), ModelError> {
        evaluate(&[], |x| {
            for block in &self.blocks {
                let mut own = vec![0.0; block.values.len()];
                block.with_prior(x, |law| law.draw(rng, &mut own));
                if let Some(index) = own.iter().position(|value| value.is_nan()) {
                    return Err(invalid(
                        block.place(Some(index)),
                        "its prior is improper or has an argument out of range, so it has no draws",
                    ));
                }
                x.replace(x.len(), own.into());
            }
            self.extend(x);
            out.extend(x.iter().map(|x| x.value()));
            Ok(())
        })
    }

    /// Appends new data for every observation to `out`, given the parameters' `values`.
    fn draw_data(&self, values: &[f64], rng: &mut Stream, out: &mut Vec<f64>) {
        evaluate(values, |x| {
            self.extend(x);
            for observation in &self.observations {
                for block in observation.blocks(observation.rows.clone()) {
                    let first = out.len();
                    out.resize(first + block.len() * observation.width, 0.0);
                    settle(|| {
                        observation.with_rows(x, Selection::Range(block), false, |law, _| {
                            law.draw(rng, &mut out[first..])
                        });
                        0.0.into()
                    });
                }
            }
        });
    }
}

fn table(names: Vec<String>, chains: Vec<(usize, Vec<f64>)>) -> Result<Draws, ModelError> {
    let shaped = |(count, values)| {
        Array2::from_shape_vec((count, names.len()), values).expect("each draw has every name")
    };
    let chains = chains.into_iter().map(shaped).collect();
    Draws::new(names, chains).map_err(|error| invalid("the simulation".into(), error.to_string()))
}

impl<'a> Model<'a, Declared<'a>> {
    /// `count` independent draws from the prior: the parameters, the transformed quantities, and then new data, named
    /// `y[1]`, `y[2]`, ... after their observation. Predictors stay as they were given.
    ///
    /// ```
    /// use mcmc::laws::{beta, binomial};
    ///
    /// let mut model = mcmc::Model::builder();
    /// let p = model.scalar("p", beta(2.0, 6.0));
    /// model.observe("heads", [7], move |x, _| binomial(20.0, x[p]));
    /// let prior = model.build()?.simulate_prior(4000, 1)?;
    /// assert!((prior.pooled("heads[1]").unwrap().mean().unwrap() - 5.0).abs() < 0.2);
    /// # Ok::<(), mcmc::ModelError>(())
    /// ```
    ///
    /// # Errors
    /// If a prior is improper, the model has an added term, or data share a parameter's name.
    pub fn simulate_prior(&self, count: usize, seed: u64) -> Result<Draws, ModelError> {
        let (declared, mut rng, mut all) = (self.target(), Stream::new(seed, 0), Vec::new());
        let mut values = Vec::new();
        for _ in 0..count {
            values.clear();
            declared.draw_parameters(&mut rng, &mut values)?;
            all.extend(&values);
            declared.draw_data(
                &values[..self.parameters().value_count()],
                &mut rng,
                &mut all,
            );
        }
        let own = self.parameters().value_count()
            + declared
                .transformed
                .iter()
                .map(|quantity| quantity.length)
                .sum::<usize>();
        table(
            self.names()[..own]
                .iter()
                .cloned()
                .chain(declared.data_names())
                .collect(),
            vec![(count, all)],
        )
    }

    /// New data for each of the model's `draws`, named as by [`simulate_prior`](Self::simulate_prior).
    ///
    /// # Errors
    /// If the draws are not this model's.
    pub fn simulate_posterior(&self, draws: &Draws, seed: u64) -> Result<Draws, ModelError> {
        let mut rng = Stream::new(seed, 0);
        self.for_each_draw(
            draws,
            self.target().data_names().collect(),
            |values, out| self.target().draw_data(values, &mut rng, out),
        )
    }

    /// The whole log likelihood of every row at each of the model's `draws`, named `y[1]`, `y[2]`, ... by row.
    ///
    /// # Errors
    /// If the draws are not this model's.
    pub fn log_likelihood(&self, draws: &Draws) -> Result<Draws, ModelError> {
        let declared = self.target();
        let names = declared
            .observations
            .iter()
            .flat_map(|observation| column_names(&observation.name, Some(observation.rows.len())));
        self.for_each_draw(draws, names.collect(), |values, out| {
            let first = out.len();
            out.resize(first + declared.row_count(), 0.0);
            declared.log_likelihoods(values, 0, &mut out[first..]);
        })
    }

    /// The table of what `append` adds for the parameters of each draw.
    fn for_each_draw(
        &self,
        draws: &Draws,
        names: Vec<String>,
        mut append: impl FnMut(&[f64], &mut Vec<f64>),
    ) -> Result<Draws, ModelError> {
        let own = self.parameters().names();
        if !draws.names().starts_with(&own) {
            return Err(invalid(
                "the draws".into(),
                "their columns do not begin with this model's parameters",
            ));
        }
        let of_chain = |chain: &Array2<f64>| {
            let mut out = Vec::with_capacity(chain.nrows() * names.len());
            chain
                .rows()
                .into_iter()
                .for_each(|draw| append(&draw.to_vec()[..own.len()], &mut out));
            (chain.nrows(), out)
        };
        let chains = draws.chains().iter().map(of_chain).collect();
        table(names, chains)
    }
}
