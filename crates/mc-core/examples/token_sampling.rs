//! Draws the next token from logits, with a temperature, top-k, top-p and one token masked.
#![allow(clippy::print_stdout)]

use mc_core::{Softmax, Stream};

fn main() -> Result<(), mc_core::EstimateError> {
    let tokens = ["mat", "sofa", "floor", "<end>", "roof", "moon"];
    let logits = [3.0, 2.4, 2.0, f32::NEG_INFINITY, 0.5, -2.0];
    let rule = Softmax::new().temperature(0.8).top_k(4).top_p(0.95);

    let (mut rng, mut counts) = (Stream::new(1, 0), [0.0; 6]);
    for _ in 0..100_000 {
        counts[rule.draw(&logits, &mut rng)?] += 1.0;
    }
    for ((token, count), exact) in tokens.iter().zip(counts).zip(rule.probabilities(&logits)?) {
        println!("{token:>6}: drawn {:.4}, exactly {exact:.4}", count / 1e5);
    }
    Ok(())
}
