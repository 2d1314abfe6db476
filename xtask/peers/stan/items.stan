data { int N; int P; int I; array[N] int person; array[N] int item; array[N] int y; }
parameters { vector<lower=0>[2] spread; vector[P] ability; vector[I] z_hard; vector[I] z_sharp; }
transformed parameters {
  vector[I] hard = spread[1] * z_hard;
  vector[I] sharp = exp(spread[2] * z_sharp);
}
model {
  spread ~ std_normal();
  ability ~ std_normal();
  z_hard ~ std_normal();
  z_sharp ~ std_normal();
  y ~ bernoulli_logit(sharp[item] .* (ability[person] - hard[item]));
}
