//! From a file of rates to a chain in continuous time.

use anyhow::{Result, bail};
use markov::{Error, Generator, Rounding};

use super::Args;
use super::input::{Written, tidy};

impl Written {
    pub(super) fn into_generator(self, args: &Args, notes: &mut Vec<String>) -> Result<Generator> {
        let line = self.line(args);
        match Rounding::of_generator(self.states, self.entries()) {
            _ if args.normalize => {}
            Ok(Rounding { worst, .. }) => notes.extend(worst.map(|(state, sum)| {
                let label = self.label(state);
                format!("The diagonal was taken from the other rates; the {line} furthest off is {label:?}, which sums to {sum:.2e}.")
            })),
            Err(Error::Unbalanced { row, sum }) => {
                let label = self.label(row - 1);
                let advice = self.rate_advice(args);
                bail!(args.fault(format!("{line} {label:?} sums to {}, but the {line}s of a generator must sum to 0; {advice}", tidy(sum))));
            }
            Err(other) => return Err(args.fault(other)),
        }
        let generator = Generator::from_rates(self.states, self.entries());
        let labelled =
            generator.and_then(|it| self.labels.into_iter().try_fold(it, Generator::with_labels));
        labelled.map_err(|cause| args.fault(cause))
    }

    fn rate_advice(&self, args: &Args) -> String {
        let transposed = self.entries().map(|(from, to, rate)| (to, from, rate));
        if Rounding::of_generator(self.states, transposed).is_ok() {
            let (other, switch) = self.other_way(args);
            return format!("the {other} do, so {switch}");
        }
        let mend = "to take the diagonal from the other rates, pass --normalize";
        if self.entries().any(|cell| cell.2 < 0.0) {
            mend.into()
        } else {
            format!("if these are probabilities, leave out --input generator; {mend}")
        }
    }
}
