//! Placed points, VEGAS, rejection and logits against closed forms.

mod integrals;
mod samplers;
