//! Ready-made targets with tuned gradients.
