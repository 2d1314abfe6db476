functions {
  vector flow(vector now, vector rates) {
    real infected = rates[1] * now[1] * now[2];
    return [-infected, infected - rates[2] * now[2]]';
  }
}
data { int N; real dt; array[N] int y; }
parameters { vector<lower=0>[2] rates; real<lower=0, upper=1> seed; real<lower=0> shape; }
model {
  vector[2] now = [1 - seed, seed]';
  vector[N] ill;
  for (t in 1:N) {
    vector[2] a = flow(now, rates);
    vector[2] b = flow(now + dt / 2 * a, rates);
    vector[2] c = flow(now + dt / 2 * b, rates);
    vector[2] d = flow(now + dt * c, rates);
    now += dt / 6 * (a + 2 * (b + c) + d);
    ill[t] = now[2];
  }
  rates ~ lognormal(-1, 0.5);
  seed ~ beta(1, 50);
  shape ~ gamma(2, 0.2);
  y ~ neg_binomial_2(1000 * ill, shape);
}
